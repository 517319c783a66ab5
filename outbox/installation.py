"""Which installation an event comes from, and from which history of its database.

A restore turns the database back, while Kafka remembers what it undid. Each recovery therefore
gives the database a new id, which events carry in the header `Life`.
"""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache
from uuid import UUID, uuid4

from django.db.models import BigIntegerField, F, Value

from outbox import db, log
from outbox.models import Cursor, Horizon, Life, Message

_EPOCH, _POSITIONS_A_SECOND = datetime(2026, 1, 1, tzinfo=UTC), 100_000


@cache
def headers() -> dict[str, str]:
    """Read once, since a recovery runs while the processes are stopped."""
    stored = Life.objects.get()
    return {"Installation": str(stored.installation), "Life": str(stored.life)}


def is_ours(given: Mapping[str, str]) -> bool:
    return "Installation" in given and given["Installation"] == headers()["Installation"]


def absent(message_ids: Iterable[UUID]) -> set[UUID]:
    """Those that the outbox lacks."""
    if not (wanted := set(message_ids)):
        return set()
    found = "SELECT message_id FROM outbox_messages WHERE message_id = ANY(%s::uuid[])"
    return wanted - {row[0] for row in db.query(found, [db.as_array(wanted)])}


def begin_anew() -> int:
    """Call it in a transaction. Returns how far every position has moved.

    They move past any that an undone life can have given out, so that a reader who brings one is
    told to start again. Only the clock has not gone back, so it says how far that is.
    """
    db.lock("outbox.publish")
    db.lock("outbox.prune")
    start = log.horizon()
    by_clock = int((db.now() - _EPOCH).total_seconds() * _POSITIONS_A_SECOND)
    shift = max(by_clock, log.head() + 1) - start
    moved = F("position") + Value(shift, BigIntegerField())
    Message.objects.exclude(position=None).update(position=moved)
    Cursor.objects.update(position=moved)
    Horizon.objects.update_or_create(id=1, defaults={"position": start + shift})
    Life.objects.update(life=uuid4())
    headers.cache_clear()
    return shift
