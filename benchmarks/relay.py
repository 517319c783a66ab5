"""Events a second, draining a backlog from PostgreSQL into Kafka."""

import json
import time

import psycopg
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks import common
from benchmarks.peers import debezium, jaiminho
from outbox.publisher import Publisher
from outbox.topics import PARTITIONS
from pin_identity.local.programs import StartupError
from tests.support.pipeline import MEMBERSHIPS
from tests.support.waiting import until

BACKLOG, JAIMINHO_BACKLOG, ONE_KEY_BACKLOG = 100_000, 3000, 3000


def measure(servers):
    def rate(name, drain, size=BACKLOG, keys=common.KEYS):
        def run():
            common.empty_outbox()
            common.fill_in_small_transactions(size, keys)
            started = time.perf_counter()
            seconds = drain() or time.perf_counter() - started
            common.check_delivered(servers)
            return size / seconds

        return common.median_of_three(name, "events/s", run)

    publisher = Publisher()

    def ours():
        while publisher.publish():
            pass

    own = rate("PIN Identity", ours)
    ratios = {"relay_vs_floor": own / rate("bare loop", _bare_loop(servers))}
    rate("PIN Identity, one key", ours, ONE_KEY_BACKLOG, keys=1)
    try:
        relay = jaiminho.relay(servers)
        ratios["relay_vs_jaiminho"] = own / rate("django-jaiminho", relay, JAIMINHO_BACKLOG)
    except StartupError as error:
        common.report("django-jaiminho cannot run", error)
    try:
        with debezium.running(servers, debezium.FOR_THROUGHPUT) as connect:
            connect.stop()
            ratios["relay_vs_debezium"] = own / rate("Debezium", _resumed(servers, connect))
    except StartupError as error:
        common.report("Debezium cannot run", error)
    return ratios


def _bare_loop(servers):
    """Select a batch, produce, flush, mark. It checks no delivery and keeps no order."""
    producer = Producer(
        {"bootstrap.servers": servers.kafka.address, "acks": "all", "linger.ms": 10}
    )
    select = (
        "SELECT id, topic, key, payload, headers::text FROM outbox_messages"
        " WHERE position IS NULL ORDER BY id LIMIT 5000"
    )

    def drain():
        with psycopg.connect(servers.postgres.url) as connection:
            connection.execute("SET enable_sort = off")  # as the publisher does
            while rows := connection.execute(select).fetchall():
                for _, topic, key, payload, headers in rows:
                    producer.produce(topic, payload, key, headers=json.loads(headers))
                producer.flush()
                mark = "UPDATE outbox_messages SET position = id WHERE id = ANY(%s)"
                connection.execute(mark, [[row[0] for row in rows]])
                connection.commit()

    return drain


def _resumed(servers, connect):
    """Timed from its first message, which leaves its start-up out."""
    reader = Consumer({"bootstrap.servers": servers.kafka.address, "group.id": "watcher"})

    def stored():
        marks = [
            reader.get_watermark_offsets(TopicPartition(MEMBERSHIPS, n)) for n in range(PARTITIONS)
        ]
        return sum(high - low for low, high in marks)

    def drain():
        connect.resume()
        first, started = until(stored), time.perf_counter()
        until(lambda: stored() >= BACKLOG, seconds=300)
        seconds = (time.perf_counter() - started) * BACKLOG / (BACKLOG - first)
        connect.stop()
        return seconds

    return drain
