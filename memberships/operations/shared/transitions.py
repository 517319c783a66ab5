"""The only two things that happen to a membership: it opens, and it ends."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID, uuid4

import msgspec
from django.db.models import F, Q
from django.utils.translation import gettext as _

from memberships.contracts import MembershipChanged
from memberships.errors import (
    AlreadyInAgency,
    CompanyClosed,
    ConcurrencyConflict,
    MembershipNotActive,
    TypeMismatch,
    ValidationFailed,
)
from memberships.events import (
    AgentJoinedAgencyEvent,
    AgentLeftAgencyEvent,
    Fact,
)
from memberships.lib.periods import overlap
from memberships.models import (
    Card,
    CardFields,
    Company,
    Invitation,
    Membership,
    Office,
    Resignation,
    ScheduledExit,
    ScheduledTermination,
)
from memberships.models.card import UNCLAIMED
from memberships.operations import items
from memberships.operations.handover import Handover
from memberships.operations.pause import end_pause
from memberships.operations.shared import admission, card_life, postings
from memberships.operations.shared.admission import Ground
from memberships.operations.shared.schedules import close_schedule
from memberships.operations.shared.standing import Standing, Tie
from memberships.operations.shared.work_transfers import promised_membership_id
from memberships.queries import one_or_none, pending_exits, with_nothing_ahead
from memberships.vocabulary import (
    CLOCK_SKEW,
    DecisionKind,
    ExitGround,
    LeaveReason,
    MembershipStatus,
    PauseStatus,
    Role,
    UserType,
)
from outbox import versions, waits

TICK = timedelta(microseconds=1)


def open_membership(
    agent: Standing,
    company: Company,
    ground: Ground,
    *,
    invitation: Invitation | None = None,
    by_id: UUID,
    at: datetime,
    card: CardFields | None = None,
    office: Office | None = None,
    since: datetime | None = None,
    takes: Card | None = None,
) -> tuple[Membership, list[Fact]]:
    """Open a membership for a locked agent, with its card. Return it and the facts to record.

    An invitation supplies its own card values and office. `since` backdates the start. `takes` is a
    locked, open card that is known to be the agent's, and is used in place of a new one.
    """
    if agent.user.type != UserType.AGENT:  # INV-AM4
        raise TypeMismatch(_("Only an agent can join an agency. Become an agent first."))
    if company.id in agent.agencies:  # INV-AM1
        raise AlreadyInAgency
    closed = admission.let_in(agent, company, Role.AGENT, ground, at)
    last = None
    if agent.may_have(company.id, Tie.PAST_PERIOD):
        earlier = Membership.objects.filter(agent_user=agent.user, company=company)
        last = earlier.select_related("card").order_by("-left_at").first()
    if since and since > at + CLOCK_SKEW:
        raise ValidationFailed.on("since", _("It cannot be in the future."))
    since = since and min(since, at)
    if since and last and overlap((last.joined_at, last.left_at), (since, None)):
        message = _("This period overlaps a membership that is already recorded.")
        raise ValidationFailed.on("since", message)
    takes = takes or _own_card(agent, company, invitation, at)
    agent.enter(company.id)
    reinstated_id = invitation and invitation.reinstates_id
    id_ = (reinstated_id and promised_membership_id(reinstated_id)) or uuid4()
    membership = Membership.objects.create(
        id=id_,
        agent_user=agent.user,
        company=company,
        status=MembershipStatus.ACTIVE,
        joined_at=since or (max(at, last.left_at) if last and last.left_at else at),
        invitation=invitation,
        created_at=at,
        created_by_user_id=by_id,
        updated_at=at,
        version=1 + (versions.seen(MembershipChanged, [id_])[id_] if reinstated_id else 0),
    )
    if not agent.may_have(company.id, Tie.PAUSE):
        with_nothing_ahead(membership)
    facts = [*closed, AgentJoinedAgencyEvent(membership)]
    if takes:
        takes.taken_at = takes.taken_at if reinstated_id else at
        facts += card_life.take(takes, membership, at)
        if last and not reinstated_id:
            card_life.check_rejoin(takes, may_refuse=by_id != agent.user.id)
            takes.save(update_fields=["started_on", "listed_from"])
            facts += items.carry_over([takes], at)
        return membership, facts
    if invitation:
        card, office = msgspec.convert(invitation.card, CardFields), invitation.office
    opened = card_life.new_card(
        membership, card or {}, office=office, last=last.card if last else None
    )
    if opened.started_on:
        card_life.check_rejoin(opened, may_refuse=by_id != agent.user.id)
    opened.save(force_insert=True)
    items.issue_usual([opened])
    if agent.may_have(company.id, Tie.PAST_PERIOD, Tie.DECISION):
        facts += items.carry_over([opened], at)
    if last:
        postings.follow_latest([agent.user.id])
    return membership, [*facts, *postings.open_first([opened])]


def _own_card(
    agent: Standing, company: Company, invitation: Invitation | None, at: datetime
) -> Card | None:
    """Lock and return the existing card that the new membership should take, if there is one.

    That is the reinstated membership's card, or else the invitation's, or else the one that the
    person has as a manager.
    """
    if invitation and invitation.reinstates_id:
        [card] = waits.lock_row(Card.objects.filter(membership=invitation.reinstates_id))
        card_life.withdraw_exit(card, at)
        return card
    found: list[Card] = []
    if invitation and invitation.for_card_id:
        found = waits.lock_row(Card.objects.filter(UNCLAIMED, id=invitation.for_card_id))
    if not found and company.id in agent.companies:
        found = card_life.bound_cards(agent.user.id, company.id)
    return next(iter(found), None)


def find_active(
    user_id: UUID, company_id: UUID | F, *, etags: list[str] | None = None, **annotations: Any
) -> Membership:
    """Return the user's Active membership in the agency, or refuse.

    Call it before taking the lock, so that `end_membership` fails if another request got there
    first. If `etags` are given, the membership's ETag must be one of them.
    """
    there = Membership.objects.filter(
        Q(company=company_id), agent_user=user_id, status=MembershipStatus.ACTIVE
    )
    found = one_or_none(there.select_related("company").annotate(**annotations))
    if etags is not None and not (found and found.etag in etags):
        raise ConcurrencyConflict
    if found is None:
        raise MembershipNotActive
    check_not_closed(found)
    return found


def check_not_closed(membership: Membership) -> None:
    """Refuse if the agency is closed, since the closing's own job ends its memberships."""
    if membership.company.closed_at:
        raise CompanyClosed


def check_unchanged(agent: Standing, seen: Membership) -> None:
    """Refuse if the membership has ended since `find_active` read it. Nothing else changes one."""
    if not agent.may_still_have(seen.id):
        raise ConcurrencyConflict


def scheduled_exits_of(agent: Standing, membership: Membership) -> list[ScheduledExit]:
    may_have = agent.may_have(membership.company_id, Tie.SCHEDULED_EXIT)
    return pending_exits(membership) if may_have else []


def end_membership(
    agent: Standing,
    seen: Membership,
    *,
    reason: LeaveReason | None,
    actor_id: UUID | None,
    at: datetime,
    note: str = "",
    by_agreement: bool = False,
    left_because: str = "",
    do_not_rehire: bool = False,
    successor_ids: Sequence[UUID] = (),
) -> list[Fact]:
    """End the membership `seen`, or refuse if it has changed since it was read before the lock.

    If a scheduled exit's moment has come, access stopped then, so the membership ends with that
    exit's time and reason. Only then may `reason` be None. The `left_because` and `do_not_rehire`
    of any scheduled exit go on the card, even if this exit comes first.
    """
    pending = scheduled_exits_of(agent, seen)
    left_at, decided_by_id = at, actor_id
    if due := next((each for each in pending if each.effective_at <= at), None):
        if reason == LeaveReason.SELF_LEAVE:
            raise already_over(due)
        reason, left_at, decided_by_id = due.reason, due.effective_at, due.decided_by_id
        by_agreement = not isinstance(due, Resignation) and (by_agreement or due.by_agreement)
    facts = [close_schedule(s, "Done" if s is due else "Superseded", actor_id) for s in pending]
    _save_if_unchanged(
        seen,
        status=MembershipStatus.LEFT,
        leave_reason=reason,
        left_at=max(left_at, seen.joined_at + TICK),  # INV-AM3
        updated_at=at,
        updated_by_user_id=decided_by_id,
        version=seen.version + 1,
    )
    with_nothing_ahead(seen)
    why = CardFields(
        left_because=left_because or next(filter(None, (s.left_because for s in pending)), ""),
        do_not_rehire=do_not_rehire
        or any(isinstance(s, ScheduledTermination) and s.do_not_rehire for s in pending),
    )
    named = successor_ids or next(filter(None, map(_named_by_a_manager, pending)), ())
    facts += card_life.close_card(seen, by_agreement=by_agreement, why=why, successor_ids=named)
    if agent.may_have(seen.company_id, Tie.THING):
        items.mark_due(seen.card, at)
    if agent.may_have(seen.company_id, Tie.POSTING):
        facts += postings.end(seen.card, seen.left_at or at)
    kind = admission.kind_of_exit(reason)
    if kind == DecisionKind.LEFT and any(isinstance(s, ScheduledTermination) for s in pending):
        kind = DecisionKind.LEFT_FIRST
    facts += _give_up_roles(
        agent, seen.company_id, kind, actor_id, at, seen.id if by_agreement else None
    )
    return [AgentLeftAgencyEvent(seen, note, actor_id, by_agreement), *facts]


def _named_by_a_manager(schedule: ScheduledExit) -> Sequence[UUID]:
    return Handover.from_stored(schedule.handover).common_ids * schedule.has_managers_successors


def _save_if_unchanged(seen: Membership, **changes: object) -> None:
    if not Membership.objects.filter(id=seen.id, version=seen.version).update(**changes):
        raise ConcurrencyConflict
    for name, value in changes.items():
        setattr(seen, name, value)


def already_over(due: ScheduledExit) -> MembershipNotActive:
    """Return the refusal for an agent whose scheduled exit is due but not yet carried out."""
    if isinstance(due, Resignation):
        return MembershipNotActive(_("Your notice has already taken effect."))
    return MembershipNotActive(_("The agency has already terminated this membership."))


def drop_manager(
    person: Standing,
    company_id: UUID,
    kind: DecisionKind,
    actor_id: UUID | None,
    at: datetime,
    successor_ids: Sequence[UUID] = (),
) -> list[Fact]:
    """Carry out the exit of a manager who has no membership in the agency."""
    card_life.remember_manager(person.user, company_id, at)
    return _give_up_roles(person, company_id, kind, actor_id, at, successor_ids=successor_ids)


def _give_up_roles(
    person: Standing,
    company_id: UUID,
    kind: DecisionKind,
    actor_id: UUID | None,
    at: datetime,
    agreed_exit_id: UUID | None = None,
    successor_ids: Sequence[UUID] = (),
) -> list[Fact]:
    """Remove the person's roles in the agency, end their pause, and record the decision.

    Every exit does this. Leaving during a pause counts as the agency's decision against the person,
    even if they chose to go.
    """
    role = person.manager_role(company_id) or Role.AGENT
    headed = person.offices_headed(company_id)
    person.exit(company_id)
    ended, facts = [], list[Fact]()
    for card in card_life.bound_cards(person.user.id, company_id) if role != Role.AGENT else ():
        ground = ExitGround.SELF_LEAVE if kind == DecisionKind.LEFT else ExitGround.EXCLUDED
        facts += card_life.end_unclaimed(
            card, {"end_reason": ground}, actor_id, at, successor_ids=successor_ids
        )
    if person.may_have(company_id, Tie.PAUSE):
        ended = end_pause(person.user.id, company_id, PauseStatus.ENDED_BY_EXIT, actor_id, at)
    was_paused = any(each.pause.status == PauseStatus.ENDED_BY_EXIT for each in ended)
    if kind == DecisionKind.LEFT and was_paused:
        kind = DecisionKind.LEFT_FIRST
    decided = admission.record_decision(
        person, company_id, kind, role, at, office_ids=headed, agreed_exit_id=agreed_exit_id
    )
    return [*facts, *ended, *decided]
