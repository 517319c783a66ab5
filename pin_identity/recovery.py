"""Puts the database, its readers and the bundled consumers in agreement after a restore."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec

from consumers import integrity, sources
from consumers.contracts import DealClosed
from consumers.crm import recovery as crm
from consumers.definition import enabled
from consumers.models import Progress
from consumers.notifications import delivery
from consumers.systems import recovery as systems
from consumers.webhooks import recovery as webhooks
from memberships import audit
from memberships import contracts as identity
from memberships.models import Company, Job
from memberships.operations.shared.atomic import operation
from memberships.restore import confirmation, credentials, decisions, redo
from memberships.restore.versions import RESTORERS, pass_any_seen
from memberships.vocabulary import Credential, JobKind
from outbox import db, installation, log, second_record, versions
from outbox.contract import Event, contracts
from outbox.enqueue import enqueue
from outbox.models import Heartbeat
from outbox.second_record import SecondRecord
from outbox.undone import Reading

_VOIDS: credentials.Voids = {
    Credential.WEBHOOK: webhooks.delete_again,
    Credential.WEBHOOK_SECRET: webhooks.void_secret,
}


@dataclass(frozen=True)
class Loss:
    moment: datetime
    """The backup's time: the latest up to which the database is known to hold everything."""
    events: list[Event]
    """The events that the second record has and the backup lacks, oldest first."""
    changes: list[Event]
    """The `events` that report a change. A backfill, such as a recovery's, only restates."""
    message_ids: list[UUID]
    readings: dict[SecondRecord, Reading]

    @property
    def gaps(self) -> list[str]:
        return [gap for reading in self.readings.values() for gap in reading.gaps]


@dataclass(frozen=True)
class Outcome:
    republished: int
    headless: list[Company]
    voided: dict[UUID, list[str]]
    """The kinds of credential that each account has lost."""


def assess() -> Loss:
    """Work out what the restore lost, leaving out what an earlier recovery has dealt with."""
    readings = {record: record.read(quickly=False) for record in second_record.in_use()}
    by_id = {each.message_id: each for reading in readings.values() for each in reading.undone}
    messages = installation.not_yet_recovered(by_id.values())
    messages.sort(key=lambda message: message.occurred_at)
    signs_of_life = [confirmation.last_change(), *Heartbeat.objects.values_list("at", flat=True)]
    moment = max(filter(None, signs_of_life), default=db.now())
    events = [msgspec.json.decode(each.value, type=contracts()[each.topic]) for each in messages]
    return Loss(
        min([moment, *(message.occurred_at for message in messages)]),
        events,
        [event for event, m in zip(events, messages, strict=True) if "Backfill" not in m.headers],
        [message.message_id for message in messages],
        readings,
    )


def has_used_kafka() -> bool:
    return log.head() > 0 and not log.is_read_in_database()


def urgency(event: Event) -> int:
    """Return a sort key that puts terminations first, and then whatever else took access away."""
    if isinstance(event, identity.MembershipChanged) and event.status == "Left":
        return 0 if event.reason == "ExcludedByAgency" else 1
    return 1 if getattr(event, "status", "") in ("Paused", "Blocked", "Scheduled") else 2


@operation()
def accept_move() -> None:
    """Accept a database that has been moved and has lost nothing."""
    installation.adopt_database()
    audit.write(audit.entry(audit.Action.MOVED, at=db.now(), actor_id=None))


@operation()
def become_a_copy() -> None:
    """Turn this database into a separate installation that sends nothing.

    Nothing of the original's works in it, such as its sign-ins, keys and webhooks.
    """
    installation.found_another()
    confirmation.end_bearers(at := db.now())
    webhooks.disown_all()
    systems.disconnect_all()
    Company.objects.update(restored_to=at)
    _drop_messages()
    audit.write(audit.entry(audit.Action.COPIED, at=at, actor_id=None))


@operation()
def unmute_copy() -> bool:
    """Let a copy send messages, and drop those that were queued while it was muted.

    Return False if this is not a muted copy.
    """
    if was_muted := installation.unmute():
        _drop_messages()
        audit.write(audit.entry(audit.Action.UNMUTED, at=db.now(), actor_id=None))
    return was_muted


def _drop_messages() -> None:
    delivery.drop_all()
    messages = JobKind.CHANGE_ALERT, JobKind.EMAIL_LINK, JobKind.PASSWORD_LINK
    Job.objects.filter(kind__in=messages).delete()


def recover(loss: Loss) -> Outcome:
    with operation():
        installation.begin_anew(Progress.objects.all(), recovered=loss.message_ids)
        at = db.now()
        webhooks.stop_all()
        systems.read_all_afresh()
        redo.redo_losses(loss.changes, at)
        republished = _republish(loss.events, at)
        decisions.remember_imported_exits(loss.events)
        if any(reading.gaps or reading.ends_at for reading in loss.readings.values()):
            pass_any_seen()
        redo.erase_again(loss.events)
        credentials.remember_lost_accounts(loss.events, loss.changes)
        voided = credentials.void_changed(loss.changes, _VOIDS, at)
        confirmation.end_bearers(at)
        headless = confirmation.await_confirmation(loss.moment, at)
        for record, reading in loss.readings.items():
            record.follow_recovery(was_whole=not reading.gaps)
    for consumer in enabled().values():
        # Kafka's offsets may be past events that the backup had published, and not yet applied.
        while sources.take_from_outbox(consumer):
            pass
    for consumer in enabled().values():
        integrity.resync(consumer)
    return Outcome(republished, headless, voided)


def _republish(events: list[Event], at: datetime) -> int:
    """Publish the current state of whatever the lost events were about, and return the count.

    The new events have versions above those that readers hold.
    """
    restorers: dict[type[Event], Callable[[Any], Event | None]] = dict(RESTORERS)
    restorers[DealClosed] = crm.reopened  # Deals are reported while that context is off.
    for context in enabled().values():
        restorers.update(context.restorers)
    latest = {(e.topic, e.aggregate_id): e for e in sorted(events, key=lambda e: e.version)}
    states = (restorers[type(e)](e) for e in latest.values() if type(e) in restorers)
    told = [state for state in states if state]
    enqueue(told, at=at, backfill=True)
    versions.remember(told)
    return len(told)
