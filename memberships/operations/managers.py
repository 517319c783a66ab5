"""A head appoints and removes the agency's managers."""

from datetime import datetime
from uuid import UUID

from django.utils.translation import gettext as _

from memberships import access, audit
from memberships.access import Actor
from memberships.errors import NotFound, ValidationFailed
from memberships.events import Fact, record
from memberships.models import RoleAssignment, User
from memberships.operations.atomic import operation
from memberships.operations.handover import NO_HANDOVER, Handover, ask_ahead, hand_over
from memberships.operations.invite import close_lapsed_from, withdraw_invitations
from memberships.operations.locks import keep_a_head
from memberships.operations.standing import Standing
from memberships.operations.transitions import close_termination, drop_manager, find_active
from memberships.queries import pending_termination
from memberships.vocabulary import Role
from outbox import db


@operation()
def appoint_manager(*, actor: Actor, company_id: UUID, user_id: UUID, role: str) -> User:
    """A head may appoint only the agency's own people; the platform operator, anyone."""
    person = _lock_as_head(actor, company_id, user_id)
    access.require_person(actor)
    if not (actor.is_superuser or company_id in person.companies):
        raise NotFound
    if not person.user.is_active:
        raise ValidationFailed.on("userId", _("This account is blocked."))
    if role != Role.HEAD:
        keep_a_head(person, company_id)
    at = db.now()
    record(*grant_manager_role(person, company_id, role, actor.id, at), *person.save(at), at=at)
    return person.user


@operation()
def remove_manager(
    *, actor: Actor, company_id: UUID, user_id: UUID, handover: Handover = NO_HANDOVER
) -> None:
    """An agent stays on as an agent. Anyone else is leaving, so the Executor guard applies."""
    rights = access.require(actor, company_id, access.MANAGE_MANAGERS)
    roles = set(
        rights.limit(RoleAssignment.objects.filter(user=user_id)).values_list("role", flat=True)
    )
    if roles and Role.AGENT not in roles:
        handover = ask_ahead(handover, user_id, [company_id])
    person = _lock_as_head(actor, company_id, user_id, *handover.user_ids)
    if (role := person.manager_role(company_id)) is None:
        raise NotFound
    keep_a_head(person, company_id)
    at = db.now()
    facts: list[Fact] = []
    if company_id not in person.agencies:
        facts += hand_over(user_id, [company_id], handover, actor_id=actor.id, at=at)
        facts += drop_manager(person, company_id, actor.id, at)
    facts += withdraw_invitations(company_id, [person.user.phone], at)
    person.set_manager_role(company_id, None)
    entry = _entry(audit.Action.REMOVED, person, company_id, role, actor.id, at)
    record(*facts, entry, *person.save(at), at=at)


def grant_manager_role(
    person: Standing, company_id: UUID, role: str, actor_id: UUID | None, at: datetime
) -> list[Fact]:
    held = person.manager_role(company_id)
    if held == role:
        return []
    person.set_manager_role(company_id, role)
    facts = [_entry(audit.Action.APPOINTED, person, company_id, role, actor_id, at)]
    if role == Role.HEAD:
        facts += close_lapsed_from(person.user.id, at)
    is_promotion = held != Role.HEAD
    if is_promotion and company_id in person.agencies:
        termination = pending_termination(find_active(person.user.id, company_id))
        if termination:
            facts.append(close_termination(termination, "Cancelled", actor_id))
    return facts


def _lock_as_head(actor: Actor, company_id: UUID, user_id: UUID, *others: UUID) -> Standing:
    _rights, users = access.authorise(actor, company_id, access.MANAGE_MANAGERS, [user_id, *others])
    if user_id not in users:
        raise NotFound
    return Standing.of(users[user_id])


def _entry(
    action: audit.Action,
    person: Standing,
    company_id: UUID,
    role: str,
    actor_id: UUID | None,
    at: datetime,
) -> Fact:
    return audit.entry(
        action,
        at=at,
        actor_id=actor_id,
        subject_id=person.user.id,
        company_id=company_id,
        role=role,
    )
