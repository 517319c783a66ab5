"""Compares each consumer with the tables that its events come from, and repairs it."""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now

from consumers import progress, runner
from consumers.definition import Consumer, Snapshot, Subscription, enabled, exclusively
from consumers.models import IntegrityResult
from memberships.contracts import AccessChanged, MembershipChanged
from memberships.queries import snapshots
from outbox import db, log
from outbox.contract import Event

IDENTITY = "identity"
CHUNK = 2000
GRACE = timedelta(minutes=5)
"""The specification's longest delay. An event that is on its way for less is not drift."""


def check() -> Iterator[list[str]]:
    """Yields the problems found, a chunk of work at a time, and records the totals."""
    violations = snapshots.violations()
    _record(IDENTITY, len(violations))
    yield [f"{IDENTITY}: {violation}" for violation in violations]
    for consumer in enabled().values():
        total = 0
        for subscription, snapshot in _comparable(consumer):
            after: UUID | None = UUID(int=0)
            while after is not None:
                after, problems = _compare(consumer, subscription, snapshot, after)
                total += len(problems)
                yield problems
        _record(consumer.name, total)


def resync(consumer: Consumer) -> int:
    """Overwrite whatever differs, past the version guard. Returns how many things did."""
    repaired, head = 0, log.head()
    comparable = _comparable(consumer)
    for subscription, snapshot in comparable:
        after = UUID(int=0)
        while True:
            # Read under the lock, so that the snapshot is no older than anything applied.
            with exclusively(consumer.name):
                if not (states := list(snapshot(after, CHUNK))):
                    break
                if differing := subscription.drifted(states):  # type: ignore[misc]
                    subscription.handle(differing)
                runner.remember_versions(consumer, states)
            repaired += len(differing)
            after = states[-1].aggregate_id
    if comparable:
        progress.mark(consumer.name, head)
        _record(consumer.name, 0)
    return repaired


def periodic_check() -> Callable[[], int]:
    """A timer that runs `check` in small steps whenever its results have grown old."""
    running: Iterator[list[str]] | None = None

    def step() -> int:
        nonlocal running
        if running is None:
            fresh = IntegrityResult.objects.filter(
                subject=IDENTITY, checked_at__gt=Now() - settings.PIN_INTEGRITY_INTERVAL
            )
            if fresh.exists():
                return 0
            running = check()
        if next(running, None) is None:
            running = None
        return 1

    return step


def _comparable(consumer: Consumer) -> list[tuple[Subscription[Any], Snapshot]]:
    sources: dict[type[Event], Snapshot] = {
        MembershipChanged: snapshots.memberships,
        AccessChanged: snapshots.rights,
    }
    for context in enabled().values():
        sources.update(context.snapshots)
    return [
        (subscription, sources[subscription.event])
        for subscription in consumer.subscriptions
        if subscription.drifted and subscription.event in sources
    ]


def _compare(
    consumer: Consumer, subscription: Subscription[Any], snapshot: Snapshot, after: UUID
) -> tuple[UUID | None, list[str]]:
    with transaction.atomic():
        db.query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        if not (states := list(snapshot(after, CHUNK))):
            return None, []
        differing = subscription.drifted(states)  # type: ignore[misc]
        on_the_way = _keys_on_the_way(consumer, differing)
    return states[-1].aggregate_id, [
        f"{consumer.name}: differs from {type(state).__name__} {db.as_json(state)}"
        for state in differing
        if state.key not in on_the_way
    ]


def _keys_on_the_way(consumer: Consumer, states: Sequence[Event]) -> set[str]:
    if not states:
        return set()
    recent = "key = ANY(%(keys)s) AND occurred_at > now() - %(grace)s"
    rows = db.query(
        f"SELECT key {progress.UNHANDLED} AND {recent} UNION SELECT key FROM outbox_messages"
        f" WHERE position IS NULL AND topic = ANY(%(topics)s) AND {recent}",
        {
            "name": consumer.name,
            "topics": [states[0].topic],
            "keys": [state.key for state in states],
            "grace": GRACE,
        },
    )
    return {row[0] for row in rows}


def _record(subject: str, problems: int) -> None:
    result = {"problems": problems, "checked_at": Now()}
    IntegrityResult.objects.update_or_create(subject=subject, defaults=result)
