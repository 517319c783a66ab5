"""Puts the database, Kafka's readers and the bundled consumers in agreement after a restore."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition
from django.conf import settings
from django.db.models import BigIntegerField, F, Value

from consumers import integrity, progress, runner, sources
from consumers.definition import enabled
from consumers.models import Progress
from memberships import contracts as identity
from memberships.operations import recovery
from memberships.operations.atomic import operation
from outbox import db, installation
from outbox.contract import Event, contracts
from outbox.enqueue import enqueue
from outbox.models import Horizon

_BATCH, _SECONDS = 1000, 30


def undone_events() -> list[Event]:
    """Those that Kafka has from this installation and the backup lacks, oldest first."""
    if not settings.KAFKA:
        return []
    since = _pruned_until()
    undone = []
    for batch in _read_kafka():
        ours = [
            m
            for m in batch
            if installation.is_ours(m.headers) and (not since or sources.occurred_at(m) > since)
        ]
        absent = installation.absent(message.message_id for message in ours)
        undone += [message for message in ours if message.message_id in absent]
    undone.sort(key=sources.occurred_at)
    return [
        msgspec.json.decode(message.value, type=contracts()[message.topic]) for message in undone
    ]


def urgency(event: Event) -> int:
    """Dismissals first, then whatever else took access away."""
    if isinstance(event, identity.MembershipChanged) and event.status == "Left":
        return 0 if event.reason == "ExcludedByAgency" else 1
    return 1 if getattr(event, "status", "") in ("Paused", "Blocked", "Scheduled") else 2


def recover(undone: list[Event]) -> int:
    """Returns how many states it has republished."""
    restorers: dict[type[Event], Callable[[Any], Event | None]] = dict(recovery.RESTORERS)
    for context in enabled().values():
        restorers.update(context.restorers)
    latest = {(e.topic, e.aggregate_id): e for e in sorted(undone, key=lambda e: e.version)}
    with operation():
        shift = Value(installation.begin_anew(), BigIntegerField())
        Progress.objects.update(position=F("position") + shift)
        told = [restorers[type(e)](e) for e in latest.values() if type(e) in restorers]
        enqueue(filter(None, told), at=db.now(), backfill=True)
        for event in undone:
            if isinstance(event, identity.UserChanged) and event.erased:
                recovery.erase_again(event.user_id)
    for consumer in enabled().values():
        _catch_up(consumer)
    for consumer in enabled().values():
        integrity.resync(consumer)
    return sum(event is not None for event in told)


def _pruned_until() -> datetime | None:
    """An event from before this moment is absent because retention took it, and is real."""
    return Horizon.objects.values_list("occurred_at", flat=True).first()


def _catch_up(consumer: Any) -> None:
    """Kafka's offsets may be past events that the backup had published, and not yet applied."""
    waiting = f"""
        SELECT position, topic, message_id, key, payload, headers::text {progress.UNHANDLED}
        AND position > %(after)s ORDER BY position LIMIT {_BATCH}
    """
    after = 0
    while rows := db.query(
        waiting, {"name": consumer.name, "topics": consumer.topics, "after": after}
    ):
        runner.process(consumer, [sources.from_row(*row[1:]) for row in rows])
        after = rows[-1][0]


def _read_kafka() -> Iterator[list[runner.Envelope]]:
    group = {"group.id": f"{settings.KAFKA_GROUP_PREFIX}recovery", "enable.auto.commit": False}
    reader = Consumer({**settings.KAFKA, **group, "enable.partition.eof": True, "log_level": 0})
    try:
        topics = reader.list_topics(timeout=_SECONDS).topics
        unread = {(t, n) for t in contracts().keys() & topics.keys() for n in topics[t].partitions}
        reader.assign([TopicPartition(*partition, OFFSET_BEGINNING) for partition in unread])
        batch = []
        while unread:
            if (message := reader.poll(_SECONDS)) is None:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            if (error := message.error()) is None:
                batch.append(sources.envelope(message))
            elif error.code() == KafkaError._PARTITION_EOF:
                unread.discard((message.topic(), message.partition()))
            else:
                raise KafkaException(error)
            if len(batch) == _BATCH or not unread:
                yield batch
                batch = []
    finally:
        reader.close()
