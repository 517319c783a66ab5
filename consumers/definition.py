"""What a context declares in its `consumer` module."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, Generic, TypeVar
from uuid import UUID

from django.conf import settings
from django.utils.module_loading import import_string

from consumers import locks
from memberships.counters import contained
from memberships.ports import System
from outbox import db
from outbox.contract import Event

E = TypeVar("E", bound=Event)
T = TypeVar("T")

Snapshot = Callable[[UUID, int], Sequence[Event]]
"""The present state of up to n aggregates, in id order, after the given id."""


@dataclass(frozen=True)
class Subscription(Generic[E]):
    event: type[E]
    handle: Callable[[list[E]], None]
    """Gets a batch, in order, without duplicates or stale versions, inside a transaction."""
    drifted: Callable[[list[E]], list[E]] | None = None
    """Which of these states the context does not hold. `handle` must be able to restore them."""
    skips_backfill: bool = False
    excess: Callable[[list[UUID]], list[E]] | None = None
    """For aggregates that the source lacks: the states that take back what they still give."""
    correct: Callable[[list[E]], None] | None = None
    """What restores a state, where `handle` would not."""
    touches: Callable[[list[E]], Iterable[UUID]] = lambda events: ()
    """Whom else to lock for these events, beside their keys."""


@dataclass(frozen=True)
class Consumer:
    name: str
    subscriptions: Sequence[Subscription[Any]]
    timers: Sequence[Callable[[], int]] = ()
    """Each is called every second. One that is an `outbox.polling.Timer` only when it has work."""
    snapshots: Mapping[type[Event], Snapshot] = field(default_factory=dict)
    """For the topics that this context publishes."""
    relayed: Sequence[str] = ()
    """Topics whose messages go to `relay` as they came, each once, with no version guard."""
    relay: Callable[[list[Any]], None] | None = None
    restorers: Mapping[type[Event], Callable[[Any], Event | None]] = field(default_factory=dict)
    """For those topics too: given an event that a restore undid, the one that puts it right."""
    sender: tuple[str, Callable[[], datetime | None]] | None = None
    """The worker that sends what this context queues, and since when its oldest has waited."""
    receivers: Callable[[Collection[UUID]], Iterable[System]] = lambda company_ids: ()
    """The outside systems that it passes these agencies' exits on to. Each must confirm them."""

    @property
    def topics(self) -> list[str]:
        return [*(subscription.event.topic for subscription in self.subscriptions), *self.relayed]


def enabled() -> dict[str, Consumer]:
    return {
        name: import_string(f"consumers.{name}.consumer.CONSUMER")
        for name in settings.PIN_CONSUMERS
    }


@contextmanager
def exclusively(consumer_name: str) -> Iterator[None]:
    """A transaction in which nobody else changes this context."""
    with db.worker_transaction():
        locks.lock_all(consumer_name)
        yield


def in_turn(consumer_name: str, handle: Callable[[list[T]], None], due: list[T]) -> int:
    """A context's timer: handle all that is due at once or, if that fails, each item alone.

    Returns how many were handled. One that fails is met again the next time.
    """

    def attempt(items: list[T]) -> int:
        with exclusively(consumer_name):
            handle(items)
        return len(items)

    handled = contained(partial(attempt, due), what=f"A timer of {consumer_name}") if due else 0
    if handled or len(due) < 2:
        return handled
    return sum(in_turn(consumer_name, handle, [item]) for item in due)
