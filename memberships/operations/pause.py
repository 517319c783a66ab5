"""A manager stops a person's access to the agency for a while, and gives it back."""

from datetime import datetime
from functools import partial
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from memberships import access, audit
from memberships.access import Actor
from memberships.counters import contained
from memberships.errors import MembershipNotActive, ValidationFailed
from memberships.events import Fact, PauseChangedEvent, record
from memberships.models import Pause
from memberships.operations.invite import close_lapsed_from
from memberships.operations.shared.admission import close_ways_in
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.last_head import keep_a_head
from memberships.operations.shared.standing import Standing, Tie
from memberships.queries import one_or_none
from memberships.vocabulary import PauseStatus
from outbox import db


@operation()
def pause_access(
    *,
    actor: Actor,
    company_id: UUID,
    user_id: UUID,
    until: datetime | None = None,
    note: str | None = None,
    cut_off: bool = False,
) -> Pause:
    """Pause a person's access to the agency until `until`, or indefinitely.

    The CRM is not asked, so it cannot hold a pause up. Pausing again replaces the end. A `note` of
    None keeps the existing note, and changing only the note is audited but sends no event.

    With `cut_off`, their accounts in other systems are to be closed too, and they get no message. A
    cut-off lasts until their access is resumed or they leave.
    """
    person = _lock_as_manager(actor, company_id, user_id)
    keep_a_head(person, company_id)
    at = person.now
    if until and until <= at:
        raise ValidationFailed.on("until", _("A pause cannot end in the past."))
    was_paused = person.may_have(company_id, Tie.PAUSE)
    facts = _expire(user_id, company_id, at) if was_paused else []
    pause = (_open_pause(user_id, company_id) if was_paused else None) or Pause(
        user_id=user_id,
        company_id=company_id,
        status=PauseStatus.PAUSED,
        since=at,
        paused_by_id=actor.id,
        version=0,
    )
    if until and (cut_off or pause.is_cut_off):
        message = _("A cut-off has no end date. Resume their access, or terminate them.")
        raise ValidationFailed.on("until", message)
    old_note, pause.note = pause.note, pause.note if note is None else note
    if pause.version and pause.until == until and pause.is_cut_off >= cut_off:
        if pause.note != old_note:
            pause.save(update_fields=["note"])
            record(
                audit.entry(
                    audit.Action.PAUSE_NOTE,
                    at=at,
                    actor_id=actor.id,
                    subject_id=user_id,
                    company_id=company_id,
                    note=pause.note,
                ),
                at=at,
            )
        return pause
    if not pause.version:
        facts += close_ways_in(person, company_id, at)
    pause.cut_off_at = pause.cut_off_at or (at if cut_off else None)
    pause.until, pause.version = until, pause.version + 1
    pause.save(force_insert=pause._state.adding)
    # Close these now, since the pause can run out without any step, which would revive them.
    revoked = close_lapsed_from(user_id, at)
    record(*facts, PauseChangedEvent(pause, actor.id), *revoked, *person.save(at), at=at)
    return pause


@operation()
def resume_access(*, actor: Actor, company_id: UUID, user_id: UUID) -> None:
    """End a person's pause. Do nothing if they are not paused."""
    person = _lock_as_manager(actor, company_id, user_id)
    at = person.now
    facts = end_pause(user_id, company_id, PauseStatus.RESUMED, actor.id, at)
    record(*facts, *person.save(at), at=at)


def expire_pauses(*, limit: int = 100) -> int:
    """Mark the pauses that have run out as expired, and return how many there were.

    Access came back when each one ran out. This timer only records that, and publishes the events.
    """
    due = run_out().order_by("until")[:limit]
    return sum(contained(partial(_record_expiry, p), what=f"Pause {p.id}") for p in due)


def run_out() -> QuerySet[Pause]:
    return Pause.objects.filter(status=PauseStatus.PAUSED, until__lte=Now())


def end_pause(
    user_id: UUID, company_id: UUID, status: PauseStatus, actor_id: UUID | None, at: datetime
) -> list[PauseChangedEvent]:
    """End a locked user's pause in the agency, if they have one.

    A pause that has already run out is marked as expired, whatever `status` is.
    """
    if (pause := _open_pause(user_id, company_id)) is None:
        return []
    pause.status, pause.ended_at = status, at
    if pause.until and pause.until <= at:
        pause.status, pause.ended_at, actor_id = PauseStatus.EXPIRED, pause.until, None
    pause.version += 1
    pause.save()
    return [PauseChangedEvent(pause, actor_id)]


def _record_expiry(seen: Pause) -> int:
    with db.worker_transaction():
        person = Standing.of(access.lock_users(seen.user_id)[seen.user_id])
        at = person.now
        record(*_expire(seen.user_id, seen.company_id, at), *person.save(at), at=at)
    return 1


def _expire(user_id: UUID, company_id: UUID, at: datetime) -> list[Fact]:
    pause = _open_pause(user_id, company_id)
    if pause and pause.until and pause.until <= at:
        return [*end_pause(user_id, company_id, PauseStatus.EXPIRED, None, at)]
    return []


def _open_pause(user_id: UUID, company_id: UUID) -> Pause | None:
    return one_or_none(
        Pause.objects.filter(user=user_id, company=company_id, status=PauseStatus.PAUSED)
    )


def _lock_as_manager(actor: Actor, company_id: UUID, user_id: UUID) -> Standing:
    rights, users = access.authorise(actor, company_id, access.MANAGE_OFFICE, [user_id])
    if not rights.covers_person(user_id):
        raise MembershipNotActive
    if user_id not in users or company_id not in (person := Standing.of(users[user_id])).companies:
        raise MembershipNotActive
    rights.require_reach(person.manager_role(company_id))
    return person
