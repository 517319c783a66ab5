"""An agent leaves one agency, or all of them."""

from typing import Any
from uuid import UUID

from memberships import access, audit
from memberships.access import Actor
from memberships.errors import ConcurrencyConflict, MembershipNotActive
from memberships.events import Fact, record
from memberships.models import Membership, User
from memberships.operations.atomic import operation
from memberships.operations.handover import (
    NO_HANDOVER,
    Handover,
    ask_ahead,
    hand_over,
    unless_paused,
)
from memberships.operations.locks import keep_a_head
from memberships.operations.standing import Standing
from memberships.operations.transitions import drop_manager, end_membership, find_active
from memberships.vocabulary import LeaveReason, MembershipStatus, UserType
from outbox import db


@operation()
def leave_agency(
    *,
    actor: Actor,
    company_id: UUID | None = None,
    handover: Handover = NO_HANDOVER,
    etags: list[str] | None = None,
) -> Membership:
    membership = find_active(actor.id, company_id or _selected_agency(actor, etags), etags=etags)
    handover = ask_ahead(handover, actor.id, [membership.company_id])
    agent = Standing.of(access.lock_actor(actor, *handover.user_ids)[actor.id])
    keep_a_head(agent, membership.company_id)
    at = db.now()
    working_in = unless_paused(agent, [membership.company_id], at, handover)
    left = end_membership(
        agent, membership, reason=LeaveReason.SELF_LEAVE, actor_id=actor.id, at=at
    )
    handed = hand_over(
        actor.id, working_in, handover, actor_id=actor.id, at=at, ending=[membership]
    )
    record(*handed, *left, *agent.save(at), at=at)
    return membership


@operation()
def become_investor(*, actor: Actor, handover: Handover = NO_HANDOVER) -> User:
    """Leave every agency, as an agent and as a manager, or none if one of them cannot be left."""
    memberships = _active_memberships(actor)
    handover = ask_ahead(handover, actor.id, (each.company_id for each in memberships))
    person = Standing.of(access.lock_actor(actor, *handover.user_ids)[actor.id])
    if person.agencies != {membership.company_id for membership in memberships}:
        raise ConcurrencyConflict
    companies = sorted(person.companies)
    keep_a_head(person, *companies)
    at = db.now()
    working_in = unless_paused(person, companies, at, handover)
    facts: list[Fact] = []
    for membership in memberships:
        facts += end_membership(
            person, membership, reason=LeaveReason.SELF_LEAVE, actor_id=actor.id, at=at
        )
    own: dict[str, Any] = {"at": at, "actor_id": actor.id, "subject_id": actor.id}
    for role, company_id in sorted(person.roles):
        facts += drop_manager(person, company_id, actor.id, at)
        facts.append(audit.entry(audit.Action.REMOVED, **own, company_id=company_id, role=role))
    handed = hand_over(actor.id, working_in, handover, actor_id=actor.id, at=at, ending=memberships)
    if person.user.type != UserType.INVESTOR:
        person.user.type = UserType.INVESTOR
        facts.append(audit.entry(audit.Action.TYPE_CHANGED, **own, type=UserType.INVESTOR))
    record(*handed, *facts, *person.save(at), at=at)
    return person.user


def _selected_agency(actor: Actor, etags: list[str] | None) -> UUID:
    """Never the only agency that is left: a repeated request must not leave a second one."""
    if selected := User.objects.values_list("company", flat=True).get(id=actor.id):
        return selected
    if choices := [membership.company_id for membership in _active_memberships(actor)]:
        raise access.choose_agency(choices)
    raise MembershipNotActive if etags is None else ConcurrencyConflict


def _active_memberships(actor: Actor) -> list[Membership]:
    active = Membership.objects.filter(agent_user=actor.id, status=MembershipStatus.ACTIVE)
    return list(active.order_by("company"))
