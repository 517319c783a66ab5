"""A person accepts an invitation, becomes an agent, or does both at once."""

from datetime import datetime
from uuid import UUID

from django.utils.translation import gettext as _

from memberships import access, audit
from memberships.errors import AlreadyInAgency, NotFound, ValidationFailed
from memberships.events import AgentJoinedAgencyEvent, Fact, record
from memberships.models import Company, Invitation, Membership, User
from memberships.operations.atomic import operation
from memberships.operations.invite import (
    check_open,
    close_invitation,
    lock_invitation,
    withdraw_invitations,
)
from memberships.operations.locks import check_admits, lock_company
from memberships.operations.managers import grant_manager_role
from memberships.operations.standing import Standing
from memberships.operations.transitions import open_membership
from memberships.queries import one
from memberships.vocabulary import InvitationStatus, Role, UserType
from outbox import db


@operation()
def accept_invitation(*, actor: User, invitation_id: UUID) -> Membership | Invitation:
    """Returns the new membership; or the invitation, if it was to be a manager, who gets none."""
    person = Standing.of(access.lock_actor(actor)[actor.id])
    company, invitation, at = _lock_own_invitation(person, invitation_id)
    facts = _use_up(invitation, person.user, at)
    if invitation.role != Role.AGENT:
        check_admits(company, invitation.role)
        if person.manager_role(company.id) != Role.HEAD:
            inviter_id = invitation.created_by_user_id
            facts += grant_manager_role(person, company.id, invitation.role, inviter_id, at)
        record(*facts, *person.save(at), at=at)
        return invitation
    membership = open_membership(person, company, invitation=invitation, at=at)
    record(*facts, AgentJoinedAgencyEvent(membership), *person.save(at), at=at)
    return membership


@operation()
def become_agent(
    *, actor: User, invitation_id: UUID | None = None, company_id: UUID | None = None
) -> tuple[User, Membership | None]:
    """Become an agent: independent, by invitation, or in an agency with open enrolment."""
    person = Standing.of(access.lock_actor(actor)[actor.id])
    company, invitation = None, None
    facts: list[Fact] = []
    if invitation_id:
        company, invitation, at = _lock_own_invitation(person, invitation_id)
        if invitation.role != Role.AGENT:
            message = _("This invitation is to be a manager, not an agent. Accept it instead.")
            raise ValidationFailed.on("invitationId", message)
        if company_id not in (None, company.id):
            raise ValidationFailed.on("companyId", _("The invitation is from another agency."))
        facts += _use_up(invitation, person.user, at)
    elif company_id:
        company = lock_company(company_id, shared=True)
        if not company.open_enrollment:
            raise NotFound
        at = db.now()
        facts += withdraw_invitations(company_id, [person.user.phone], at)
    else:
        at = db.now()

    if person.user.type != UserType.AGENT:
        person.user.type = UserType.AGENT
        person.user.save(update_fields=["type"])  # INV-AM4's trigger does not wait for the commit.
        action = audit.Action.TYPE_CHANGED
        facts.append(
            audit.entry(action, at=at, actor_id=actor.id, subject_id=actor.id, type="Agent")
        )
    membership = None
    if company:
        membership = open_membership(person, company, invitation=invitation, at=at)
        facts.append(AgentJoinedAgencyEvent(membership))
    record(*facts, *person.save(at), at=at)
    return person.user, membership


def _lock_own_invitation(
    person: Standing, invitation_id: UUID
) -> tuple[Company, Invitation, datetime]:
    """To anyone but its phone's owner, an invitation does not exist."""
    own = one(Invitation.objects.filter(id=invitation_id, phone=person.user.phone))
    company = lock_company(own.company_id, shared=True)
    invitation = lock_invitation(invitation_id)
    is_closed = invitation.status != InvitationStatus.PENDING
    if is_closed and (invitation.role, company.id) in person.roles:  # INV-AM1
        raise AlreadyInAgency
    at = db.now()
    check_open(invitation, at)
    return company, invitation, at


def _use_up(invitation: Invitation, user: User, at: datetime) -> list[Fact]:
    if invitation.full_name and not user.full_name:
        user.full_name = invitation.full_name
    return [close_invitation(invitation, InvitationStatus.ACCEPTED, user.id, at)]
