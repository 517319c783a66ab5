"""What a scheduled termination and a resignation share: how each is opened, moved and closed."""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from memberships import jobs, queries
from memberships.errors import ValidationFailed
from memberships.events import Fact, ScheduleChangedEvent
from memberships.models import Membership, Resignation, ScheduledExit, ScheduledTermination
from memberships.operations import items
from memberships.operations.handover import Handover
from memberships.vocabulary import JobKind, ScheduleStatus

CLOCK_TOLERANCE = timedelta(minutes=5)


def is_later(effective_at: datetime | None, now: datetime, *, if_past: str) -> bool:
    """Return whether `effective_at` is in the future. Refuse a past moment with `if_past`.

    A moment within the last `CLOCK_TOLERANCE` means now, since the caller's clock may be slow.
    """
    if effective_at and effective_at < now - CLOCK_TOLERANCE:
        raise ValidationFailed.on("effectiveAt", if_past)
    return effective_at is not None and effective_at > now


def open_schedule(
    kind: type[ScheduledExit],
    membership: Membership,
    effective_at: datetime,
    handover: Handover,
    *,
    actor_id: UUID | None,
    at: datetime,
    **own: Any,
) -> Fact:
    """Schedule an exit, mark the agent's things as due, and queue the job that carries it out.

    The agent must be locked, and have no exit of this `kind` pending. `own` holds the fields that
    only this kind has.
    """
    schedule = kind.objects.create(
        membership=membership,
        status=ScheduleStatus.PENDING,
        effective_at=effective_at,
        handover=handover.as_stored(),
        created_at=at,
        **{"version": 1, **own},
    )
    items.mark_due(membership, at)
    queue_exit(schedule)
    return ScheduleChangedEvent(schedule, "Scheduled", actor_id)


def obstacle_to_moving(schedule: ScheduledExit, now: datetime) -> str | None:
    is_due = schedule.effective_at <= now
    return _("Its moment has come, so its date can no longer be changed.") if is_due else None


def move_schedule(
    schedule: ScheduledExit, effective_at: datetime, actor_id: UUID | None
) -> list[Fact]:
    """Move a scheduled exit to `effective_at`, and announce it as scheduled again.

    Its successors and terms stay. The agent must be locked.
    """
    if effective_at == schedule.effective_at:
        return []
    schedule.effective_at = effective_at
    schedule.version += 1
    if isinstance(schedule, ScheduledTermination):
        schedule.blocked_at = None
    schedule.save()
    queue_exit(schedule)
    return [ScheduleChangedEvent(schedule, "Scheduled", actor_id)]


def queue_exit(schedule: ScheduledExit) -> None:
    company_id = schedule.membership.company_id
    jobs.queue(JobKind.DUE_EXIT, schedule.id, company_id=company_id, at=schedule.effective_at)


def cancel_schedule(schedule: ScheduledExit, actor_id: UUID | None) -> Fact:
    """Cancel a scheduled exit, so that the membership continues.

    If a manager named its successors, they pass to the agent's pending resignation, unless that
    already has a manager's choice.
    """
    fact = close_schedule(schedule, "Cancelled", actor_id)
    if not (others := queries.pending_exits(schedule.membership)):
        items.mark_not_due(schedule.membership)
    is_named = schedule.has_managers_successors and Handover.from_stored(schedule.handover).user_ids
    for notice in others if is_named else ():
        if isinstance(notice, Resignation) and not notice.has_managers_successors:
            notice.handover, notice.named_by_id = schedule.handover, schedule.decided_by_id
            notice.save()
    return fact


def close_schedule(schedule: ScheduledExit, why: str, actor_id: UUID | None) -> Fact:
    schedule.status = ScheduleStatus.DONE if why == "Done" else ScheduleStatus.CANCELLED
    schedule.version += 1
    schedule.save()
    jobs.of(JobKind.DUE_EXIT, schedule.id).delete()
    return ScheduleChangedEvent(schedule, why, actor_id)
