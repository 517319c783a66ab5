"""A person accepts an invitation, becomes an agent, or does both at once."""

from collections.abc import Iterable
from datetime import datetime
from uuid import UUID

from django.utils.translation import gettext as _

from memberships import access, audit, limits
from memberships.access import Actor
from memberships.errors import AlreadyInAgency, NotFound, ValidationFailed
from memberships.events import Fact, record
from memberships.models import Company, HandedWork, Invitation, Membership, User
from memberships.operations.cards import follow_profile
from memberships.operations.invite import check_open, close_invitation
from memberships.operations.managers import grant_manager_role
from memberships.operations.reinstate import undo_exit
from memberships.operations.shared.admission import Ground, Way
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.office_list import OfficeList
from memberships.operations.shared.standing import Standing
from memberships.operations.shared.transitions import open_membership
from memberships.queries import addressed_to, one_locked
from memberships.vocabulary import InvitationStatus, Role, UserType, outranks
from outbox import db


@operation()
def accept_invitation(
    *, actor: Actor, invitation_id: UUID, policy_url: str = ""
) -> Membership | Invitation:
    """Accept an invitation that is addressed to the actor, and return the new membership.

    An invitation to be a manager opens no membership, so the invitation itself is returned.
    `policy_url` is the privacy policy that the page linked to, if any, and is stored as a consent.
    """
    person, company, invitation, at = _lock_own_invitation(actor, invitation_id)
    facts = _mark_accepted(invitation, person, policy_url, at)
    if invitation.role != Role.AGENT:
        if outranks(invitation.role, person.manager_role(company.id)):
            offices = OfficeList(company.id).with_ids(invitation.office_ids, "officeIds")
            ground, inviter_id = Ground.of_invitation(invitation), invitation.created_by_user_id
            facts += grant_manager_role(
                person, company, invitation.role, ground, inviter_id, at, offices
            )
        record(*facts, *person.save(at), at=at)
        return invitation
    membership, joined = _admit(person, company, invitation, at)
    record(*facts, *joined, *person.save(at), at=at)
    return membership


@operation()
def become_agent(
    *,
    actor: Actor,
    invitation_id: UUID | None = None,
    company_id: UUID | None = None,
    policy_url: str = "",
) -> tuple[User, Membership | None]:
    """Become an agent: independent, by invitation, or in an agency with open enrolment."""
    company: Company | None
    invitation = None
    facts: list[Fact] = []
    if invitation_id:
        person, company, invitation, at = _lock_own_invitation(actor, invitation_id)
        if invitation.role != Role.AGENT:
            message = _("This invitation is to be a manager, not an agent. Accept it instead.")
            raise ValidationFailed.on("invitationId", message)
        if company_id not in (None, company.id):
            raise ValidationFailed.on("companyId", _("The invitation is from another agency."))
        facts += _mark_accepted(invitation, person, policy_url, at)
    else:
        person = Standing.of(access.lock_actor(actor)[actor.id])
        company = lock_company(company_id, shared=True) if company_id else None
        if company and not company.open_enrollment:
            raise NotFound
        # Only the way in is limited, so that nobody is ever kept from leaving.
        limits.count(limits.ENROLMENTS_PER_USER if company else limits.CHANGES_PER_USER, actor.id)
        at = db.now()

    facts += make_agent(person.user, at)
    membership = None
    if company:
        membership, joined = _admit(person, company, invitation, at)
        facts += joined
    record(*facts, *person.save(at), at=at)
    return person.user, membership


def make_agent(user: User, at: datetime, *, by_id: UUID | None = None) -> list[Fact]:
    """Change a locked user's type to Agent. Save their `Standing` afterwards.

    The audit entry names `by_id` as the actor, or else the user.
    """
    if user.type == UserType.AGENT:
        return []
    user.type = UserType.AGENT
    user.save(update_fields=["type"])  # INV-AM4's trigger does not wait for the commit.
    action = audit.Action.TYPE_CHANGED
    return [audit.entry(action, at=at, actor_id=by_id or user.id, subject_id=user.id, type="Agent")]


def _admit(
    agent: Standing, company: Company, invitation: Invitation | None, at: datetime
) -> tuple[Membership, list[Fact]]:
    ground = Ground.of_invitation(invitation) if invitation else Ground(Way.ENROLMENT)
    membership, facts = open_membership(
        agent, company, ground, invitation=invitation, by_id=agent.user.id, at=at
    )
    if invitation and invitation.reinstates:
        facts += undo_exit(invitation.reinstates, membership, invitation.created_by_user_id, at)
    return membership, facts


def _lock_own_invitation(
    actor: Actor, invitation_id: UUID
) -> tuple[Standing, Company, Invitation, datetime]:
    """Lock the actor's own invitation, and check that it is open. Anyone else's is `NotFound`.

    The actor is locked first. An invitation to be a manager also locks its sender, who must keep
    the right to appoint. A reinstatement also locks the successors who would give work back.
    """
    stored = Invitation.objects.filter(id=invitation_id)
    if not (found := db.rows(Invitation, "id = %s", [invitation_id])):
        raise NotFound
    [seen] = found
    others: Iterable[UUID | None] = [] if seen.role == Role.AGENT else [seen.created_by_user_id]
    if seen.reinstates_id:
        handed = HandedWork.objects.filter(membership=seen.reinstates_id, leaver=actor.id)
        others = handed.values_list("successor", flat=True).distinct()
    user = access.lock_actor(actor, *others)[actor.id]
    company = lock_company(seen.company_id, shared=True)
    invitation = one_locked(stored.filter(addressed_to(user)))
    person = Standing.of(user)
    is_closed = invitation.status != InvitationStatus.PENDING
    if is_closed and (invitation.role, company.id) in person.roles:  # INV-AM1
        raise AlreadyInAgency
    check_open(invitation, person.now)
    return person, company, invitation, person.now


def _mark_accepted(
    invitation: Invitation, person: Standing, policy_url: str, at: datetime
) -> list[Fact]:
    user = person.user
    person.untie(invitation.id)
    invitation.has_lent_name = bool(invitation.full_name and not user.full_name)
    facts = [close_invitation(invitation, InvitationStatus.ACCEPTED, user.id, at)]
    if invitation.has_lent_name:
        user.full_name = invitation.full_name
        facts += follow_profile(user, at)
    if policy_url:
        user.consents.create(company_id=invitation.company_id, policy_url=policy_url, at=at)
    return facts
