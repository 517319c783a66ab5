"""A manager ends an agent's membership, now or at a set moment."""

import logging
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

import msgspec
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from memberships import access
from memberships.access import Actor
from memberships.errors import (
    ConcurrencyConflict,
    MembershipNotActive,
    NotFound,
    PermissionDenied,
    Refusal,
    TerminationAlreadyScheduled,
    Unavailable,
    ValidationFailed,
)
from memberships.errors.counts import contained
from memberships.events import TerminationChangedEvent, record
from memberships.models import Membership, ScheduledTermination
from memberships.operations.atomic import operation
from memberships.operations.handover import (
    NO_HANDOVER,
    Handover,
    ask_ahead,
    hand_over,
    plan_handover,
)
from memberships.operations.invite import close_lapsed_from
from memberships.operations.locks import keep_a_head
from memberships.operations.standing import Standing
from memberships.operations.transitions import (
    check_unchanged,
    close_termination,
    end_membership,
    find_active,
)
from memberships.queries import pending_termination
from memberships.vocabulary import LeaveReason, ScheduleStatus
from outbox import db

logger = logging.getLogger(__name__)

CLOCK_TOLERANCE = timedelta(minutes=5)
RETRY_AFTER = timedelta(seconds=15)


@operation()
def terminate_membership(
    *,
    actor: Actor,
    company_id: UUID,
    agent_user_id: UUID,
    effective_at: datetime | None = None,
    handover: Handover = NO_HANDOVER,
    note: str = "",
    etags: list[str] | None = None,
) -> Membership:
    """Returns the membership: Left, or still Active if its end was scheduled."""
    seen = _find_as_manager(actor, company_id, agent_user_id, etags)
    handover = ask_ahead(handover, agent_user_id, [company_id])
    membership, agent = _lock_as_manager(actor, seen, handover)
    keep_a_head(agent, company_id)
    at = db.now()
    if effective_at and effective_at < at - CLOCK_TOLERANCE:
        raise ValidationFailed.on("effectiveAt", _("A termination cannot be dated in the past."))
    if effective_at is None or effective_at <= at:
        _exclude(agent, membership, handover, actor_id=actor.id, at=at, note=note)
        return membership

    if pending_termination(membership):
        raise TerminationAlreadyScheduled
    plan_handover(agent_user_id, [company_id], handover, at=at)
    termination = ScheduledTermination.objects.create(
        membership=membership,
        status=ScheduleStatus.PENDING,
        effective_at=effective_at,
        attempt_at=effective_at,
        handover=handover.as_stored(),
        note=note,
        scheduled_by_id=actor.id,
        created_at=at,
        version=1,
    )
    record(TerminationChangedEvent(termination, "Scheduled", actor.id), at=at)
    return membership


@operation()
def cancel_termination(
    *,
    actor: Actor,
    company_id: UUID,
    agent_user_id: UUID,
    etags: list[str] | None = None,
    termination_id: UUID | None = None,
) -> None:
    """`termination_id` is the one that the caller was looking at."""
    membership, agent = _lock_as_manager(
        actor, _find_as_manager(actor, company_id, agent_user_id, etags), NO_HANDOVER
    )
    if (termination := pending_termination(membership)) is None:
        raise NotFound(_("No termination is scheduled for this agent."))
    if termination_id not in (None, termination.id):
        raise ConcurrencyConflict
    if actor.id == agent_user_id != termination.scheduled_by_id:
        raise PermissionDenied(_("Only another head can cancel your termination."))
    at = db.now()
    lapsed = close_lapsed_from(agent_user_id, at)
    record(*lapsed, close_termination(termination, "Cancelled", actor.id), *agent.save(at), at=at)


def run_due_terminations(*, limit: int = 100) -> int:
    """Safe to run in several processes: each termination is read again under its agent's lock."""
    due = ScheduledTermination.objects.filter(status=ScheduleStatus.PENDING, attempt_at__lte=Now())
    found = list(due.select_related("membership").order_by("attempt_at")[:limit])
    for termination in found:
        if not contained(partial(_attempt, termination), what=f"Termination {termination.id}"):
            due.filter(id=termination.id).update(attempt_at=Now() + RETRY_AFTER)
            agent_id = termination.membership.agent_user_id
            contained(
                partial(_tell_of_lost_access, agent_id), what=f"The access event of {agent_id}"
            )
    return len(found)


def _attempt(seen: ScheduledTermination) -> int:
    with db.worker_transaction():
        _carry_out(seen)
    return 1


def _carry_out(seen: ScheduledTermination) -> None:
    membership, handover = seen.membership, msgspec.convert(seen.handover, Handover)
    outage = None
    try:
        handover = ask_ahead(handover, membership.agent_user_id, [membership.company_id])
    except Unavailable as error:
        outage = error
    users = access.lock_users(seen.scheduled_by_id, membership.agent_user_id, *handover.user_ids)
    termination = pending_termination(membership)
    if termination is None or (termination.id, termination.attempt_at) != (
        seen.id,
        seen.attempt_at,
    ):
        return
    agent, at = Standing.of(users[membership.agent_user_id]), db.now()
    try:
        if outage:
            raise outage
        with operation():
            keep_a_head(agent, membership.company_id)
            _exclude(
                agent,
                membership,
                handover,
                actor_id=seen.scheduled_by_id,
                at=at,
                note=seen.note,
                by_timer=True,
            )
    except Refusal as refusal:
        logger.warning("Termination %s will be retried: %s", termination.id, refusal.code)
        termination.attempt_at = at + RETRY_AFTER
        needs_a_manager = not isinstance(refusal, ConcurrencyConflict | Unavailable)
        if needs_a_manager and termination.blocked_at is None:
            termination.blocked_at = at
            termination.version += 1
            record(TerminationChangedEvent(termination, "Blocked", None), at=at)
        termination.save()
        _tell_of_lost_access(membership.agent_user_id)


@operation()
def _tell_of_lost_access(agent_id: UUID) -> int:
    """The exit's own events must wait, so readers learn that the roles there no longer count."""
    agent, at = Standing.of(access.lock_users(agent_id)[agent_id]), db.now()
    record(*agent.save(at), at=at)
    return 1


def _find_as_manager(
    actor: Actor, company_id: UUID, agent_id: UUID, etags: list[str] | None
) -> Membership:
    if not access.require(actor, company_id, access.MANAGE_OFFICE).covers_person(agent_id):
        raise MembershipNotActive if etags is None else ConcurrencyConflict  # As for nobody.
    return find_active(agent_id, company_id, etags=etags)


def _lock_as_manager(
    actor: Actor, membership: Membership, handover: Handover
) -> tuple[Membership, Standing]:
    """It refuses if the membership has changed since `_find_as_manager` read it."""
    agent_id, company_id = membership.agent_user_id, membership.company_id
    people = [agent_id, *handover.user_ids]
    rights, users = access.authorise(actor, company_id, access.MANAGE_OFFICE, people)
    if not rights.covers_person(agent_id):
        raise MembershipNotActive
    check_unchanged(membership)
    agent = Standing.of(users[agent_id])
    rights.require_reach(agent.manager_role(company_id))
    return membership, agent


def _exclude(
    agent: Standing,
    membership: Membership,
    handover: Handover,
    *,
    actor_id: UUID | None,
    at: datetime,
    note: str = "",
    by_timer: bool = False,
) -> None:
    left = end_membership(
        agent, membership, reason=LeaveReason.EXCLUDED, actor_id=actor_id, at=at, note=note
    )
    # A successor who has gone since the scheduling matters only if there is work to give them.
    handed = hand_over(
        agent.user.id,
        [membership.company_id],
        handover,
        actor_id=actor_id,
        at=at,
        check_unused=not by_timer,
        ending=[membership],
    )
    record(*handed, *left, *agent.save(at), at=at)
