"""Choosing among the events that a restore has undone."""

from collections.abc import Sequence
from typing import TypeVar
from uuid import UUID

from outbox.contract import Event

E = TypeVar("E", bound=Event)


def latest(undone: Sequence[Event], kind: type[E]) -> list[E]:
    """Return each aggregate's latest event of this kind, in order of first appearance."""
    found: dict[UUID, E] = {}
    for event in (each for each in undone if isinstance(each, kind)):
        if event.version >= found.get(event.aggregate_id, event).version:
            found[event.aggregate_id] = event
    return list(found.values())
