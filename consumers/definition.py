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
"""A function that returns the present state of up to n aggregates after an id, in id order."""


@dataclass(frozen=True)
class Subscription(Generic[E]):
    event: type[E]
    handle: Callable[[list[E]], None]
    """Applies a batch inside a transaction. It is in order, with no repeats or stale versions."""
    drifted: Callable[[list[E]], list[E]] | None = None
    """Returns those of the given states that the context's own data does not match.

    `handle`, or `correct` if it is set, must be able to restore them.
    """
    skips_backfill: bool = False
    excess: Callable[[list[UUID]], list[E]] | None = None
    """Given ids that the source lacks, returns the states that cancel what they still grant."""
    correct: Callable[[list[E]], None] | None = None
    """Restores states during a resync, where `handle` would not."""
    touches: Callable[[list[E]], Iterable[UUID]] = lambda events: ()
    """Returns the ids to lock for these events, besides the events' own keys."""


@dataclass(frozen=True)
class Consumer:
    name: str
    subscriptions: Sequence[Subscription[Any]]
    timers: Sequence[Callable[[], int]] = ()
    """Functions to call every second. An `outbox.polling.Timer` is called only when it has work."""
    snapshots: Mapping[type[Event], Snapshot] = field(default_factory=dict)
    """The snapshot function of each type of event that this context publishes."""
    relayed: Sequence[str] = ()
    """Topics whose messages are passed to `relay` undecoded, once each, with no version guard."""
    relay: Callable[[list[Any]], None] | None = None
    restorers: Mapping[type[Event], Callable[[Any], Event | None]] = field(default_factory=dict)
    """Functions that a recovery calls, by the type of event that this context publishes.

    Each is given an event that a restore undid, and returns the event that corrects it, if any.
    """
    sender: tuple[str, Callable[[], datetime | None]] | None = None
    """The name of the worker that sends this context's queued messages, and a function.

    The function returns the time since which the oldest message has waited.
    """
    receivers: Callable[[Collection[UUID]], Iterable[System]] = lambda company_ids: ()
    """Returns the outside systems that are sent these agencies' exits, and must confirm them."""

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
    """Open a transaction in which nobody else can change this context."""
    with db.worker_transaction():
        locks.lock_all(consumer_name)
        yield


def in_turn(consumer_name: str, handle: Callable[[list[T]], None], due: list[T]) -> int:
    """Handle a timer's due items in one transaction or, if that fails, in one each.

    Return how many were handled. An item that fails is tried again on the timer's next run.
    """

    def attempt(items: list[T]) -> int:
        with exclusively(consumer_name):
            handle(items)
        return len(items)

    handled = contained(partial(attempt, due), what=f"A timer of {consumer_name}") if due else 0
    if handled or len(due) < 2:
        return handled
    return sum(in_turn(consumer_name, handle, [item]) for item in due)
