"""Locks that keep concurrent changes to a context apart.

A context reads several topics. If two workers applied a deal and its membership at once, neither
would see the other's change, and the commission would be held forever. So a batch first locks every
agent and CRM process that it touches. Batches about others run in parallel.
"""

from collections.abc import Iterable

from django.db import transaction

from consumers.models import Lock
from outbox import db, waits


def lock_all(consumer_name: str) -> None:
    """Lock the whole context until the transaction ends."""
    db.lock(f"consumer.{consumer_name}")


def lock_keys(consumer_name: str, keys: Iterable[object]) -> None:
    """Lock what the context holds about these keys, until the transaction ends.

    The locks are rows, since PostgreSQL has room for only a few thousand advisory locks. Pass all
    the keys in one call, which takes the locks in a fixed order.
    """
    db.lock(f"consumer.{consumer_name}", shared=True)
    take = (
        "INSERT INTO consumer_locks (key)"
        " SELECT DISTINCT hashtextextended(%s || key, 0) FROM json_array_elements_text(%s) AS key"
        " ORDER BY 1 ON CONFLICT (key) DO UPDATE SET key = excluded.key WHERE false"
    )
    named = [consumer_name, db.as_json(list(keys))]
    waits.for_lock(lambda: db.query(take, named))


def prune() -> int:
    """Delete a batch of the lock rows that nobody holds. Return 1 if there may be more."""
    with transaction.atomic():
        return db.prune(Lock.objects.select_for_update(skip_locked=True)) // db.PRUNE_BATCH
