"""Events that Kafka has from this installation and the database lacks, which a restore undid."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NoReturn

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from outbox import db, installation
from outbox.contract import contracts
from outbox.envelopes import Envelope
from outbox.models import Horizon, PartitionEnd
from outbox.refusals import Refusals, explain
from outbox.transports import Ends

_BATCH = 1000


class RestoredError(ImproperlyConfigured):
    def __init__(self, evidence: str = "This database has been restored or moved.") -> None:
        super().__init__(f"{evidence} Stop every process, and run `recover_after_restore`.")


@dataclass(frozen=True)
class Reading:
    undone: list[Envelope]
    """Oldest first."""
    spans: dict[tuple[str, int], tuple[int, int]]
    """For each topic and partition, its first offset and the one after its last."""

    def topics_cut_short(self) -> list[str]:
        """Those where Kafka no longer holds all that came after what this database knows of."""
        known = {(end.topic, end.partition): end.offset for end in PartitionEnd.objects.all()}
        spans = dict.fromkeys(known, (0, 0)) | self.spans
        return sorted(
            {at[0] for at, (low, high) in spans.items() if not low <= known.get(at, 0) <= high}
        )


def note_ends(ends: Ends) -> None:
    rows = [{"topic": t, "partition": p, "offset": end} for (t, p), end in sorted(ends.items())]
    db.upsert(PartitionEnd, rows, key=["topic", "partition"])


def among(messages: Iterable[Envelope]) -> list[Envelope]:
    """An event that is absent because retention took it is real, and is left out."""
    ours = [message for message in messages if installation.is_ours(message.headers)]
    if not (absent := installation.absent(message.message_id for message in ours)):
        return []
    pruned_until = Horizon.objects.values_list("occurred_at", flat=True).first()
    return [
        message
        for message in ours
        if message.message_id in absent and (not pruned_until or message.occurred_at > pruned_until)
    ]


def is_of_this_life(message: Envelope) -> bool:
    return message.headers.get("Life") == installation.headers()["Life"]


def stop_unless_recovered(undone: Iterable[Envelope]) -> None:
    """An undone event of this life proves a restore that nobody has recovered from."""
    for message in filter(is_of_this_life, undone):
        installation.mark_restored()
        raise RestoredError(
            f"Kafka has our event {message.message_id}, and the database does not, so it has "
            "been restored."
        )


def in_kafka(*, last: int | None = None, timeout: float = 30) -> Reading:
    """With `last`, only so many messages at the end of each partition are read."""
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
        spans = _spans(reader, timeout)
        found = [each for batch in _read(reader, spans, last, timeout) for each in among(batch)]
    except KafkaException as error:
        reader.poll(0)  # which reports a refusal
        _explain(error, refusals)
    finally:
        reader.close()
    return Reading(sorted(found, key=lambda message: message.occurred_at), spans)


def _spans(reader: Consumer, timeout: float) -> dict[tuple[str, int], tuple[int, int]]:
    topics = reader.list_topics(timeout=timeout).topics
    return {
        (topic, number): reader.get_watermark_offsets(TopicPartition(topic, number), timeout)
        for topic in contracts().keys() & topics.keys()
        for number in topics[topic].partitions
    }


def _read(
    reader: Consumer,
    spans: dict[tuple[str, int], tuple[int, int]],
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
        if len(batch) == _BATCH or not unread:
            yield batch
            batch = []


def _explain(error: KafkaException, refusals: Refusals) -> NoReturn:
    problem = error.args[0]
    cause = explain(problem) or refusals.latest() or problem.str()
    raise KafkaException(KafkaError(problem.code(), cause)) from error
