"""Applies a batch of messages exactly once, and sets aside any that cannot be applied."""

import logging
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import repeat
from typing import Any
from uuid import UUID

import msgspec

from consumers import locks, receipts
from consumers.definition import Consumer, exclusively
from consumers.models import AppliedVersion, DeadLetter, InboxEntry
from memberships import audit
from memberships.contracts import MembershipChanged
from memberships.operations.shared.atomic import operation
from memberships.vocabulary import LeaveReason, MembershipStatus
from outbox import db, installation, tracing
from outbox.contract import CONTRACT_VERSION, Event
from outbox.envelopes import Envelope

logger = logging.getLogger(__name__)

_KNOWN_STATUSES = frozenset(MembershipStatus.values)
_KNOWN_REASONS = frozenset([None, *LeaveReason.values])


Received = tuple[Envelope, Any]
"""A message and its event, which is None if the consumer has no subscription to its topic."""


def process(consumer: Consumer, batch: Sequence[Envelope]) -> None:
    """Apply each message of the batch, or store it as a dead letter. Raise only in an outage."""
    if not batch:
        return
    try:
        received = _decode_all(consumer, batch)
        with tracing.consuming(consumer.name, batch), db.worker_transaction():
            locks.lock_keys(consumer.name, _touched(consumer, received))
            applied = _apply(consumer, _admit(consumer, received))
    except Exception as error:
        if db.is_transient(error):
            raise
        if len(batch) == 1:
            _set_aside(consumer, batch[0], error)
            return
        # Retry each in its own transaction: a savepoint would not check deferred constraints.
        for message in batch:
            process(consumer, [message])
    else:
        _log_applied(consumer, applied)


def replay(consumer: Consumer, letter: DeadLetter, *, actor_id: UUID | None = None) -> bool:
    """Try a dead letter again. It is deleted if that works, and keeps the new error if not."""
    message = Envelope(
        letter.topic, letter.message_id, bytes(letter.key), bytes(letter.value), letter.headers
    )
    stored = DeadLetter.objects.filter(id=letter.id)
    try:
        with exclusively(consumer.name):
            if stored.delete()[0]:
                _apply(consumer, _decode_all(consumer, [message]))
                _audit(audit.Action.LETTER_APPLIED, letter, actor_id)
    except Exception as error:
        if db.is_transient(error):
            raise
        letter.error = _describe(error)
        stored.update(error=letter.error, about=letter.people(), failed_at=db.now())
        return False
    return True


@operation()
def discard(letter: DeadLetter, *, actor_id: UUID | None = None) -> None:
    """Delete a dead letter, so that its consumer never applies it."""
    if DeadLetter.objects.filter(id=letter.id).delete()[0]:
        _audit(audit.Action.LETTER_DISCARDED, letter, actor_id)


def _audit(action: audit.Action, letter: DeadLetter, actor_id: UUID | None) -> None:
    audit.write(
        audit.entry(
            action,
            at=db.now(),
            actor_id=actor_id,
            letter=letter.id,
            consumer=letter.consumer,
            messageId=letter.message_id,
        )
    )


def remember_versions(
    consumer: Consumer, events: Iterable[Event], ours: Iterable[bool] | None = None
) -> None:
    """Record the events' versions as applied by the consumer.

    `ours` says, for each event, whether this installation produced it. The default is that it did.
    """
    rows = [
        {
            "consumer": consumer.name,
            "aggregate_id": event.aggregate_id,
            "topic": event.topic,
            "version": event.version,
            "is_ours": is_ours,
        }
        for event, is_ours in zip(events, repeat(True) if ours is None else ours, strict=False)
    ]
    db.upsert(AppliedVersion, rows, key=["consumer", "aggregate_id", "topic"])


def _decode_all(consumer: Consumer, batch: Sequence[Envelope]) -> list[Received]:
    contracts = {each.event.topic: each.event for each in consumer.subscriptions}
    return [(m, _decode(m, contracts[m.topic]) if m.topic in contracts else None) for m in batch]


def _touched(consumer: Consumer, batch: list[Received]) -> set[object]:
    keys: set[object] = {event.key if event else message.key.hex() for message, event in batch}
    for subscription in consumer.subscriptions:
        if events := [event for m, event in batch if m.topic == subscription.event.topic]:
            keys.update(subscription.touches(events))
    return keys


def _admit(consumer: Consumer, batch: list[Received]) -> list[Received]:
    """Enter the messages in the inbox, and return those that were not there."""
    entered = db.query(
        f"INSERT INTO {InboxEntry._meta.db_table} (consumer, message_id, received_at)"
        " SELECT %s, id::uuid, now() FROM json_array_elements_text(%s) AS id"
        " ON CONFLICT DO NOTHING RETURNING message_id",
        [consumer.name, db.as_json([message.message_id for message, _ in batch])],
    )
    new_ids = {row[0] for row in entered}
    admitted = []
    for message, event in batch:
        if message.message_id in new_ids:
            new_ids.remove(message.message_id)
            admitted.append((message, event))
    return admitted


def _apply(consumer: Consumer, batch: list[Received]) -> list[Envelope]:
    applied = [message for message, _ in batch if message.topic in consumer.relayed]
    if applied and consumer.relay:
        consumer.relay(applied)
    for subscription in consumer.subscriptions:
        topic = subscription.event.topic
        received = [(message, event) for message, event in batch if message.topic == topic]
        if not received:
            continue
        fresh = _without_stale(consumer, topic, received)
        ours = [installation.is_ours(message.headers) for message, _ in fresh]
        remember_versions(consumer, (event for _, event in fresh), ours)
        if subscription.skips_backfill:
            fresh = [pair for pair in fresh if pair[0].headers.get("Backfill") != "true"]
        if fresh:
            subscription.handle([event for _, event in fresh])
            applied += [message for message, _ in fresh]
        receipts.confirm(consumer, subscription, [event for _, event in received])
    return applied


def _without_stale(consumer: Consumer, topic: str, received: list[Received]) -> list[Received]:
    versions: dict[UUID, int] = dict(
        db.query(
            "SELECT aggregate_id, version FROM consumer_versions"
            " WHERE consumer = %s AND topic = %s AND aggregate_id = ANY(%s::uuid[])",
            [consumer.name, topic, db.as_array(event.aggregate_id for _, event in received)],
        )
    )
    fresh = []
    for message, event in received:
        if event.version > versions.get(event.aggregate_id, 0):
            versions[event.aggregate_id] = event.version
            fresh.append((message, event))
    return fresh


@cache
def _decoder(contract: type[Event]) -> msgspec.json.Decoder:
    return msgspec.json.Decoder(contract)


def _decode(message: Envelope, contract: type[Event]) -> Event:
    event = _decoder(contract).decode(message.value)
    if (version := message.headers.get("ContractVersion", CONTRACT_VERSION)) != CONTRACT_VERSION:
        logger.warning("Message %s has ContractVersion %r", message.message_id, version)
    if isinstance(event, MembershipChanged):
        if event.status not in _KNOWN_STATUSES:
            logger.warning("Message %s has unknown Status %r", message.message_id, event.status)
        if event.reason not in _KNOWN_REASONS:
            logger.warning("Message %s has unknown Reason %r", message.message_id, event.reason)
    return event


def _set_aside(consumer: Consumer, message: Envelope, error: Exception) -> None:
    logger.error(
        "%s cannot apply message %s",
        consumer.name,
        message.message_id,
        exc_info=error,
        extra={"trace_id": tracing.trace_id(message.headers)},
    )
    with exclusively(consumer.name):
        if _admit(consumer, [(message, None)]):
            DeadLetter.objects.create(
                consumer=consumer.name, error=_describe(error), failed_at=db.now(), **vars(message)
            )


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".replace("\0", "")


def _log_applied(consumer: Consumer, applied: list[Envelope]) -> None:
    """Log one line for the batch. Logging each event would cost as much as applying it."""
    if applied:
        traces = {tracing.trace_id(message.headers) for message in applied} - {None}
        extra = {"trace_id": traces.pop()} if len(traces) == 1 else {"trace_ids": traces}
        logger.info("%s applied %d events", consumer.name, len(applied), extra=extra)
