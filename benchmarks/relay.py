"""Events a second, draining a backlog from PostgreSQL into Kafka."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import msgspec
import psycopg
from confluent_kafka import Consumer, Producer, TopicPartition
from django.conf import settings

from benchmarks import common
from benchmarks.peers import debezium, jaiminho
from benchmarks.rounds import take_turns
from outbox import db
from outbox.publisher import BATCHES_TO_A_COMMIT, Publisher
from tests.support.pipeline import MEMBERSHIPS
from tests.support.waiting import until

BACKLOG, JAIMINHO_BACKLOG, ONE_KEY_BACKLOG = 100_000, 600, 3000


def measure(servers):
    publisher = Publisher()

    def ours():
        with db.unprepared():  # as in the worker
            while publisher.publish(BATCHES_TO_A_COMMIT):
                pass

    def rate(drain, size=BACKLOG, keys=common.KEYS):
        common.empty_outbox()
        common.fill_in_small_transactions(size, keys)
        db.query("CHECKPOINT")
        started = time.perf_counter()
        seconds = drain() or time.perf_counter() - started
        common.check_delivered(servers)
        return size / seconds

    with debezium.running(servers, debezium.FOR_THROUGHPUT) as connect:
        connect.stop()

        def theirs():
            with debezium.following():
                return rate(_resumed(servers, connect))

        runs = {
            "PIN Identity": partial(rate, ours),
            "Debezium": theirs,
            "bare loop": partial(rate, _bare_loop(servers)),
            "django-jaiminho": partial(rate, jaiminho.relay(servers), JAIMINHO_BACKLOG),
        }
        own, *others = take_turns("events/s", runs, peer="Debezium").values()
    one_key = {"PIN Identity, one key": partial(rate, ours, ONE_KEY_BACKLOG, keys=1)}
    take_turns("events/s", one_key, rounds=3, warm=False)
    keys = ["relay_vs_debezium", "relay_vs_floor", "relay_vs_jaiminho"]
    return {key: own / other for key, other in zip(keys, others, strict=True)}


def _bare_loop(servers):
    """It never waits: it produces one batch while a second connection marks it by its range of
    ids, and flushes once, at the end. So it checks no delivery, and a crash would lose events."""
    tuning = {"acks": "all", "linger.ms": 10, "compression.type": "lz4"}
    producer = Producer({"bootstrap.servers": servers.kafka.address, **tuning})
    select = (
        "SELECT id, topic, key, payload, headers::text FROM outbox_messages"
        " WHERE id > %s ORDER BY id LIMIT 5000"
    )
    mark = "UPDATE outbox_messages SET position = id WHERE id BETWEEN %s AND %s"
    connect = partial(psycopg.connect, servers.postgres.url, options="-c enable_sort=off")

    def drain():
        with connect() as reader, connect() as marker, ThreadPoolExecutor(1) as aside:
            last, marked = 0, []
            while rows := reader.execute(select, [last], binary=True).fetchall():
                last = rows[-1][0]
                marked.append(aside.submit(marker.execute, mark, [rows[0][0], last]))
                for _, topic, key, payload, headers in rows:
                    producer.produce(topic, payload, key, headers=msgspec.json.decode(headers))
                producer.poll(0)
            producer.flush()
            for each in marked:
                each.result()

    return drain


def _resumed(servers, connect):
    """Timed from its first message, which leaves its start-up out."""
    reader = Consumer({"bootstrap.servers": servers.kafka.address, "group.id": "watcher"})

    def stored():
        marks = [
            reader.get_watermark_offsets(TopicPartition(MEMBERSHIPS, n))
            for n in range(settings.KAFKA_PARTITIONS)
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
