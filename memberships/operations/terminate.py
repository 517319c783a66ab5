"""A manager ends an agent's membership, now or at a set moment."""

from dataclasses import replace
from datetime import datetime
from uuid import UUID

from django.utils.translation import gettext as _

from memberships import access, audit
from memberships.access import Actor
from memberships.errors import (
    ConcurrencyConflict,
    MembershipNotActive,
    NotFound,
    PermissionDenied,
    TerminationAlreadyScheduled,
    ValidationFailed,
)
from memberships.events import record
from memberships.models import Membership, Resignation, ScheduledTermination
from memberships.operations.handover import (
    NO_HANDOVER,
    Handover,
    check_successors,
    hand_over,
    plan_handover,
    with_live_work,
)
from memberships.operations.invite import close_lapsed_from
from memberships.operations.shared.admission import close_ways_in
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.last_head import keep_a_head
from memberships.operations.shared.schedules import (
    cancel_schedule,
    is_later,
    move_schedule,
    obstacle_to_moving,
    open_schedule,
    queue_exit,
)
from memberships.operations.shared.standing import Standing, Tie
from memberships.operations.shared.transitions import (
    check_unchanged,
    end_membership,
    find_active,
)
from memberships.queries import pending_exits, pending_termination
from memberships.vocabulary import LeaveReason


@operation()
def terminate_membership(
    *,
    actor: Actor,
    company_id: UUID,
    agent_user_id: UUID,
    effective_at: datetime | None = None,
    handover: Handover = NO_HANDOVER,
    note: str = "",
    by_agreement: bool = False,
    left_because: str = "",
    do_not_rehire: bool = False,
    etags: list[str] | None = None,
) -> Membership:
    """Terminate an agent's membership now, or schedule that for a future `effective_at`.

    Return the membership: Left, or still Active if its end was scheduled. Refuse unless `handover`
    has a successor for all the agent's live work. With `by_agreement`, the card says so, and the
    agent is told in neutral words.
    """
    seen = _find_as_manager(actor, company_id, agent_user_id, etags)
    handover = with_live_work(handover, agent_user_id, [company_id])
    membership, agent = _lock_as_manager(actor, seen, handover)
    keep_a_head(agent, company_id)
    at = agent.now
    if not is_scheduled_for(effective_at, at):
        left = end_membership(
            agent,
            membership,
            reason=LeaveReason.EXCLUDED,
            actor_id=actor.id,
            at=at,
            note=note,
            by_agreement=by_agreement,
            left_because=left_because,
            do_not_rehire=do_not_rehire,
            successor_ids=handover.common_ids if actor.id != agent_user_id else (),
        )
        handed = hand_over(
            agent_user_id, {company_id: handover}, actor_id=actor.id, at=at, ending=[membership]
        )
        record(*handed, *left, *agent.save(at), at=at)
        return membership

    if agent.may_have(company_id, Tie.SCHEDULED_EXIT) and pending_termination(membership):
        raise TerminationAlreadyScheduled
    plan_handover(agent_user_id, [company_id], handover, at=at)
    assert effective_at
    scheduled = open_schedule(
        ScheduledTermination,
        membership,
        effective_at,
        handover,
        scheduled_by_id=actor.id,
        actor_id=actor.id,
        at=at,
        note=note,
        by_agreement=by_agreement,
        left_because=left_because,
        do_not_rehire=do_not_rehire,
    )
    record(scheduled, *close_ways_in(agent, company_id, at), at=at)
    return membership


def is_scheduled_for(effective_at: datetime | None, now: datetime) -> bool:
    return is_later(effective_at, now, if_past=_("A termination cannot be dated in the past."))


@operation()
def cancel_termination(
    *,
    actor: Actor,
    company_id: UUID,
    agent_user_id: UUID,
    etags: list[str] | None = None,
    termination_id: UUID | None = None,
) -> None:
    """Cancel an agent's scheduled termination.

    If `termination_id` is given, refuse unless that is still the pending one.
    """
    termination, agent = _lock_pending(actor, company_id, agent_user_id, etags, termination_id)
    at = agent.now
    lapsed = close_lapsed_from(agent_user_id, at)
    record(*lapsed, cancel_schedule(termination, actor.id), *agent.save(at), at=at)


@operation()
def move_termination(
    *,
    actor: Actor,
    company_id: UUID,
    agent_user_id: UUID,
    effective_at: datetime,
    etags: list[str] | None = None,
    termination_id: UUID | None = None,
) -> ScheduledTermination:
    """Move a scheduled termination to `effective_at`. Its successors, terms and note stay."""
    termination, agent = _lock_pending(actor, company_id, agent_user_id, etags, termination_id)
    if reason := obstacle_to_moving(termination, agent.now):
        raise ValidationFailed(reason)
    if effective_at <= agent.now:
        message = _("Choose a moment that is yet to come, or terminate them now.")
        raise ValidationFailed.on("effectiveAt", message)
    record(*move_schedule(termination, effective_at, actor.id), at=agent.now)
    return termination


def _lock_pending(
    actor: Actor, company_id: UUID, agent_id: UUID, etags: list[str] | None, seen_id: UUID | None
) -> tuple[ScheduledTermination, Standing]:
    membership, agent = _lock_as_manager(
        actor, _find_as_manager(actor, company_id, agent_id, etags), NO_HANDOVER
    )
    if (termination := pending_termination(membership)) is None:
        raise NotFound(_("No termination is scheduled for this agent."))
    if seen_id not in (None, termination.id):
        raise ConcurrencyConflict
    if not may_cancel(actor, termination):
        raise PermissionDenied(_("Only another head can cancel or move your termination."))
    return termination, agent


def may_cancel(actor: Actor, termination: ScheduledTermination) -> bool:
    """Return whether the actor may cancel or move it: not their own, unless they scheduled it."""
    return (
        actor.id != termination.membership.agent_user_id or actor.id == termination.scheduled_by_id
    )


@operation()
def name_successors(
    *,
    actor: Actor,
    company_id: UUID,
    agent_user_id: UUID,
    handover: Handover,
    etags: list[str] | None = None,
) -> Membership:
    """Replace the successors of an agent's pending resignation and scheduled termination.

    A termination that is held up is tried again at once.
    """
    seen = _find_as_manager(actor, company_id, agent_user_id, etags)
    if pending_termination(seen):
        handover = with_live_work(handover, agent_user_id, [company_id])
    membership, agent = _lock_as_manager(actor, seen, handover)
    if not (pending := pending_exits(membership)):
        raise NotFound(_("This agent has not given notice, and no termination is scheduled."))
    at = agent.now
    for schedule in pending:
        if isinstance(schedule, Resignation):
            check_successors(agent_user_id, company_id, handover, at)
            schedule.named_by_id = actor.id
        else:
            plan_handover(agent_user_id, [company_id], handover, at=at)
        # Keep the share id, so that the work of agents terminated together is still shared equally.
        share_id = Handover.from_stored(schedule.handover).share_id
        schedule.handover = replace(handover, share_id=share_id).as_stored()
        schedule.save()
        queue_exit(schedule)
    record(
        audit.entry(
            audit.Action.SUCCESSORS_NAMED,
            at=at,
            actor_id=actor.id,
            subject_id=agent_user_id,
            company_id=company_id,
        ),
        at=at,
    )
    return membership


def _find_as_manager(
    actor: Actor, company_id: UUID, agent_id: UUID, etags: list[str] | None
) -> Membership:
    if not access.require(actor, company_id, access.MANAGE_OFFICE).covers_person(agent_id):
        # Answer as if there were no such agent.
        raise MembershipNotActive if etags is None else ConcurrencyConflict
    return find_active(agent_id, company_id, etags=etags)


def _lock_as_manager(
    actor: Actor, membership: Membership, handover: Handover
) -> tuple[Membership, Standing]:
    """Authorise the actor, and lock the agent and the successors.

    Refuse if the membership has changed since `_find_as_manager` read it.
    """
    agent_id, company_id = membership.agent_user_id, membership.company_id
    people = [agent_id, *handover.user_ids]
    rights, users = access.authorise(actor, company_id, access.MANAGE_OFFICE, people)
    if not rights.covers_person(agent_id):
        raise MembershipNotActive
    agent = Standing.of(users[agent_id])
    check_unchanged(agent, membership)
    rights.require_reach(agent.manager_role(company_id))
    return membership, agent
