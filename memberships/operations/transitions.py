"""The only two things that happen to a membership: it opens, and it ends."""

from datetime import datetime, timedelta
from uuid import UUID, uuid4

import msgspec
from django.db.models import Q
from django.utils.translation import gettext as _

from memberships import access
from memberships.errors import (
    AlreadyInAgency,
    ConcurrencyConflict,
    InvitationNotPending,
    MembershipNotActive,
    PermissionDenied,
    TypeMismatch,
)
from memberships.events import (
    AgentJoinedAgencyEvent,
    AgentLeftAgencyEvent,
    Fact,
)
from memberships.models import (
    CardFields,
    Company,
    FormerManager,
    Invitation,
    Membership,
    Office,
    Resignation,
    ScheduledExit,
)
from memberships.operations import items, postings
from memberships.operations.cards import close_card, new_card, remember_manager
from memberships.operations.locks import check_admits
from memberships.operations.moves import promised_membership_id
from memberships.operations.pause import end_pause
from memberships.operations.schedules import close_schedule
from memberships.operations.standing import Standing
from memberships.queries import one_or_none, pending_exits
from memberships.vocabulary import (
    LeaveReason,
    MembershipStatus,
    PauseStatus,
    UserType,
)

TICK = timedelta(microseconds=1)
_CHANGED_BY_EXIT = ["status", "leave_reason", "left_at", "updated_at", "updated_by_user", "version"]


def open_membership(
    agent: Standing,
    company: Company,
    *,
    invitation: Invitation | None,
    by_id: UUID,
    at: datetime,
    card: CardFields | None = None,
    office: Office | None = None,
) -> tuple[Membership, list[Fact]]:
    """An invitation brings its own card and office."""
    if agent.user.type != UserType.AGENT:  # INV-AM4
        raise TypeMismatch(_("Only an agent can join an agency. Become an agent first."))
    check_admits(company)
    if company.id in agent.agencies:  # INV-AM1
        raise AlreadyInAgency
    earlier = Membership.objects.filter(agent_user=agent.user, company=company)
    last = earlier.order_by("-left_at").first()
    if by_id == agent.user.id:  # Anyone else has just decided that they may come back.
        check_readmitted(agent, company, invitation, last)
    agent.enter(company.id)
    reinstated_id = invitation and invitation.reinstates_id
    membership = Membership.objects.create(
        id=(reinstated_id and promised_membership_id(reinstated_id)) or uuid4(),
        agent_user=agent.user,
        company=company,
        status=MembershipStatus.ACTIVE,
        joined_at=max(at, last.left_at) if last and last.left_at else at,
        invitation=invitation,
        created_at=at,
        created_by_user_id=by_id,
        updated_at=at,
        version=1,
    )
    if invitation:
        card, office = msgspec.convert(invitation.card, CardFields), invitation.office
    opened = new_card(membership, card or {}, office=office, last=last.card if last else None)
    opened.save(force_insert=True)
    items.issue_usual([membership])
    if last:
        postings.follow_latest([agent.user.id])
    return membership, [AgentJoinedAgencyEvent(membership), *postings.open_first([opened])]


def check_readmitted(
    person: Standing,
    company: Company,
    invitation: Invitation | None,
    last: Membership | None = None,
) -> None:
    """Someone who was terminated, or is paused or went while paused, needs a later invitation."""
    refusal = InvitationNotPending if invitation else PermissionDenied

    def is_invited_since(moment: datetime | None) -> bool:
        return bool(invitation and moment and invitation.created_at > moment)

    if last and last.leave_reason == LeaveReason.EXCLUDED and not is_invited_since(last.left_at):
        raise refusal(_("After a termination, only a new invitation lets you join again."))
    if company.id in person.companies and invitation:
        return
    barring = access.lasting() | Q(status=PauseStatus.ENDED_BY_EXIT)
    pauses = person.user.pauses.filter(barring, company=company).order_by("-since")
    for ended_at in pauses.values_list("ended_at", flat=True)[:1]:
        is_spent = ended_at and last and last.joined_at > ended_at
        if not is_spent and not is_invited_since(ended_at):
            raise refusal(_("After a pause, only a new invitation lets you join again."))


def find_active(user_id: UUID, company_id: UUID, *, etags: list[str] | None = None) -> Membership:
    """Read before the lock: `end_membership` then fails if someone else got there first.

    `etags` are those of the membership that the caller was looking at.
    """
    there = Membership.objects.filter(
        agent_user=user_id, company=company_id, status=MembershipStatus.ACTIVE
    )
    found = one_or_none(there)
    if etags is not None and not (found and found.etag in etags):
        raise ConcurrencyConflict
    if found is None:
        raise MembershipNotActive
    return found


def check_unchanged(seen: Membership) -> None:
    """With its agent locked, make sure that a membership is still as `find_active` read it."""
    if not Membership.objects.filter(id=seen.id, version=seen.version).exists():
        raise ConcurrencyConflict


def end_membership(
    agent: Standing,
    seen: Membership,
    *,
    reason: LeaveReason | None,
    actor_id: UUID | None,
    at: datetime,
    note: str = "",
    by_agreement: bool = False,
) -> list[Fact]:
    """Make `seen` Left, if it is still the version that was read before the lock.

    If a scheduled exit's moment has come, access stopped then, so the membership ends as that one
    says. Only then may `reason` be None.
    """
    check_unchanged(seen)
    pending = pending_exits(seen)
    left_at, decided_by_id = at, actor_id
    if due := next((each for each in pending if each.effective_at <= at), None):
        if reason == LeaveReason.SELF_LEAVE:
            raise already_over(due)
        reason, left_at, decided_by_id = due.reason, due.effective_at, due.decided_by_id
        by_agreement = not isinstance(due, Resignation) and (by_agreement or due.by_agreement)
    facts = [close_schedule(s, "Done" if s is due else "Superseded", actor_id) for s in pending]
    seen.status, seen.leave_reason = MembershipStatus.LEFT, reason
    seen.left_at = max(left_at, seen.joined_at + TICK)  # INV-AM3
    seen.updated_at, seen.updated_by_user_id = at, decided_by_id
    seen.version += 1
    seen.save(update_fields=_CHANGED_BY_EXIT)
    close_card(seen, by_agreement=by_agreement)
    items.call_in(seen, at)
    facts += postings.end(seen)
    agent.exit(seen.company_id)
    facts += end_pause(agent.user.id, seen.company_id, PauseStatus.ENDED_BY_EXIT, actor_id, at)
    return [AgentLeftAgencyEvent(seen, note, actor_id, by_agreement), *facts]


def already_over(due: ScheduledExit) -> MembershipNotActive:
    """For an agent who acts after a scheduled exit's moment, and before the timer."""
    if isinstance(due, Resignation):
        return MembershipNotActive(_("Your notice has already taken effect."))
    return MembershipNotActive(_("The agency has already terminated this membership."))


def drop_manager(
    person: Standing, company_id: UUID, actor_id: UUID | None, at: datetime
) -> list[Fact]:
    """The exit of a manager who has no membership there."""
    person.exit(company_id)
    remember_manager(person.user, company_id, at)
    return end_pause(person.user.id, company_id, PauseStatus.ENDED_BY_EXIT, actor_id, at)


def has_left(person: Standing, company_id: UUID) -> bool:
    """Whether a membership there has ended and none has followed, or they went as a manager."""
    if company_id in person.agencies:
        return False
    as_manager = FormerManager.objects.filter(user=person.user, company=company_id)
    is_former_manager = company_id not in person.companies and as_manager.exists()
    return is_former_manager or person.user.memberships.filter(company=company_id).exists()
