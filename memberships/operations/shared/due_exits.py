"""The job that carries out a termination or a resignation when its moment has come."""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q

from memberships import access, jobs
from memberships.errors import ConcurrencyConflict, Refusal, RestoreUnconfirmed, Unavailable
from memberships.events import ScheduleChangedEvent, record
from memberships.models import Job, Membership, Resignation, ScheduledExit, ScheduledTermination
from memberships.operations.handover import Handover, hand_over, with_live_work
from memberships.operations.shared import successors
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.last_head import keep_a_head
from memberships.operations.shared.standing import Standing
from memberships.operations.shared.transitions import end_membership
from memberships.queries import pending_exits
from memberships.vocabulary import ScheduleStatus
from outbox import db

RETRY_AFTER = timedelta(seconds=15)


def _run(job: Job) -> bool:
    """Carry out the job's scheduled exit, if it is still pending.

    If it fails with anything but a transient database error, consumers are still told that the
    agent's access has ended.
    """
    is_open = Q(membership__company__closed_at=None)  # A closed agency's exits have their own job.
    pending = Q(is_open, id=job.target, status=ScheduleStatus.PENDING)
    kinds: list[Any] = [ScheduledTermination, Resignation]
    found = (kind.objects.filter(pending).select_related("membership").first() for kind in kinds)
    if (seen := next(filter(None, found), None)) is None:
        return False
    try:
        with db.worker_transaction():
            refusal = _lock_and_carry_out(seen)
        if refusal:
            raise refusal
    except Exception as error:
        if not db.is_transient(error):
            _tell_of_lost_access(seen.membership.agent_user_id)
        raise
    return True  # The next run finds it done, or tries again if the successors have changed.


CARRY_OUT = jobs.Task(_run, RETRY_AFTER, RETRY_AFTER)


def _lock_and_carry_out(seen: ScheduledExit) -> Refusal | None:
    """Lock the people concerned and carry out the exit. Return the refusal, if there is one.

    If a termination and a resignation are both due, the earlier one is carried out, whichever of
    them the job is for.
    """
    membership, outage = seen.membership, None
    if seen not in (due := _due(membership)):
        return None
    handover = successors.when_due(due)
    try:
        access.require_confirmed(membership.company_id)  # A restore may have undone a cancellation.
        handover = with_live_work(handover, membership.agent_user_id, [membership.company_id])
    except (RestoreUnconfirmed, Unavailable) as error:
        outage = error
    users = access.lock_users(due[0].decided_by_id, membership.agent_user_id, *handover.user_ids)
    now = _due(membership)
    if outage or now != due or successors.when_due(now) != handover:
        return outage
    at = db.now()
    try:
        _carry_out(now, Standing.of(users[membership.agent_user_id]), handover, at)
    except Refusal as refusal:
        _hold_up(seen, refusal, at)
        return refusal
    return None


def _due(membership: Membership) -> list[ScheduledExit]:
    now = db.now()
    return [each for each in pending_exits(membership) if each.effective_at <= now]


@operation()
def _carry_out(due: list[ScheduledExit], agent: Standing, handover: Handover, at: datetime) -> None:
    first, membership, actor_id = due[0], due[0].membership, due[0].decided_by_id
    # A resignation needs no check: another head has had to stay ever since the notice was given.
    if not any(isinstance(each, Resignation) for each in due):
        keep_a_head(agent, membership.company_id)
    note = first.note if isinstance(first, ScheduledTermination) else ""
    left = end_membership(agent, membership, reason=None, actor_id=actor_id, at=at, note=note)
    handovers = {membership.company_id: handover}
    handed = hand_over(agent.user.id, handovers, actor_id=actor_id, at=at, ending=[membership])
    record(*handed, *left, *agent.save(at), at=at)


def _hold_up(schedule: ScheduledExit, refusal: Refusal, at: datetime) -> None:
    """Mark a termination as held up and tell the managers once, unless the refusal is transient."""
    schedule.refresh_from_db()
    if isinstance(refusal, ConcurrencyConflict | Unavailable):
        return
    if isinstance(schedule, ScheduledTermination) and not schedule.blocked_at:
        schedule.blocked_at, schedule.version = at, schedule.version + 1
        schedule.save()
        record(ScheduleChangedEvent(schedule, "Blocked", None), at=at)


@operation()
def _tell_of_lost_access(agent_id: UUID) -> None:
    """Tell consumers that the agent's roles are withheld, while the exit's own events must wait."""
    agent, at = Standing.of(access.lock_users(agent_id)[agent_id]), db.now()
    record(*agent.save(at), at=at)
