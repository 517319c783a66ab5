"""Counts lost races. Each one rolls back, so it leaves nothing else to count."""

from memberships.errors import ConcurrencyConflict, Refusal
from memberships.models import Counter
from outbox import db

_NAME = "conflicts"


def count_conflict(refusal: Refusal) -> None:
    if isinstance(refusal, ConcurrencyConflict):
        on_conflict = "ON CONFLICT (name) DO UPDATE SET value = counters.value + 1"
        db.insert(Counter, [{"name": _NAME, "value": 1}], on_conflict)


def total() -> int:
    return sum(Counter.objects.filter(name=_NAME).values_list("value", flat=True))
