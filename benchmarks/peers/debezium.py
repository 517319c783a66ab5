"""Debezium's PostgreSQL connector and outbox router in Kafka Connect, on our own table."""

from contextlib import contextmanager

import urllib3

from outbox import db
from pin_identity.local import kafka, programs
from tests.support.waiting import until

ARTIFACTS = (
    "io.debezium:debezium-connector-postgres:3.4.3.Final",
    "org.apache.kafka:connect-runtime:4.1.2",
    "org.apache.kafka:connect-api:4.1.2",
    "org.apache.kafka:kafka-clients:4.1.2",
    "org.slf4j:slf4j-simple:1.7.36",
)
FOR_THROUGHPUT = {
    "poll.interval.ms": 5,
    "max.batch.size": 8192,
    "max.queue.size": 65536,
    "producer.override.linger.ms": 10,
    "producer.override.batch.size": 524288,
}
FOR_LATENCY = {"poll.interval.ms": 1, "producer.override.linger.ms": 0}
_STREAMING = "SELECT FROM pg_stat_replication WHERE state = 'streaming'"
_STRINGS = "org.apache.kafka.connect.storage.StringConverter"


class Connect:
    """Stops and resumes the connector. The JVM stays, and stays warm."""

    def __init__(self):
        self.url = f"http://127.0.0.1:{programs.free_port()}"

    def stop(self):
        urllib3.request("PUT", f"{self.url}/connectors/outbox/stop")
        _wait_for_the_slot()

    def resume(self):
        urllib3.request("PUT", f"{self.url}/connectors/outbox/resume")


def wait_for_streaming():
    until(lambda: db.query(_STREAMING))


def _wait_for_the_slot():
    until(lambda: not db.query("SELECT FROM pg_replication_slots WHERE active"))


@contextmanager
def following():
    """Debezium sees only the rows inserted meanwhile, so that others can take turns with it."""
    db.query("ALTER PUBLICATION outbox ADD TABLE outbox_messages")
    try:
        yield
    finally:
        db.query("ALTER PUBLICATION outbox DROP TABLE outbox_messages")


@contextmanager
def running(servers, tuning):
    connect = Connect()
    worker = {
        "bootstrap.servers": servers.kafka.address,
        "listeners": connect.url,
        "key.converter": _STRINGS,
        "value.converter": _STRINGS,
        "offset.storage.file.filename": "connect.offsets",
        "plugin.discovery": "service_load",
        "producer.acks": "all",
        "producer.enable.idempotence": "true",
    }
    connector = {
        "name": "outbox",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.hostname": "127.0.0.1",
        "database.port": servers.postgres.port,
        "database.user": "pin",
        "database.password": servers.postgres.password,
        "database.dbname": "pin",
        "topic.prefix": "pin",
        "plugin.name": "pgoutput",
        "publication.name": "outbox",
        "snapshot.mode": "no_data",
        "table.include.list": "public.outbox_messages",
        "extended.headers.enabled": "false",
        "transforms": "outbox",
        "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
        "transforms.outbox.table.field.event.id": "message_id",
        "transforms.outbox.table.field.event.key": "key",
        "transforms.outbox.table.fields.additional.placement": "headers:header",
        "transforms.outbox.route.by.field": "topic",
        "transforms.outbox.route.topic.replacement": "${routedByValue}",
        **tuning,
    }
    folder = servers.folder
    (folder / "connect.offsets").unlink(missing_ok=True)
    for name, properties in [("worker", worker), ("connector", connector)]:
        (folder / name).write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
    jvm = [kafka.java(), "-Xmx2g", "-XX:+UseParallelGC", "-cp", kafka.class_path(*ARTIFACTS)]
    db.query("CREATE PUBLICATION outbox WITH (publish = 'insert')")
    main = ["org.apache.kafka.connect.cli.ConnectStandalone", "worker", "connector"]
    with (folder / "connect.log").open("w") as log:
        process = programs.spawn(*jvm, *main, cwd=folder, stdout=log, stderr=log)
    try:
        until(lambda: db.query(_STREAMING) or process.poll() is not None, seconds=120, pause=0.2)
        if process.poll() is not None:
            raise programs.StartupError((folder / "connect.log").read_text()[-2000:])
        yield connect
    finally:
        programs.stop(process)
        _wait_for_the_slot()
        db.query("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
        db.query("DROP PUBLICATION outbox")
