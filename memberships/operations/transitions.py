"""The only two things that happen to a membership: it opens, and it ends."""

from datetime import datetime, timedelta
from uuid import UUID, uuid4

from django.utils.translation import gettext as _

from memberships.errors import (
    AlreadyInAgency,
    ConcurrencyConflict,
    InvitationNotPending,
    MembershipNotActive,
    PermissionDenied,
    TypeMismatch,
)
from memberships.events import AgentLeftAgencyEvent, Fact, TerminationChangedEvent
from memberships.models import Company, Invitation, Membership, ScheduledTermination
from memberships.operations.locks import check_admits
from memberships.operations.standing import Standing
from memberships.vocabulary import LeaveReason, MembershipStatus, ScheduleStatus, UserType
from outbox import db

TICK = timedelta(microseconds=1)


def open_membership(
    agent: Standing, company: Company, *, invitation: Invitation | None, at: datetime
) -> Membership:
    if agent.user.type != UserType.AGENT:  # INV-AM4
        raise TypeMismatch(_("Only an agent can join an agency. Become an agent first."))
    check_admits(company)
    if company.id in agent.agencies:  # INV-AM1
        raise AlreadyInAgency
    joined_at = at
    for left_at, reason in db.query(
        "SELECT left_at, leave_reason FROM agent_memberships"
        " WHERE (agent_user_id, company_id) = (%s, %s) ORDER BY left_at DESC LIMIT 1",
        [agent.user.id, company.id],
    ):
        joined_at = max(at, left_at)
        if reason == LeaveReason.EXCLUDED and not (invitation and invitation.created_at > left_at):
            refusal = InvitationNotPending if invitation else PermissionDenied
            raise refusal(_("After a termination, only a new invitation lets you join again."))
    row = {
        "id": uuid4(),
        "agent_user_id": agent.user.id,
        "company_id": company.id,
        "status": MembershipStatus.ACTIVE.value,
        "joined_at": joined_at,
        "invitation_id": invitation.id if invitation else None,
        "created_at": at,
        "created_by_user_id": agent.user.id,
        "updated_at": at,
        "version": 1,
    }
    db.insert(Membership, [row])
    agent.enter(company.id)
    membership = Membership(**row)
    membership.agent_user, membership.company = agent.user, company
    return membership


def find_active(user_id: UUID, company_id: UUID, *, etags: list[str] | None = None) -> Membership:
    """Read before the lock: `end_membership` then fails if someone else got there first.

    `etags` are those of the membership that the caller was looking at.
    """
    found = db.fetch(
        Membership,
        "WHERE (agent_user_id, company_id) = (%s, %s) AND status = 'Active'",
        [user_id, company_id],
    )
    if etags is not None and not (found and found[0].etag in etags):
        raise ConcurrencyConflict
    if not found:
        raise MembershipNotActive
    return found[0]


def check_unchanged(seen: Membership) -> None:
    """The version check, for a step that relies on a membership without writing it."""
    if not Membership.objects.filter(id=seen.id, version=seen.version).exists():
        raise ConcurrencyConflict


def pending_termination(membership: Membership) -> ScheduledTermination | None:
    """The agent's lock guards it, as it does the membership."""
    for termination in db.fetch(
        ScheduledTermination,
        "WHERE membership_id = %s AND status = 'Pending'",
        [membership.id],
    ):
        termination.membership = membership
        return termination
    return None


def close_termination(termination: ScheduledTermination, why: str, actor_id: UUID | None) -> Fact:
    termination.status = ScheduleStatus.DONE if why == "Done" else ScheduleStatus.CANCELLED
    termination.version += 1
    termination.save(update_fields=["status", "version"])
    return TerminationChangedEvent(termination, why, actor_id)


def end_membership(
    agent: Standing,
    seen: Membership,
    *,
    reason: LeaveReason,
    actor_id: UUID,
    at: datetime,
    note: str = "",
) -> list[Fact]:
    """Make `seen` Left, if it is still the version that was read before the lock."""
    facts: list[Fact] = []
    left_at = at
    if termination := pending_termination(seen):
        is_due = termination.effective_at <= at
        if is_due and reason == LeaveReason.SELF_LEAVE:
            raise MembershipNotActive(_("The agency has already terminated this membership."))
        if is_due:  # Access stopped at that moment, so the membership did too.
            left_at, actor_id = termination.effective_at, termination.scheduled_by_id
            note = note or termination.note
        facts.append(close_termination(termination, "Done" if is_due else "Superseded", actor_id))
    left_at = max(left_at, seen.joined_at + TICK)  # INV-AM3
    if not db.query(
        "UPDATE agent_memberships SET status = 'Left', left_at = %s, leave_reason = %s,"
        " updated_at = %s, updated_by_user_id = %s, version = version + 1"
        " WHERE id = %s AND version = %s RETURNING id",
        [left_at, reason.value, at, actor_id, seen.id, seen.version],
    ):
        raise ConcurrencyConflict
    seen.status, seen.left_at, seen.leave_reason = MembershipStatus.LEFT, left_at, reason
    seen.updated_at, seen.updated_by_user_id, seen.version = at, actor_id, seen.version + 1
    seen.agent_user = agent.user
    [seen.company] = db.fetch(Company, "WHERE id = %s", [seen.company_id])
    agent.exit(seen.company_id)
    return [AgentLeftAgencyEvent(seen, note), *facts]
