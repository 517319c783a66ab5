"""An operator closes an agency. Nobody works there any more, and its history stays."""

from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from django.db.models import QuerySet

from memberships import access, audit, jobs
from memberships.access import Actor
from memberships.contracts import CredentialChanged, NoticeRaised
from memberships.errors import CompanyNotSuspended
from memberships.events import Fact, company_changed, record
from memberships.models import (
    AgencyKey,
    AuditEntry,
    Company,
    Invitation,
    Job,
    JoinRequest,
    RoleAssignment,
    User,
)
from memberships.operations.invite import revoke_all
from memberships.operations.join_links import delete_link
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.card_life import end_all_unclaimed
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.request_ends import close_requests
from memberships.operations.shared.standing import Standing
from memberships.operations.shared.transitions import drop_manager, end_membership
from memberships.ports import closing
from memberships.queries import pending_exits
from memberships.vocabulary import CompanyStatus, Credential, DecisionKind, JobKind, LeaveReason
from outbox import db

PEOPLE_AT_ONCE = 50


@operation()
def close_company(*, actor: Actor, company_id: UUID) -> Company:
    """Close a suspended agency: end every membership by agreement, and close live work as lost.

    Access ends at once. In a large agency a job then records the exits, all dated at the closing.
    Closing an agency that is already closed does nothing.
    """
    access.require_operator(actor)
    access.require_person(actor)
    keys = _keys(company_id).values_list("actor", flat=True)
    users = access.authorise_operator(actor, *keys, *_next_people(company_id))
    company = lock_company(company_id)
    if company.status != CompanyStatus.SUSPENDED:
        raise CompanyNotSuspended
    if not company.closed_at:
        close(company, users, actor.id, db.now())
    return company


def close(
    company: Company,
    users: dict[UUID, User],
    actor_id: UUID | None,
    at: datetime,
    *,
    backfill: bool = False,
) -> None:
    """Close a locked agency, recording the exits of the locked `users`. A job records the rest."""
    closing.announce(company.id, actor_id, at)
    entry = partial(audit.entry, at=at, actor_id=actor_id, company_id=company.id)
    company.closed_at = company.updated_at = at
    facts: list[Fact] = [entry(audit.Action.COMPANY_CLOSED), company_changed(company)]
    company.save()
    facts += revoke_all(Invitation.objects.filter(company=company), actor_id, at)
    facts += close_requests(JoinRequest.objects.filter(company=company), at)
    facts += [f for link in company.join_links.all() for f in delete_link(link, actor_id, at)]
    facts += [entry(audit.Action.KEY_REVOKED, name=key.name) for key in _keys(company.id)]
    facts += [CredentialChanged.of(Credential.AGENCY_KEY, key.pk) for key in _keys(company.id)]
    _keys(company.id).update(revoked_at=at)
    end_all_unclaimed(company, at)
    record(*facts, *_end_roles(company, users, actor_id), at=at, backfill=backfill)
    if remaining := people_of(company.id).count():
        jobs.queue(JobKind.CLOSING, company.id, company_id=company.id, total=remaining)


def people_of(company_id: UUID) -> QuerySet[RoleAssignment, UUID]:
    holders = RoleAssignment.objects.filter(company=company_id)
    return holders.order_by("user").values_list("user", flat=True).distinct()


def _next_people(company_id: UUID) -> list[UUID]:
    return list(people_of(company_id)[:PEOPLE_AT_ONCE])


@operation()
@db.worker_transaction()
def _end_some_more(job: Job) -> bool:
    company_id = UUID(job.target)
    closings = AuditEntry.objects.filter(company=company_id, action=audit.Action.COMPANY_CLOSED)
    actor_id = closings.latest("id").actor_id
    users = access.lock_users(*_next_people(company_id))
    if not (at := (company := lock_company(company_id, shared=True)).closed_at):
        return False
    closing.announce(company_id, actor_id, at)  # They may have taken on work just as it closed.
    record(*_end_roles(company, users, actor_id), at=at)
    remaining = people_of(company_id).count()
    jobs.report(job, job.total - remaining)
    return remaining > 0


FINISH = jobs.Task(_end_some_more, timedelta(seconds=15), timedelta(minutes=1))


def _end_roles(company: Company, users: dict[UUID, User], actor_id: UUID | None) -> list[Fact]:
    at = company.closed_at
    assert at
    theirs = company.memberships.filter(agent_user__in=users, left_at=None)
    lasting, facts = {each.agent_user_id: each for each in theirs}, list[Fact]()
    for user_id, person in Standing.of_each(users.values()).items():
        if role := person.manager_role(company.id):
            removed = audit.entry(
                audit.Action.REMOVED,
                at=at,
                actor_id=actor_id,
                subject_id=user_id,
                company_id=company.id,
                role=role,
            )
            facts += [removed, *NoticeRaised.to([user_id], "AgencyClosed", company.id)]
        if user_id in lasting:
            pending = pending_exits(lasting[user_id])  # An overdue exit keeps its own terms.
            facts += end_membership(
                person,
                lasting[user_id],
                reason=LeaveReason.EXCLUDED,
                by_agreement=not any(each.effective_at <= at for each in pending),
                actor_id=actor_id,
                at=at,
            )
        elif role:
            facts += drop_manager(person, company.id, DecisionKind.REMOVED, actor_id, at)
        else:
            continue
        facts += person.save(at)
    return facts


def _keys(company_id: UUID) -> QuerySet[AgencyKey]:
    return AgencyKey.objects.filter(company=company_id, revoked_at=None)
