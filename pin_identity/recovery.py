"""Puts the database, Kafka's readers and the bundled consumers in agreement after a restore."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
from django.conf import settings

from consumers import integrity, sources
from consumers.definition import enabled
from consumers.models import Progress
from consumers.webhooks import operations as webhooks
from memberships import audit
from memberships import contracts as identity
from memberships.models import Company
from memberships.operations import confirm_restore, recovery
from memberships.operations.accounts import sign_everyone_out
from memberships.operations.atomic import operation
from memberships.operations.redo import redo_losses
from outbox import db, installation, log, undone
from outbox.contract import Event, contracts
from outbox.enqueue import enqueue
from outbox.models import Cursor, Heartbeat, Life


@dataclass(frozen=True)
class Loss:
    moment: datetime
    """The backup's: the last that the database is known to hold everything until."""
    events: list[Event]
    """Those that Kafka has from this installation and the backup lacks, oldest first."""
    changes: list[Event]
    """Those of them that told of a change. A backfill, such as a recovery's, only restates."""
    topics_cut_short: list[str]
    """Where Kafka has dropped what came after the backup, so that `events` may lack some."""


@dataclass(frozen=True)
class Outcome:
    republished: int
    headless: list[Company]


def assess() -> Loss:
    """What an earlier recovery has already dealt with is left out."""
    recovered_at = Life.objects.get().recovered_at
    reading = undone.in_kafka() if settings.KAFKA else None
    messages = [
        message
        for message in (reading.undone if reading else [])
        if not recovered_at or message.occurred_at >= recovered_at
    ]
    signs_of_life = [confirm_restore.last_change(), *Heartbeat.objects.values_list("at", flat=True)]
    moment = max(filter(None, signs_of_life), default=db.now())
    events = [msgspec.json.decode(each.value, type=contracts()[each.topic]) for each in messages]
    return Loss(
        min([moment, *(message.occurred_at for message in messages)]),
        events,
        [event for event, m in zip(events, messages, strict=True) if "Backfill" not in m.headers],
        reading.topics_cut_short() if reading else [],
    )


def has_used_kafka() -> bool:
    """Only the in-database mode publishes with cursors."""
    return log.head() > 0 and not Cursor.objects.exists()


def urgency(event: Event) -> int:
    """Dismissals first, then whatever else took access away."""
    if isinstance(event, identity.MembershipChanged) and event.status == "Left":
        return 0 if event.reason == "ExcludedByAgency" else 1
    return 1 if getattr(event, "status", "") in ("Paused", "Blocked", "Scheduled") else 2


@operation()
def accept_move() -> None:
    """For a database that is whole, and only somewhere else."""
    installation.adopt_database()
    audit.write(audit.entry(audit.Action.MOVED, at=db.now(), actor_id=None))


@operation()
def become_a_copy() -> None:
    """An installation of its own, where no sign-in, key or webhook of the original works."""
    installation.found_another()
    sign_everyone_out()
    webhooks.stop_all()
    confirm_restore.stop_keys()
    confirm_restore.end_proofs_and_requests(db.now())
    Company.objects.update(restored_to=db.now())
    audit.write(audit.entry(audit.Action.COPIED, at=db.now(), actor_id=None))


def recover(loss: Loss) -> Outcome:
    with operation():
        installation.begin_anew(Progress.objects.all())
        at = db.now()
        redo_losses(loss.changes, at)
        republished = _republish(loss.events, at)
        for event in loss.events:
            if isinstance(event, identity.UserChanged) and event.erased:
                recovery.erase_again(event.user_id)
        sign_everyone_out()
        webhooks.stop_all()
        headless = confirm_restore.await_confirmation(loss.moment, at)
    for consumer in enabled().values():
        # Kafka's offsets may be past events that the backup had published, and not yet applied.
        while sources.take_from_outbox(consumer):
            pass
    for consumer in enabled().values():
        integrity.resync(consumer)
    return Outcome(republished, headless)


def _republish(events: list[Event], at: datetime) -> int:
    """Tell how things stand, with versions above those that Kafka's readers hold."""
    restorers: dict[type[Event], Callable[[Any], Event | None]] = dict(recovery.RESTORERS)
    for context in enabled().values():
        restorers.update(context.restorers)
    latest = {(e.topic, e.aggregate_id): e for e in sorted(events, key=lambda e: e.version)}
    states = (restorers[type(e)](e) for e in latest.values() if type(e) in restorers)
    told = [state for state in states if state]
    enqueue(told, at=at, backfill=True)
    return len(told)
