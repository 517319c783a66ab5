import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from uuid import UUID, uuid4

import psycopg
import pytest
from confluent_kafka import KafkaError, KafkaException, Producer
from django.db import connection, transaction
from django.db.models import Q
from django.db.models.functions import Now
from django.db.transaction import TransactionManagementError

from consumers.crm.models import RosterEntry
from memberships.contracts import UserChanged
from outbox import db, feed, log, transports
from outbox.enqueue import PayloadTooLarge, enqueue
from outbox.models import Cursor, Installation, Message, StalledKey
from outbox.publisher import Publisher
from outbox.transports import KafkaTransport
from tests.support.api import Api, ok
from tests.support.factories import hire
from tests.support.pipeline import MEMBERSHIPS, Pipeline, read_topics
from tests.support.waiting import until

TOPIC = UserChanged.topic
A, B = uuid4(), uuid4()


def event(key, version=1, kind="Agent"):
    return UserChanged(key, kind, "Active", None, version=version)


def commit(*events):
    with transaction.atomic():
        enqueue(events, at=db.now())


def unpublished():
    return Message.objects.filter(position=None).count()


def publish_all(publisher):
    def step():
        StalledKey.objects.update(retry_at=Now())
        publisher.publish()
        return not unpublished()

    until(step)


def first_deliveries(kafka):
    versions = {}
    for message in read_topics(kafka.address, TOPIC):
        seen = versions.setdefault(UUID(message.key().decode()), [])
        if (version := json.loads(message.value())["Version"]) not in seen:
            seen.append(version)
    return versions


@pytest.fixture(params=["marked after sending", "marked while sending"])
def either_marking(request, monkeypatch):
    if request.param == "marked while sending":
        monkeypatch.setattr("outbox.publisher.LARGE_BATCH", 1)


def test_enqueue_needs_a_transaction_and_a_payload_that_fits():
    with pytest.raises(TransactionManagementError):
        enqueue([event(A)], at=db.now())
    with pytest.raises(PayloadTooLarge):
        commit(event(A, kind="x" * 600_000))


def test_a_message_has_the_contracts_key_and_headers(kafka, agent):
    traceparent = f"00-{'a' * 32}-{'b' * 16}-01"
    ok(Api(agent).post("me/agency-membership/leave", traceparent=traceparent))

    publish_all(Publisher())

    joined, left = read_topics(kafka.address, MEMBERSHIPS)
    headers = {name: value.decode() for name, value in left.headers()}
    assert left.key() == joined.key() == str(agent.id).encode()
    assert Message.objects.get(message_id=headers.pop("MessageId")).payload == left.value().decode()
    assert headers == {
        "EventType": "pin.identity.agent-membership-changed",
        "ContractVersion": "1",
        "OccurredAt": json.loads(left.value())["LeftAt"],
        "traceparent": traceparent,
        "TraceId": "a" * 32,
        "Installation": str(Installation.objects.get().installation),
        "Life": str(Installation.objects.get().life),
    }


def test_a_row_that_commits_late_is_published_and_a_feed_reader_sees_it():
    written, may_commit = threading.Event(), threading.Event()

    def slow_writer():
        with transaction.atomic():
            enqueue([event(A)], at=db.now())
            written.set()
            may_commit.wait()
        connection.close()

    with ThreadPoolExecutor() as pool:
        pool.submit(slow_writer)
        try:
            until(written.is_set)
            commit(event(B))
            Publisher().publish()
            first = feed.read(after=0, only=Q(), limit=10)
        finally:
            may_commit.set()
    Publisher().publish()

    second = feed.read(after=first.position, only=Q(), limit=10)
    assert [[m.key for m in page.messages] for page in (first, second)] == [[str(B)], [str(A)]]
    assert second.messages[0].id < first.messages[0].id


def test_batches_that_share_a_commit_stop_at_the_first_that_fails(kafka, monkeypatch):
    monkeypatch.setattr("outbox.publisher.LARGE_BATCH", 1)
    commit(*(event(B, version) for version in range(1, 7)))
    commit(event(A, 1, "x" * 5000), event(B, 7), event(A, 2), event(B, 8))
    strict = Publisher(KafkaTransport(**{"message.max.bytes": 2000}), batch_size=2)

    assert [strict.publish(batches) for batches in (2, 9)] == [4, 3]

    assert first_deliveries(kafka) == {B: [1, 2, 3, 4, 5, 6, 7]}
    positions = Message.objects.order_by("id").values_list("position", flat=True)
    assert list(positions) == [1, 2, 3, 4, 5, 6, None, 7, None, None]
    publish_all(Publisher())
    assert first_deliveries(kafka) == {A: [1, 2], B: [1, 2, 3, 4, 5, 6, 7, 8]}


@pytest.mark.usefixtures("either_marking")
def test_a_rejected_event_holds_up_its_own_key_alone(kafka):
    commit(event(A, 1, "x" * 5000), event(A, 2), event(B, 1), event(B, 2))
    strict = Publisher(KafkaTransport(**{"message.max.bytes": 2000}))

    assert strict.publish() == 2
    assert first_deliveries(kafka) == {B: [1, 2]}
    assert "too large" in StalledKey.objects.get(key=A).error
    positions = Message.objects.order_by("id").values_list("position", flat=True)
    assert list(positions) == [None, None, 1, 2]

    publish_all(Publisher())
    assert first_deliveries(kafka) == {A: [1, 2], B: [1, 2]}
    assert not StalledKey.objects.exists()


@pytest.mark.usefixtures("either_marking")
def test_a_publisher_frozen_mid_batch_is_replaced_and_harms_no_order(kafka, settings):
    usual, settings.PIN_FROZEN_WORKER_SECONDS = settings.PIN_FROZEN_WORKER_SECONDS, 1
    frozen, resume = threading.Event(), threading.Event()

    class Freezing(KafkaTransport):
        def send(self, rows):
            super().send(rows[:1])
            frozen.set()
            resume.wait()
            return super().send(rows[1:])

    def first_publisher():
        try:
            Publisher(Freezing()).publish()
        finally:
            connection.close()

    commit(event(A, 1), event(A, 2))
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(first_publisher)
        try:
            until(frozen.is_set)
            settings.PIN_FROZEN_WORKER_SECONDS = usual  # A slow successor is not a frozen one.
            commit(event(A, 3))
            publish_all(Publisher())
        finally:
            resume.set()

    assert db.is_transient(outcome.exception())
    assert first_deliveries(kafka) == {A: [1, 2, 3]}
    assert list(Message.objects.order_by("id").values_list("position", flat=True)) == [1, 2, 3]


@pytest.mark.usefixtures("either_marking")
def test_while_the_broker_is_frozen_nothing_is_marked_and_the_api_works(kafka, settings, agent):
    settings.PIN_KAFKA_SEND_SECONDS = 1
    publish_all(publisher := Publisher())
    kafka.process.send_signal(signal.SIGSTOP)
    try:
        ok(Api(agent).post("me/agency-membership/leave"))
        assert publisher.publish() == 0
        assert unpublished() == 4
    finally:
        kafka.process.send_signal(signal.SIGCONT)

    publish_all(publisher)
    assert first_deliveries(kafka)[agent.id] == [1, 2, 3]


def test_a_fatal_error_replaces_the_producer(kafka, monkeypatch):
    made = []

    class FirstIsDoomed(Producer):
        def __init__(self, config):
            super().__init__(config)
            made.append(self)

        def flush(self, timeout):
            if self is made[0]:
                raise KafkaException(KafkaError(KafkaError._FATAL, "fenced", fatal=True))
            return super().flush(timeout)

    monkeypatch.setattr(transports, "Producer", FirstIsDoomed)
    commit(event(A, 1), event(A, 2))

    publish_all(Publisher())
    Producer.flush(made[0], 30)  # What it still holds would else arrive during the next test.

    assert len(made) == 2
    assert first_deliveries(kafka) == {A: [1, 2]}


def test_a_full_queue_is_back_pressure(kafka):
    keys = {uuid4() for _ in range(50)}
    commit(*map(event, keys))
    assert Publisher(KafkaTransport(**{"queue.buffering.max.messages": 3})).publish() == 50
    assert first_deliveries(kafka).keys() >= keys


def test_the_publisher_keeps_up_under_a_long_open_snapshot(postgres):
    publisher = Publisher()
    with psycopg.connect(postgres.url) as reader:
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        reader.execute("SELECT count(*) FROM outbox_messages")
        for version in range(1, 21):
            commit(*(event(uuid4(), version) for _ in range(500)))
            assert publisher.publish() == 500
            assert unpublished() == 0


@pytest.mark.slow
def test_a_move_to_kafka_first_sends_what_a_consumer_had_not_read(request, agency, pipeline):
    hire(agency)
    pipeline.drain()
    unread = hire(agency)
    pipeline.drain("rewards")
    owed = Message.objects.get(topic=MEMBERSHIPS, key=unread.id).message_id

    kafka = request.getfixturevalue("kafka")
    hire(agency)
    on_kafka = Pipeline()
    request.addfinalizer(on_kafka.close)
    on_kafka.drain()

    sent = [
        dict(m.headers())["MessageId"].decode() for m in read_topics(kafka.address, MEMBERSHIPS)
    ]
    assert len(sent) == 2
    assert str(owed) in sent
    assert RosterEntry.objects.count() == 3
    assert not Cursor.objects.exists()


def test_retention_passes_neither_an_unpublished_row_nor_an_unread_one(settings, pipeline):
    settings.PIN_OUTBOX_RETENTION = timedelta(0)
    commit(event(A, 1))
    pipeline.drain()
    commit(event(A, 2))
    pipeline.step(["crm"])
    commit(event(A, 3))

    assert log.prune() == 1
    assert [json.loads(m.payload)["Version"] for m in Message.objects.order_by("id")] == [2, 3]
