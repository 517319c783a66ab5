"""Where the publisher sends messages."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import msgspec
from confluent_kafka import KafkaError, KafkaException, Producer
from django.conf import settings

from outbox.refusals import Refusals, explain

logger = logging.getLogger(__name__)

Key = tuple[str, str]
"""Topic and key."""
Offsets = dict[tuple[str, int], int]
"""Offsets by topic and partition."""
Row = tuple[int, str, str, str, str]
"""Id, topic, key, payload, and the headers as JSON."""

SILENT_SECONDS = 8
UNCONFIRMED = "The broker did not confirm the delivery in time."


def reconnecting(seconds: float = SILENT_SECONDS) -> dict[str, int]:
    """Return options that make a long-running client give up on a silent broker and reconnect.

    TCP doubles its pause at each retransmission. So with the client's own limits, of 60 and 30
    seconds, a connection can stay silent for as long again after the network has come back.
    """
    limit = int(min(seconds, 300) * 1000)  # The client allows no more.
    return {
        "socket.timeout.ms": limit,
        "socket.connection.setup.timeout.ms": limit,
        "reconnect.backoff.max.ms": 1000,
    }


@dataclass
class Receipt:
    """The outcome of sending a batch.

    A row that is not delivered stays in the outbox, whether or not its key is in `failed`.
    """

    delivered: list[int] = field(default_factory=list)
    failed: dict[Key, str] = field(default_factory=dict)
    starts: Offsets = field(default_factory=dict)
    """The offset of the first message that each partition took."""
    ends: Offsets = field(default_factory=dict)
    """The offset of the next message that each partition will take."""


class Transport(Protocol):
    def send(self, rows: Sequence[Row]) -> Receipt: ...


class DatabaseTransport:
    """A transport that sends nothing, since consumers read the outbox itself by position."""

    def send(self, rows: Sequence[Row]) -> Receipt:
        return Receipt(delivered=[row[0] for row in rows])


class KafkaTransport:
    def __init__(self, **overrides: Any) -> None:
        self._timeout: float = settings.PIN_KAFKA_SEND_SECONDS
        self._refusals = Refusals()
        self._config = {
            **settings.KAFKA,
            **reconnecting(max(SILENT_SECONDS, self._timeout)),
            "acks": "all",
            "enable.idempotence": True,
            "partitioner": "consistent_random",  # the .NET client's default too
            "allow.auto.create.topics": False,
            "topic.metadata.propagation.max.ms": 1000,
            "delivery.timeout.ms": int(self._timeout * 1000),
            "linger.ms": 10,  # each wave ends in a flush, which does not wait for this
            "socket.nagle.disable": True,
            "logger": logger,
            "error_cb": self._note,
            **overrides,
        }
        self._producer: Producer | None = None

    def send(self, rows: Sequence[Row]) -> Receipt:
        """Send in waves that hold one event per key, each confirmed before the next.

        Even an idempotent producer lets a later message pass one that timed out, so a key
        never has two messages unacknowledged.
        """
        receipt = Receipt()
        stop_at = time.monotonic() + self._timeout
        for wave in _waves(rows):
            if receipt.failed:
                wave = [row for row in wave if (row[1], row[2]) not in receipt.failed]
            outcomes = self._deliver(wave, receipt)
            for row_id, topic, key, _, _ in wave:
                if (error := outcomes.get(row_id, UNCONFIRMED)) is None:
                    receipt.delivered.append(row_id)
                else:
                    receipt.failed[topic, key] = self._cause(error)
            if time.monotonic() > stop_at:
                break
        if not receipt.failed:
            self._refusals.forget()
        return receipt

    def _note(self, error: KafkaError) -> None:
        self._refusals(error)
        if error.code() == KafkaError._FATAL or error.fatal():
            raise KafkaException(error)  # as the client does where it has no `error_cb`

    def _cause(self, error: object) -> str:
        if isinstance(error, KafkaError) and error.code() != KafkaError._MSG_TIMED_OUT:
            return explain(error) or str(error)
        return self._refusals.latest() or str(error)

    def _deliver(self, wave: Sequence[Row], receipt: Receipt) -> dict[int, object]:
        """Send one wave. Return each row's error, or None where Kafka confirmed its delivery."""
        outcomes: dict[int, object] = {}

        def report(row_id: int, error: KafkaError | None, message: Any) -> None:
            outcomes[row_id] = error
            if error is None and (offset := message.offset()) is not None:
                where = message.topic(), message.partition()
                receipt.starts.setdefault(where, offset)
                receipt.ends[where] = offset + 1

        if self._producer is None:
            self._producer = Producer(self._config)
        producer = self._producer
        try:
            for row_id, topic, key, payload, headers in wave:
                while True:
                    try:
                        producer.produce(
                            topic,
                            payload,
                            key,
                            headers=msgspec.json.decode(headers),
                            on_delivery=partial(report, row_id),
                        )
                    except BufferError:
                        if producer.flush(self._timeout):
                            raise
                        continue
                    except KafkaException as refusal:
                        if _is_fatal(refusal):
                            raise
                        outcomes[row_id] = refusal.args[0]
                    break
            if not producer.flush(self._timeout):
                return outcomes
        except (BufferError, KafkaException, SystemError) as raised:
            # The client wraps a fatal error in SystemError if delivery reports were still to come.
            error = raised.__cause__ or raised
            if isinstance(error, KafkaException):
                self._refusals(error.args[0])
            logger.error("The producer failed and will be replaced: %s", error)
        # Whatever this producer still holds is sent again by the next one.
        self._producer = None
        return dict(outcomes)


def _is_fatal(error: KafkaException) -> bool:
    return error.args[0].fatal() or error.args[0].code() == KafkaError._FATAL


def _waves(rows: Sequence[Row]) -> list[list[Row]]:
    """Split the rows into waves, where wave n holds the nth row of every key."""
    waves: list[list[Row]] = []
    depths: dict[Key, int] = {}
    for row in rows:
        key = row[1], row[2]
        depths[key] = depth = depths.get(key, -1) + 1
        if depth == len(waves):
            waves.append([])
        waves[depth].append(row)
    return waves
