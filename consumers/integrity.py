"""Compares each consumer with the tables that its events come from, and repairs it."""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now
from django.utils.module_loading import import_string

from consumers import progress, receipts, runner
from consumers.contracts import DealClosed
from consumers.definition import Consumer, Snapshot, Subscription, enabled, exclusively
from consumers.models import AppliedVersion, IntegrityResult
from memberships.contracts import (
    AccessChanged,
    CompanyChanged,
    MembershipChanged,
    PostingChanged,
    UserChanged,
)
from memberships.queries import snapshots
from outbox import db, log
from outbox.contract import Event

IDENTITY = "identity"
CHUNK = 2000
GRACE = timedelta(minutes=5)
"""The longest delay that the specification allows. A younger event in transit is not drift."""


def check() -> Iterator[list[str]]:
    """Check identity's invariants, compare each consumer with its source, and record the totals.

    Yield a list of problems after each chunk of work.
    """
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
    """Repair whatever differs from the consumer's source or is missing from that source.

    This bypasses the version guard. Return how many states were successfully repaired.
    """
    repaired, left, head = 0, 0, log.head()
    comparable = _comparable(consumer)
    for subscription, snapshot in comparable:
        after = UUID(int=0)
        while True:
            # Read under the lock, so that the snapshot is no older than anything applied.
            with exclusively(consumer.name):
                states = list(snapshot(after, CHUNK))
                repaired += _correct(subscription, _excess(consumer, subscription, after, states))
                if not states:
                    break
                if differing := subscription.drifted(states):  # type: ignore[misc]
                    repaired += _correct(subscription, differing)
                    left += len(differing := subscription.drifted(differing))  # type: ignore[misc]
                runner.remember_versions(consumer, states)
                wrong = {state.aggregate_id for state in differing}
                held = [state for state in states if state.aggregate_id not in wrong]
                receipts.confirm(consumer, subscription, held)
            after = states[-1].aggregate_id
    receipts.release_if_stateless(consumer)
    if comparable:
        progress.mark(consumer.name, head)
        _record(consumer.name, left)
    return repaired - left


def load_newcomers() -> int:
    """Resync each consumer that was off for too long to catch up from events. This is a timer."""
    for consumer in (found := progress.newcomers()):
        resync(consumer)
        progress.mark(consumer.name, log.horizon())
    return len(found)


def periodic_check() -> Callable[[], int]:
    """Return a timer that runs `check` in small steps whenever its results have grown old."""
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


def all_sources() -> dict[type[Event], Snapshot]:
    found: dict[type[Event], Snapshot] = {
        CompanyChanged: snapshots.companies,
        UserChanged: snapshots.users,
        MembershipChanged: snapshots.memberships,
        AccessChanged: snapshots.rights,
        PostingChanged: snapshots.postings,
        DealClosed: import_string(settings.CLOSED_DEALS),
    }
    for context in enabled().values():
        found.update(context.snapshots)
    return found


def _comparable(consumer: Consumer) -> list[tuple[Subscription[Any], Snapshot]]:
    sources = all_sources()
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
        states = list(snapshot(after, CHUNK))
        differing = subscription.drifted(states) if states else []  # type: ignore[misc]
        excess = _excess(consumer, subscription, after, states)
        on_the_way = _keys_on_the_way(consumer, differing + excess)
    return states[-1].aggregate_id if states else None, [
        f"{consumer.name}: {how} {type(state).__name__} {db.as_json(state)}"
        for how, found in (("differs from", differing), ("has no source, and needs", excess))
        for state in found
        if state.key not in on_the_way
    ]


def _excess(
    consumer: Consumer, subscription: Subscription[Any], after: UUID, states: list[Event]
) -> list[Any]:
    """Return the states that cancel aggregates which the consumer holds and the source lacks.

    Only ids from `after` to the last of `states` are checked, or all later ids if `states` is
    empty. Another producer's aggregates are left alone.
    """
    if subscription.excess is None:
        return []
    held = AppliedVersion.objects.filter(
        consumer=consumer.name, topic=subscription.event.topic, is_ours=True, aggregate_id__gt=after
    )
    if states:
        held = held.filter(aggregate_id__lte=states[-1].aggregate_id)
    ids = set(held.values_list("aggregate_id", flat=True)) - {s.aggregate_id for s in states}
    return subscription.excess(list(ids)) if ids else []


def _correct(subscription: Subscription[Any], states: list[Any]) -> int:
    if states:
        (subscription.correct or subscription.handle)(states)
    return len(states)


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
