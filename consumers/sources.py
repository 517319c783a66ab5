"""Where a consumer's messages come from: Kafka, or the outbox's own published log.

A source's `consume` processes one batch and returns its size. It moves its cursor or offsets past
the batch only after processing it.
"""

import logging
import time
from collections import defaultdict
from datetime import timedelta
from functools import cached_property
from itertools import takewhile
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaException, TopicPartition
from django.conf import settings
from django.db.models import QuerySet, Subquery

from consumers import progress, runner
from consumers.definition import Consumer
from outbox import db, installation, log, undone
from outbox.envelopes import Envelope
from outbox.models import Cursor, Message
from outbox.refusals import Refusals
from outbox.transports import reconnecting
from outbox.workers import Worker

logger = logging.getLogger(__name__)

BATCH_SIZE = 1000
OVERDUE = timedelta(seconds=30)
"""The age at which an event that Kafka has not delivered is read from the outbox instead."""
LOOK_EVERY_SECONDS = 5


def worker(consumer: Consumer) -> Worker:
    # The worker needs no sleep of its own, since Kafka's poll waits for messages.
    if settings.KAFKA:
        kafka = KafkaSource(consumer)
        return Worker(
            consumer.name, kafka.consume, 0, 0, close=kafka.close, trouble=kafka.refusals.latest
        )
    source = DatabaseSource(consumer)
    return Worker(consumer.name, source.consume, 0.05, 1, due=source.unread)


class DatabaseSource:
    def __init__(self, consumer: Consumer, batch_size: int = BATCH_SIZE) -> None:
        self._consumer = consumer
        self._batch_size = batch_size
        self._is_open = False

    def unread(self) -> QuerySet[Cursor]:
        """Return a queryset that holds the consumer's cursor if there are messages beyond it."""
        latest = Message.objects.exclude(position=None).order_by("-position").values("position")
        return Cursor.objects.filter(reader=self._consumer.name, position__lt=Subquery(latest[:1]))

    def consume(self) -> int:
        cursor = Cursor.objects.filter(reader=self._consumer.name)
        if not self._is_open:
            log.open_cursors()
            self._is_open = True
        rows = db.query(
            "SELECT position, topic, message_id, key, payload, headers::text FROM outbox_messages"
            " WHERE position > (SELECT position FROM outbox_cursors WHERE reader = %s)"
            " ORDER BY position LIMIT %s",
            [self._consumer.name, self._batch_size],
        )
        if rows:
            topics = self._consumer.topics
            batch = [Envelope.from_row(*row[1:]) for row in rows if row[1] in topics]
            runner.process(self._consumer, batch)
            cursor.filter(position__lt=rows[-1][0]).update(position=rows[-1][0])
        return len(rows)


class KafkaSource:
    """A source that reads from Kafka, and falls back on the outbox.

    Kafka drops old records whether or not they were read, so missed ones are taken from the outbox.
    """

    def __init__(self, consumer: Consumer, batch_size: int = BATCH_SIZE, **overrides: Any) -> None:
        self._consumer = consumer
        self._batch_size = batch_size
        self._held: list[Any] = []
        self._expected: dict[tuple[str, int], int] = {}
        # The first check for overdue events waits until the client has joined its group.
        self._look_at = time.monotonic() + 2 * LOOK_EVERY_SECONDS
        self._overrides = overrides
        self.refusals = Refusals()

    @cached_property
    def _client(self) -> confluent_kafka.Consumer:
        """The Kafka client, subscribed to the consumer's topics.

        The group's name comes from the database, so the client is created in the worker's first
        step, where an outage is retried.
        """
        client = confluent_kafka.Consumer(
            {
                **settings.KAFKA,
                **reconnecting(),
                "group.id": installation.group(self._consumer.name),
                "auto.offset.reset": "earliest",
                # Offsets are committed in the background, but only those that `consume` stores.
                "enable.auto.offset.store": False,
                "auto.commit.interval.ms": 1000,
                "session.timeout.ms": 10_000,
                "topic.metadata.refresh.interval.ms": 30_000,
                # The default prefetch is 64 MB of payload, and several times that in memory.
                "queued.max.messages.kbytes": 2048,
                "fetch.max.bytes": 1_048_576,
                "fetch.queue.backoff.ms": 20,
                "logger": logger,
                "error_cb": self._note,
                **self._overrides,
            }
        )
        client.subscribe(self._consumer.topics)
        return client

    def consume(self, wait: float = 0.5) -> int:
        # A batch that met an outage is held, and tried again before anything newer.
        self._held = self._held or self._poll(wait)
        if self._follows_a_gap() and (found := self._take_from_outbox(older_than=timedelta())):
            # The missed events are older than the held batch, which waits until none is left.
            return found
        runner.process(self._consumer, _real([Envelope.from_kafka(each) for each in self._held]))
        done, self._held = self._held, []
        last = {(message.topic(), message.partition()): message for message in done}
        for (topic, partition), message in last.items():
            self._expected[topic, partition] = offset = message.offset() + 1
            try:
                self._client.store_offsets(offsets=[TopicPartition(topic, partition, offset)])
            except KafkaException as error:
                # The partition has moved. Its new reader finds these messages in the inbox.
                logger.info("The offset of %s[%s] was not stored: %s", topic, partition, error)
        return len(done) + (self._take_overdue() if len(done) < self._batch_size else 0)

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    def _follows_a_gap(self) -> bool:
        """Whether Kafka may have dropped records that came before those that are held."""
        offsets: dict[tuple[str, int], list[int]] = defaultdict(list)
        for message in self._held:
            offsets[message.topic(), message.partition()].append(message.offset())
        for place, held in offsets.items():
            if held[0] != self._expected.get(place):  # Another process may have read on.
                self._expected[place] = self._committed(*place)
            if held[-1] >= self._expected[place] + len(held):
                return True
        return False

    def _committed(self, topic: str, partition: int) -> int:
        try:
            return max(self._client.committed([TopicPartition(topic, partition)], 2)[0].offset, 0)
        except KafkaException:
            return 0  # That counts as a gap, which costs only a look at the outbox.

    def _take_overdue(self) -> int:
        """Process overdue events from the outbox, and return how many.

        This catches records that Kafka dropped when no later record has come to reveal the gap.
        """
        if time.monotonic() < self._look_at:
            return 0
        progress.advance_one(self._consumer)
        if not (found := self._take_from_outbox(older_than=OVERDUE)):
            self._look_at = time.monotonic() + LOOK_EVERY_SECONDS
        return found

    def _take_from_outbox(self, *, older_than: timedelta) -> int:
        return take_from_outbox(self._consumer, older_than=older_than, limit=self._batch_size)

    def _note(self, error: confluent_kafka.KafkaError) -> None:
        if error.fatal():
            raise KafkaException(error)
        self.refusals(error)

    def _poll(self, wait: float) -> list[Any]:
        """Wait for one message, then take only what has already arrived."""
        messages: list[confluent_kafka.Message] = []
        while len(messages) < self._batch_size:
            message = self._client.poll(0 if messages else wait)
            if message is None:
                break
            if error := message.error():
                self._note(error)
                logger.warning("%s: %s", self._consumer.name, error.str())
                break
            messages.append(message)
        return messages


def take_from_outbox(
    consumer: Consumer, *, older_than: timedelta = timedelta(), limit: int = BATCH_SIZE
) -> int:
    """Process the oldest published events that the consumer has not had. Returns how many."""
    rows = db.query(
        "SELECT occurred_at <= now() - %(age)s, topic, message_id, key, payload, headers::text"
        f" {progress.UNHANDLED} ORDER BY position LIMIT %(limit)s",
        {"name": consumer.name, "topics": consumer.topics, "age": older_than, "limit": limit},
    )
    batch = [Envelope.from_row(*row[1:]) for row in takewhile(lambda row: row[0], rows)]
    runner.process(consumer, batch)
    if batch:
        progress.advance_one(consumer)
    return len(batch)


def _real(batch: list[Envelope]) -> list[Envelope]:
    """Return the batch without other installations' events, or events that a restore has undone."""
    lost = undone.among(batch)
    undone.stop_unless_recovered(lost)
    lost_ids = {message.message_id for message in lost}
    return [
        message
        for message in batch
        if message.message_id not in lost_ids and not installation.is_anothers(message.headers)
    ]
