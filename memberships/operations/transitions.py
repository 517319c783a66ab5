"""The only two things that happen to a membership: it opens, and it ends."""

from datetime import datetime, timedelta
from uuid import UUID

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
from memberships.queries import pending_termination
from memberships.vocabulary import LeaveReason, MembershipStatus, ScheduleStatus, UserType

TICK = timedelta(microseconds=1)


def open_membership(
    agent: Standing, company: Company, *, invitation: Invitation | None, at: datetime
) -> Membership:
    if agent.user.type != UserType.AGENT:  # INV-AM4
        raise TypeMismatch(_("Only an agent can join an agency. Become an agent first."))
    check_admits(company)
    if company.id in agent.agencies:  # INV-AM1
        raise AlreadyInAgency
    earlier = Membership.objects.filter(agent_user=agent.user, company=company)
    joined_at = at
    if (last := earlier.order_by("left_at").last()) and last.left_at:
        joined_at = max(at, last.left_at)
        is_invited_anew = invitation and invitation.created_at > last.left_at
        if last.leave_reason == LeaveReason.EXCLUDED and not is_invited_anew:
            refusal = InvitationNotPending if invitation else PermissionDenied
            raise refusal(_("After a termination, only a new invitation lets you join again."))
    agent.enter(company.id)
    return Membership.objects.create(
        agent_user=agent.user,
        company=company,
        status=MembershipStatus.ACTIVE,
        joined_at=joined_at,
        invitation=invitation,
        created_at=at,
        created_by_user=agent.user,
        updated_at=at,
        version=1,
    )


def find_active(user_id: UUID, company_id: UUID, *, etags: list[str] | None = None) -> Membership:
    """Read before the lock: `end_membership` then fails if someone else got there first.

    `etags` are those of the membership that the caller was looking at.
    """
    found = Membership.objects.filter(
        agent_user=user_id, company=company_id, status=MembershipStatus.ACTIVE
    ).first()
    if etags is not None and not (found and found.etag in etags):
        raise ConcurrencyConflict
    if found is None:
        raise MembershipNotActive
    return found


def check_unchanged(seen: Membership) -> None:
    """With its agent locked, make sure that a membership is still as `find_active` read it."""
    if not Membership.objects.filter(id=seen.id, version=seen.version).exists():
        raise ConcurrencyConflict


def close_termination(termination: ScheduledTermination, why: str, actor_id: UUID | None) -> Fact:
    termination.status = ScheduleStatus.DONE if why == "Done" else ScheduleStatus.CANCELLED
    termination.version += 1
    termination.save()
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
    check_unchanged(seen)
    facts: list[Fact] = []
    left_at, decided_by_id = at, actor_id
    if termination := pending_termination(seen):
        is_due = termination.effective_at <= at
        if is_due and reason == LeaveReason.SELF_LEAVE:
            raise MembershipNotActive(_("The agency has already terminated this membership."))
        if is_due:  # Access stopped at that moment, so the membership did too.
            left_at, decided_by_id = termination.effective_at, termination.scheduled_by_id
        facts.append(close_termination(termination, "Done" if is_due else "Superseded", actor_id))
    seen.status, seen.leave_reason = MembershipStatus.LEFT, reason
    seen.left_at = max(left_at, seen.joined_at + TICK)  # INV-AM3
    seen.updated_at, seen.updated_by_user_id = at, decided_by_id
    seen.version += 1
    seen.save()
    agent.exit(seen.company_id)
    return [AgentLeftAgencyEvent(seen, note, actor_id), *facts]
