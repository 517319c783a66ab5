"""The timers carry out a termination or a resignation when its moment has come."""

import logging
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models.functions import Now

from memberships import access
from memberships.counters import contained
from memberships.errors import ConcurrencyConflict, Refusal, RestoreUnconfirmed, Unavailable
from memberships.events import ScheduleChangedEvent, record
from memberships.models import Membership, Resignation, ScheduledExit, ScheduledTermination
from memberships.operations.handover import Handover, hand_over, with_live_work
from memberships.operations.shared import successors
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import keep_a_head
from memberships.operations.shared.standing import Standing
from memberships.operations.shared.transitions import end_membership
from memberships.queries import pending_exits
from memberships.vocabulary import ScheduleStatus
from outbox import db

logger = logging.getLogger(__name__)

RETRY_AFTER = timedelta(seconds=15)


def carry_out_due(kind: type[ScheduledExit], limit: int) -> int:
    """Safe to run in several processes: each one is read again under its agent's lock."""
    due = kind.objects.filter(status=ScheduleStatus.PENDING, attempt_at__lte=Now())
    found: list[Any] = list(due.select_related("membership").order_by("attempt_at")[:limit])
    for schedule in found:
        if not contained(partial(_attempt, schedule), what=f"{kind.__name__} {schedule.id}"):
            due.filter(id=schedule.id).update(attempt_at=Now() + RETRY_AFTER)
            agent_id = schedule.membership.agent_user_id
            contained(
                partial(_tell_of_lost_access, agent_id), what=f"The access event of {agent_id}"
            )
    return len(found)


def _attempt(seen: ScheduledExit) -> int:
    with db.worker_transaction():
        _lock_and_carry_out(seen)
    return 1


def _lock_and_carry_out(seen: ScheduledExit) -> None:
    """If both kinds are due, the earlier one is carried out, whichever of them was picked."""
    membership, outage = seen.membership, None
    if not (due := _due(membership)):
        return
    handover = successors.when_due(due)
    try:
        access.require_confirmed(membership.company_id)  # It may have been cancelled since.
        handover = with_live_work(handover, membership.agent_user_id, [membership.company_id])
    except (RestoreUnconfirmed, Unavailable) as error:
        outage = error
    users = access.lock_users(due[0].decided_by_id, membership.agent_user_id, *handover.user_ids)
    now = _due(membership)
    picked = next((each for each in now if each == seen), None)
    if not (picked and picked.attempt_at == seen.attempt_at):
        return
    if now != due or successors.when_due(now) != handover:
        return  # The next round will lock those who are concerned now.
    at = db.now()
    try:
        if outage:
            raise outage
        _carry_out(now, Standing.of(users[membership.agent_user_id]), handover, at)
    except Refusal as refusal:
        _put_off(picked, refusal, at)


def _due(membership: Membership) -> list[ScheduledExit]:
    now = db.now()
    return [each for each in pending_exits(membership) if each.effective_at <= now]


@operation()
def _carry_out(due: list[ScheduledExit], agent: Standing, handover: Handover, at: datetime) -> None:
    first, membership, actor_id = due[0], due[0].membership, due[0].decided_by_id
    if not any(isinstance(each, Resignation) for each in due):
        keep_a_head(agent, membership.company_id)  # Since a notice, another head has had to stay.
    note = first.note if isinstance(first, ScheduledTermination) else ""
    left = end_membership(agent, membership, reason=None, actor_id=actor_id, at=at, note=note)
    handovers = {membership.company_id: handover}
    handed = hand_over(agent.user.id, handovers, actor_id=actor_id, at=at, ending=[membership])
    record(*handed, *left, *agent.save(at), at=at)


def _put_off(schedule: ScheduledExit, refusal: Refusal, at: datetime) -> None:
    logger.warning("%s %s will be retried: %s", type(schedule).__name__, schedule.id, refusal.code)
    schedule.attempt_at = at + RETRY_AFTER
    needs_a_manager = not isinstance(
        refusal, ConcurrencyConflict | RestoreUnconfirmed | Unavailable
    )
    if needs_a_manager and isinstance(schedule, ScheduledTermination) and not schedule.blocked_at:
        schedule.blocked_at = at
        schedule.version += 1
        record(ScheduleChangedEvent(schedule, "Blocked", None), at=at)
    schedule.save()
    _tell_of_lost_access(schedule.membership.agent_user_id)


@operation()
def _tell_of_lost_access(agent_id: UUID) -> int:
    """The exit's own events must wait, so readers learn that the roles there no longer count."""
    agent, at = Standing.of(access.lock_users(agent_id)[agent_id]), db.now()
    record(*agent.save(at), at=at)
    return 1
