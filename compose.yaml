# One machine, one broker. Put SECRET_KEY and POSTGRES_PASSWORD in `.env`; see docs/deployment.md.
name: pin-identity

x-logging: &logging
  driver: json-file
  options: {max-size: 20m, max-file: "5"}

x-app: &app
  build: .
  pull_policy: build # Every `up` builds, so the containers run the code that is checked out.
  logging: *logging
  stop_grace_period: 30s
  restart: unless-stopped
  env_file: # The later file wins.
    - deploy/compose.env
    - path: .env
      required: false
  volumes: [state:/var/lib/pin-identity] # The journal, if you run without Kafka.
  environment:
    SECRET_KEY: ${SECRET_KEY:?Set SECRET_KEY}
    PIN_PUBLIC_URL: ${PIN_PUBLIC_URL:-http://localhost:8000}
  depends_on:
    migrate: {condition: service_completed_successfully}

x-worker: &worker
  <<: *app
  depends_on:
    migrate: {condition: service_completed_successfully}
    topics: {condition: service_completed_successfully}

services:
  postgres:
    image: postgres:17
    logging: *logging
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    configs:
      - {source: first-start, target: /docker-entrypoint-initdb.d/pin.sql}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, pin]
      interval: 5s
      retries: 20

  kafka:
    image: apache/kafka:4.1.2
    logging: *logging
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  migrate:
    <<: *app
    command: [migrate]
    restart: "no"
    healthcheck: {disable: true}
    depends_on:
      postgres: {condition: service_healthy}

  topics:
    <<: *app
    command: [create_topics]
    restart: "no"
    healthcheck: {disable: true}
    depends_on:
      kafka: {condition: service_healthy}

  web:
    <<: *app
    ports: ["127.0.0.1:8000:8000"]

  publisher:
    <<: *worker
    command: [publish_outbox]
    healthcheck:
      test: [CMD, pin-identity, check_worker, publisher]
      timeout: 20s

  consumers:
    <<: *worker
    command: [consume, all]
    healthcheck:
      test: [CMD, pin-identity, check_worker, consumers]
      timeout: 20s

  timers:
    <<: *worker
    command: [run_timers]
    healthcheck:
      test: [CMD, pin-identity, check_worker, timers]
      timeout: 20s

configs:
  # PIN gets a plain role. The superuser is left with no password, so it cannot come by the network.
  first-start:
    content: |
      \getenv password POSTGRES_PASSWORD
      CREATE ROLE pin LOGIN PASSWORD :'password';
      CREATE DATABASE pin OWNER pin;
      ALTER ROLE CURRENT_USER PASSWORD NULL;

volumes:
  postgres:
  kafka:
  state:
