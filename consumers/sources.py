"""Where a consumer's messages come from: Kafka, or the outbox's own published log.

A source's `consume` processes one batch, only then moves past it, and returns its size.
"""

import logging
from datetime import datetime
from typing import Any
from uuid import NAMESPACE_OID, UUID, uuid5

import confluent_kafka
import msgspec
from confluent_kafka import KafkaException, TopicPartition
from django.conf import settings
from django.core.management.base import CommandError

from consumers import runner
from consumers.definition import Consumer
from consumers.runner import Envelope
from outbox import db, installation, log
from outbox.models import Cursor
from outbox.refusals import Refusals
from outbox.workers import Worker

logger = logging.getLogger(__name__)

BATCH_SIZE = 1000


def worker(consumer: Consumer) -> Worker:
    if settings.KAFKA:  # Its poll does the waiting.
        kafka = KafkaSource(consumer)
        return Worker(
            consumer.name, kafka.consume, 0, 0, close=kafka.close, trouble=kafka.refusals.latest
        )
    return Worker(consumer.name, DatabaseSource(consumer).consume, 0.05, 1)


class DatabaseSource:
    def __init__(self, consumer: Consumer, batch_size: int = BATCH_SIZE) -> None:
        self._consumer = consumer
        self._batch_size = batch_size
        self._is_open = False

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
            batch = [from_row(*row[1:]) for row in rows if row[1] in topics]
            runner.process(self._consumer, batch)
            cursor.filter(position__lt=rows[-1][0]).update(position=rows[-1][0])
        return len(rows)


class KafkaSource:
    def __init__(self, consumer: Consumer, batch_size: int = BATCH_SIZE, **overrides: Any) -> None:
        self._consumer = consumer
        self._batch_size = batch_size
        self._held: list[confluent_kafka.Message] = []
        self.refusals = Refusals()
        self._client = confluent_kafka.Consumer(
            {
                **settings.KAFKA,
                "group.id": settings.KAFKA_GROUP_PREFIX + consumer.name,
                "auto.offset.reset": "earliest",
                # Offsets are committed in the background, but only those that `consume` stores.
                "enable.auto.offset.store": False,
                "auto.commit.interval.ms": 1000,
                "session.timeout.ms": 10_000,
                "reconnect.backoff.max.ms": 1000,
                "topic.metadata.refresh.interval.ms": 30_000,
                # The default prefetch is 64 MB of payload, and several times that in memory.
                "queued.max.messages.kbytes": 2048,
                "fetch.max.bytes": 1_048_576,
                "fetch.queue.backoff.ms": 20,
                "logger": logger,
                "error_cb": self._note,
                **overrides,
            }
        )
        self._client.subscribe(consumer.topics)

    def consume(self, wait: float = 0.5) -> int:
        # A batch that met an outage is held, and tried again before anything newer.
        self._held = self._held or self._poll(wait)
        runner.process(self._consumer, _real([envelope(message) for message in self._held]))
        done, self._held = self._held, []
        last = {(message.topic(), message.partition()): message for message in done}
        for (topic, partition), message in last.items():
            try:
                offset = TopicPartition(topic, partition, message.offset() + 1)  # type: ignore[arg-type,operator]
                self._client.store_offsets(offsets=[offset])
            except KafkaException as error:
                # The partition has moved. Its new reader finds these messages in the inbox.
                logger.info("The offset of %s[%s] was not stored: %s", topic, partition, error)
        return len(done)

    def close(self) -> None:
        self._client.close()

    def _note(self, error: confluent_kafka.KafkaError) -> None:
        if error.fatal():
            raise KafkaException(error)
        self.refusals(error)

    def _poll(self, wait: float) -> list[confluent_kafka.Message]:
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


def from_row(topic: str, message_id: UUID, key: str, payload: str, headers: str) -> Envelope:
    return Envelope(topic, message_id, key.encode(), payload.encode(), msgspec.json.decode(headers))


def _real(batch: list[Envelope]) -> list[Envelope]:
    """Less the events that a restore has undone. It stops at one that nobody has recovered from."""
    ours = [message for message in batch if installation.is_ours(message.headers)]
    absent, undone = installation.absent(message.message_id for message in ours), set()
    for message in (each for each in ours if each.message_id in absent):
        if message.headers.get("Life") != installation.headers()["Life"]:
            undone.add(message.message_id)
        elif occurred_at(message) > db.now() - settings.PIN_OUTBOX_RETENTION:
            raise CommandError(
                f"Kafka has our event {message.message_id}, and the database does not, so it has "
                "been restored. Stop every process, and run `recover_after_restore`."
            )
    return [message for message in batch if message.message_id not in undone]


def occurred_at(message: Envelope) -> datetime:
    """Of one of our own."""
    return datetime.fromisoformat(message.headers["OccurredAt"])


def envelope(message: Any) -> Envelope:
    topic, value = message.topic(), message.value() or b""
    headers = {
        name: (raw or b"").decode(errors="replace").replace("\0", "")
        for name, raw in message.headers() or ()
    }
    try:
        message_id = UUID(headers.get("MessageId", ""))
    except ValueError:  # Without a usable id, a message is the same as one with the same content.
        message_id = uuid5(NAMESPACE_OID, f"{topic} {value.hex()}")
    return Envelope(topic, message_id, message.key() or b"", value, headers)
