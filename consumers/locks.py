"""Who may change a context at once.

A context reads several topics. Were a deal and its membership applied at once by two processes,
neither would see the other, and the commission would be held forever. So a batch first locks every
agent and process that it touches, and batches about others go on beside it.
"""

from collections.abc import Iterable

from django.db import transaction

from consumers.models import Lock
from outbox import db, waits


def lock_all(consumer_name: str) -> None:
    """Until the transaction ends, nobody else changes this context."""
    db.lock(f"consumer.{consumer_name}")


def lock_keys(consumer_name: str, keys: Iterable[object]) -> None:
    """Until the transaction ends, nobody else changes what this context holds about these.

    They are rows, since PostgreSQL has room for only a few thousand advisory locks. Name them all
    in one call, which takes them in one order.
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
    """A row that nobody holds means nothing. Returns 1 if there may be more."""
    with transaction.atomic():
        return db.prune(Lock.objects.select_for_update(skip_locked=True)) // db.PRUNE_BATCH
