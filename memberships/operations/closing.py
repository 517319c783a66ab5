"""An operator closes an agency. Nobody works there any more, and its history stays."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from memberships import access, audit
from memberships.access import Actor
from memberships.contracts import CredentialChanged, NoticeRaised
from memberships.errors import CompanyNotSuspended, ConcurrencyConflict
from memberships.events import Fact, company_changed, record
from memberships.models import AgencyKey, Company, Invitation, JoinRequest, RoleAssignment, User
from memberships.operations.invite import revoke_all
from memberships.operations.join_links import delete_link
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.request_ends import close_requests
from memberships.operations.shared.standing import Standing
from memberships.operations.shared.transitions import drop_manager, end_membership
from memberships.ports import closing
from memberships.vocabulary import CompanyStatus, Credential, DecisionKind, LeaveReason
from outbox import db


@operation()
def close_company(*, actor: Actor, company_id: UUID) -> Company:
    """It must be suspended. Every membership ends by agreement, and live work is closed as lost.

    For one that is already closed it does nothing.
    """
    access.require_operator(actor)
    access.require_person(actor)
    users = access.authorise_operator(actor, *(people := people_of(company_id)))
    company = lock_company(company_id)
    if company.status != CompanyStatus.SUSPENDED:
        raise CompanyNotSuspended
    if not people_of(company_id) <= people:
        raise ConcurrencyConflict
    if not company.closed_at:
        at = db.now()
        facts, managers = close(company, users, actor.id, at)
        record(*facts, *NoticeRaised.to(managers, "AgencyClosed", company_id), at=at)
    return company


def people_of(company_id: UUID) -> set[UUID]:
    """Whom to lock: all who hold a role there, and the accounts of its keys."""
    holders = RoleAssignment.objects.filter(company=company_id).values_list("user", flat=True)
    return {*holders, *_keys(company_id).values_list("actor", flat=True)}


def close(
    company: Company, users: dict[UUID, User], actor_id: UUID | None, at: datetime
) -> tuple[list[Fact], list[UUID]]:
    """Returns what to tell, and who its managers were. It and its people must be locked."""
    closing.announce(company.id, actor_id, at)
    by: dict[str, Any] = {"at": at, "actor_id": actor_id, "company_id": company.id}
    company.closed_at = company.updated_at = at
    facts: list[Fact] = [audit.entry(audit.Action.COMPANY_CLOSED, **by), company_changed(company)]
    company.save()
    facts += revoke_all(Invitation.objects.filter(company=company), actor_id, at)
    facts += close_requests(JoinRequest.objects.filter(company=company), at)
    facts += [f for link in company.join_links.all() for f in delete_link(link, actor_id, at)]
    facts += [audit.entry(audit.Action.KEY_REVOKED, **by, name=k.name) for k in _keys(company.id)]
    facts += [CredentialChanged.of(Credential.AGENCY_KEY, key.pk) for key in _keys(company.id)]
    _keys(company.id).update(revoked_at=at)

    lasting = {each.agent_user_id: each for each in company.memberships.filter(left_at=None)}
    managers = []
    for user_id, person in Standing.of_each(users.values()).items():
        if role := person.manager_role(company.id):
            managers.append(user_id)
            facts.append(audit.entry(audit.Action.REMOVED, **by, subject_id=user_id, role=role))
        if user_id in lasting:
            how: dict[str, Any] = {"reason": LeaveReason.EXCLUDED, "by_agreement": True}
            facts += end_membership(person, lasting[user_id], **how, actor_id=actor_id, at=at)
        elif role:
            facts += drop_manager(person, company.id, DecisionKind.REMOVED, actor_id, at)
        else:
            continue
        facts += person.save(at)
    return facts, managers


def _keys(company_id: UUID) -> QuerySet[AgencyKey]:
    return AgencyKey.objects.filter(company=company_id, revoked_at=None)
