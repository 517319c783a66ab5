from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

import msgspec
from django.db import connection
from django.db.transaction import TransactionManagementError

from outbox import db, installation, tracing
from outbox.contract import CONTRACT_VERSION, Event
from outbox.models import Message

# Well under Kafka's default of 1 MB, which the broker would enforce only after the commit.
MAX_PAYLOAD_BYTES = 512 * 1024


class PayloadTooLarge(ValueError):
    pass


def enqueue(events: Iterable[Event], *, at: datetime, backfill: bool = False) -> None:
    """Publish `events` if, and only if, the current transaction commits.

    The caller must hold a lock on whatever each event's key names: that is what makes the
    order of a key's rows here the order of their commits.
    """
    if not connection.in_atomic_block:
        raise TransactionManagementError("Enqueue events in the transaction that causes them.")
    shared = {
        "ContractVersion": CONTRACT_VERSION,
        "OccurredAt": msgspec.to_builtins(at.astimezone(UTC)),
    }
    shared |= tracing.headers() | installation.headers()
    if backfill:
        shared["Backfill"] = "true"
    db.insert(Message, [_message(event, at, shared) for event in events])


def _message(event: Event, at: datetime, shared_headers: dict[str, str]) -> dict[str, Any]:
    payload = msgspec.json.encode(_in_utc(event))
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise PayloadTooLarge(
            f"An event of {event.topic} has {len(payload)} bytes; the limit is {MAX_PAYLOAD_BYTES}."
        )
    message_id, event_type = uuid4(), event.topic.rpartition(".")[0]
    return {
        "message_id": message_id,
        "topic": event.topic,
        "key": event.key,
        "payload": payload.decode(),
        "headers": {"MessageId": str(message_id), "EventType": event_type, **shared_headers},
        "occurred_at": at,
    }


def _in_utc(event: Event) -> Event:
    """Return the event with its datetimes in UTC.

    One that a user gave still has their offset, since it has not been through the database.
    """
    local = {
        name: value.astimezone(UTC)
        for name, value in msgspec.structs.asdict(event).items()
        if isinstance(value, datetime) and value.utcoffset()
    }
    return msgspec.structs.replace(event, **local) if local else event
