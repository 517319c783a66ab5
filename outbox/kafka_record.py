"""Kafka as the second record: reading it back, and noticing that it has lost its own end."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from django.conf import settings

from outbox import db, installation, log, undone
from outbox.contract import contracts
from outbox.envelopes import Envelope
from outbox.models import PartitionEnd
from outbox.refusals import Refusals, explain
from outbox.transports import Offsets
from outbox.undone import Reading, UnreadableError

logger = logging.getLogger(__name__)

COMPARED_AT_THE_END = 200
"""How many of each partition's last messages a quick reading looks for in the outbox."""
WHOLE_READING_SECONDS = 30

Spans = dict[tuple[str, int], tuple[int, int]]
"""For each topic and partition, its first offset and the one after its last."""


class KafkaRecord:
    name = "Kafka"

    def read(self, *, quickly: bool) -> Reading:
        timeout = settings.PIN_KAFKA_SEND_SECONDS if quickly else WHOLE_READING_SECONDS
        with _reader() as reader:
            spans = _spans(reader, timeout)
            batches = _read(reader, spans, COMPARED_AT_THE_END if quickly else None, timeout)
            found = [message for batch in batches for message in undone.among(batch)]
        known = _known_ends()
        spans = dict.fromkeys(known, (0, 0)) | spans
        short = {at[0] for at, (low, high) in spans.items() if not low <= known.get(at, 0) <= high}
        gap = f"Kafka no longer holds everything since the backup in {', '.join(sorted(short))}."
        return Reading(found, [gap] if short else [])

    def watch(self) -> None:
        """Record where each partition ends, and notice any that has lost events.

        A partition that a publisher has written to meanwhile is left to that publisher.
        """
        before = _known_ends()
        with _reader() as reader:
            spans = _spans(reader, settings.PIN_KAFKA_SEND_SECONDS)
        if moved := {at: high for at, (_low, high) in spans.items() if high != before.get(at)}:
            with db.worker_transaction():
                db.lock(log.PUBLISHING)
                known = _known_ends()
                ends = {at: high for at, high in moved.items() if known.get(at) == before.get(at)}
                note_sent(starts=ends, ends=ends)

    def follow_recovery(self, *, was_whole: bool) -> None:
        """Do nothing, since the publisher records the partitions' ends again."""


def note_sent(*, starts: Offsets, ends: Offsets) -> bool:
    """Record the partitions' new ends, and return False if Kafka has lost events.

    A partition has lost events if it continues from before its known end, as a single broker's can
    after a power cut. The whole outbox is then sent again. Call it under the publisher's lock.
    """
    if not ends:
        return True
    known = _known_ends()
    if short := sorted(at for at, start in starts.items() if start < known.get(at, 0)):
        logger.error("Kafka has lost the end of %s, so the outbox is sent again.", short)
        log.record_anew(is_loss=True)
    rows = [{"topic": t, "partition": p, "offset": end} for (t, p), end in sorted(ends.items())]
    db.upsert(PartitionEnd, rows, key=["topic", "partition"])
    return not short


def _known_ends() -> Offsets:
    rows = PartitionEnd.objects.values_list("topic", "partition", "offset")
    return {(topic, partition): offset for topic, partition, offset in rows}


@contextmanager
def _reader() -> Iterator[Consumer]:
    refusals = Refusals()
    reader = Consumer(
        {
            **settings.KAFKA,
            "group.id": installation.group("recovery"),  # It never joins the group.
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 10,
            "log_level": 0,
            "error_cb": refusals,
        }
    )
    try:
        yield reader
    except KafkaException as error:
        reader.poll(0)  # which reports a refusal
        problem = error.args[0]
        raise UnreadableError(explain(problem) or refusals.latest() or problem.str()) from error
    finally:
        reader.close()


def _spans(reader: Consumer, timeout: float) -> Spans:
    topics = reader.list_topics(timeout=timeout).topics
    return {
        (topic, number): reader.get_watermark_offsets(TopicPartition(topic, number), timeout)
        for topic in contracts().keys() & topics.keys()
        for number in topics[topic].partitions
    }


def _read(
    reader: Consumer,
    spans: Spans,
    last: int | None,
    timeout: float,
) -> Iterator[list[Envelope]]:
    starts = [
        TopicPartition(*where, max(low, high - (last or high)))
        for where, (low, high) in spans.items()
        if low < high
    ]
    reader.assign(starts)
    unread, batch = {(start.topic, start.partition) for start in starts}, []
    while unread:
        if (message := reader.poll(timeout)) is None:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        if (error := message.error()) is None:
            batch.append(Envelope.from_kafka(message))
        elif error.code() == KafkaError._PARTITION_EOF:
            unread.discard((message.topic(), message.partition()))
        elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
            raise KafkaException(error)
        if len(batch) == undone.BATCH or not unread:
            yield batch
            batch = []
