"""Who takes the work when the leaver does not name them at the exit itself."""

from dataclasses import replace
from uuid import UUID

from django.utils.translation import gettext as _

from memberships import queries
from memberships.errors import ValidationFailed
from memberships.models import Membership, Resignation, ScheduledExit
from memberships.operations.handover import Handover, match_work
from memberships.ports import Process, Seat
from outbox import db


def as_scheduled(schedule: ScheduledExit) -> Handover:
    """Return the handover that a scheduled exit would use.

    A termination has only the successors who were named. A resignation has the fallback too.
    """
    handover, membership = Handover.from_stored(schedule.handover), schedule.membership
    if not isinstance(schedule, Resignation):
        return handover
    return chosen_by_managers(membership) or _with_fallback(handover, membership)


def when_due(due: list[ScheduledExit]) -> Handover:
    """Return the handover of the earliest of the exits that are due.

    If a later resignation is due too, the fallback is added, so that a termination that was held up
    for want of a successor can go ahead.
    """
    handover = as_scheduled(due[0])
    has_resigned = any(isinstance(each, Resignation) for each in due[1:])
    return _with_fallback(handover, due[0].membership) if has_resigned else handover


def for_own_exit(membership: Membership, asked: Handover, *, is_scheduled: bool = True) -> Handover:
    """Return the handover for an agent who leaves now: the managers' choice, or else `asked`.

    Refuse if the agent names anyone when the choice is the managers'. Call it before taking the
    locks, to learn whom to lock, and again under them.
    """
    if (chosen := chosen_by_managers(membership, is_scheduled=is_scheduled)) is None:
        return asked
    if asked.user_ids:
        raise managers_choose(asked)
    return replace(chosen, live=asked.live)


def chosen_by_managers(membership: Membership, *, is_scheduled: bool = True) -> Handover | None:
    """Return the managers' choice of successors with the fallback, or None if the agent chooses.

    Pass `is_scheduled=False` if no exit is scheduled, to save the queries that look for one.
    """
    named = named_by_managers(queries.pending_exits(membership) if is_scheduled else [])
    if not (named or membership.company.managers_choose_successors):
        return None
    return _with_fallback(named or Handover(is_stored=True), membership)


def named_by_managers(pending: list[ScheduledExit]) -> Handover | None:
    named = (Handover.from_stored(e.handover) for e in pending if e.has_managers_successors)
    return next((each for each in named if each.user_ids), None)


def managers_choose(asked: Handover) -> ValidationFailed:
    field = "successorAgentUserIds" if asked.shared_among else "successorAgentUserId"
    message = _("The agency's managers choose who takes your work. Name nobody.")
    return ValidationFailed.on(field if asked.common_ids else "handover", message)


def forecast(
    schedule: ScheduledExit, handover: Handover, processes: list[Process]
) -> dict[Process, Seat | None]:
    """Return who would take each process at the scheduled moment, as far as is known now."""
    period, at = schedule.membership, max(schedule.effective_at, db.now())
    given = replace(handover, live={period.company_id: processes})
    return match_work(period.agent_user_id, period.company_id, given, at) if processes else {}


def _with_fallback(handover: Handover, membership: Membership) -> Handover:
    pair: tuple[UUID, UUID] = membership.company_id, membership.agent_user_id
    return replace(handover, fallback_id=queries.standing_successors([pair]).get(pair))
