"""After a restore, repeats every change since the backup that took access away.

Cancellations of scheduled exits are repeated too. Each aggregate's latest undone event decides. No
rights are checked and nothing is refused: an agency may even be left with no head, which is safer
than leaving it a dismissed one.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Model, QuerySet
from django.db.models.functions import Greatest

from memberships import access, audit
from memberships.contracts import (
    AccessChanged,
    CardExit,
    CompanyChanged,
    DecisionMade,
    InvitationChanged,
    MembershipChanged,
    PauseChanged,
    PostingChanged,
    ResignationChanged,
    TerminationChanged,
    UserChanged,
)
from memberships.events import (
    AgentLeftAgencyEvent,
    Fact,
    PauseChangedEvent,
    record,
)
from memberships.lib.periods import overlap
from memberships.models import (
    Card,
    Company,
    Decision,
    Invitation,
    Membership,
    Office,
    Pause,
    Posting,
    Resignation,
    ScheduledTermination,
)
from memberships.models.card import UNCLAIMED
from memberships.operations import cards, closing, items
from memberships.operations.companies import suspend
from memberships.operations.erase import erase
from memberships.operations.handover import NO_HANDOVER
from memberships.operations.invite import close_invitation
from memberships.operations.managers import change_manager_role
from memberships.operations.pause import end_pause
from memberships.operations.shared import card_life, card_values, postings
from memberships.operations.shared.imported import imported_membership
from memberships.operations.shared.office_list import OfficeList
from memberships.operations.shared.schedules import (
    cancel_schedule,
    close_schedule,
    move_schedule,
    open_schedule,
)
from memberships.operations.shared.standing import Standing
from memberships.operations.shared.transitions import drop_manager, end_membership
from memberships.queries import pending_exits
from memberships.restore import decisions
from memberships.restore.events import latest
from memberships.vocabulary import (
    MANAGER_ROLES,
    CompanyStatus,
    DecisionKind,
    InvitationStatus,
    LeaveReason,
    PauseStatus,
    PostingCause,
    Role,
    ScheduleStatus,
    UserStatus,
)
from outbox import db
from outbox.contract import Event

M = TypeVar("M", bound=Model)

_ABOUT_A_PERSON = (
    AccessChanged,
    DecisionMade,
    MembershipChanged,
    PauseChanged,
    PostingChanged,
    ResignationChanged,
    TerminationChanged,
    UserChanged,
)


def redo_losses(undone: Sequence[Event], at: datetime) -> None:
    """Repeat the losses of access in `undone`, which must be oldest first.

    The new events are marked as a backfill, since people have already been notified.
    """
    by_person: dict[UUID, list[Event]] = defaultdict(list)
    for event in undone:
        if isinstance(event, _ABOUT_A_PERSON):
            by_person[UUID(event.key)].append(event)
    last_word = {each.card_id: each for each in undone if isinstance(each, CardExit)}
    ended = [each for each in last_word.values() if each.status == "Ended"]
    taken = {each.membership_id: each.card_id for each in ended if each.membership_id}
    mistaken = [e for e in undone if isinstance(e, CardExit) and e.status == "TakenBack"]
    for taken_back in mistaken:
        _take_back(taken_back, at)
    for user_id, user in access.lock_users(*by_person).items():
        person = Standing.of_each([user])[user_id]
        record(*_redo_for(person, by_person[user_id], taken, at), at=at, backfill=True)
    for taken_back in mistaken:
        record(*_mark_as_mistake(taken_back, at), at=at, backfill=True)
    for card_exit in ended:
        record(*_end_card(card_exit), at=at, backfill=True)
    decisions.remember_made(latest(undone, DecisionMade), at)
    decisions.remember_what_was_in_force(undone, at)
    for suspended in latest(undone, CompanyChanged):
        _suspend(suspended, at)
    for closed in latest(undone, InvitationChanged):
        record(*_revoke(closed, at), at=at, backfill=True)


def _redo_for(
    person: Standing, undone: list[Event], taken: Mapping[UUID, UUID], at: datetime
) -> list[Fact]:
    """Repeat one person's losses of access, and return the facts to record.

    The person is saved once, at the end, so that no consumer sees a right come back in between.
    `taken` maps a membership's id to the id of the card that it took.
    """
    user, facts = person.user, list[Fact]()
    periods, states = latest(undone, MembershipChanged), latest(undone, UserChanged)
    exits = [period for period in periods if period.ends_at]
    # A pause that began after an exit belonged to a later membership, so it is skipped.
    for pause in latest(undone, PauseChanged):
        if not any(
            e.company_id == pause.company_id and e.ends_at and e.ends_at < pause.since
            for e in exits
        ):
            facts += _pause(person, pause, at)
    for posting in latest(undone, PostingChanged):
        facts += _leave_office(posting)
    schedules: list[TerminationChanged | ResignationChanged] = [
        *latest(undone, TerminationChanged),
        *latest(undone, ResignationChanged),
    ]
    for schedule in schedules:
        facts += _cancel(schedule)
        if not any(each.company_id == schedule.company_id for each in exits):
            facts += _schedule(schedule, at)
    agreed = {decision.agreed_exit_id for decision in latest(undone, DecisionMade)}
    for period in periods:
        by_agreement = period.membership_id in agreed
        facts += _end(person, period, by_agreement)
        facts += _store_ended(person, period, by_agreement, taken.get(period.membership_id))
    rights = [e for e in undone if isinstance(e, AccessChanged)]
    facts += _remove_manager(person, rights, at)
    for state in states:
        if state.status != UserStatus.ACTIVE and user.is_active:
            user.status = UserStatus.BLOCKED
            facts.append(
                audit.entry(audit.Action.BLOCKED, at=at, actor_id=None, subject_id=user.id)
            )
    if not facts:
        return []
    user.version = max([user.version, *(e.version for e in states)])
    user.access_version = max([user.access_version, *(e.version for e in rights)])
    return [*facts, *person.save(at)]


def _pause(person: Standing, told: PauseChanged, at: datetime) -> Iterator[Fact]:
    """Restore a pause that is still in force, or that an exit ended.

    The latter matters because it stops the person from coming back without an invitation.
    """
    lasts = told.status == PauseStatus.PAUSED and not (told.until and told.until <= at)
    if told.company_id not in person.companies:
        return
    if not (lasts or told.status == PauseStatus.ENDED_BY_EXIT):
        return
    if not (stored := Pause.objects.filter(id=told.pause_id)).exists():
        yield from end_pause(person.user.id, told.company_id, PauseStatus.RESUMED, None, told.since)
        pause = Pause(id=told.pause_id, user=person.user, company_id=told.company_id)
    elif not (pause := _caught_up(stored.filter(status=PauseStatus.PAUSED), told)):  # type: ignore[assignment]
        return
    pause.status, pause.since, pause.until = PauseStatus.PAUSED, told.since, told.until
    pause.cut_off_at = (pause.cut_off_at or told.since) if told.cut_off else None
    pause.version = max(pause.version or 0, told.version) + 1
    pause.save()
    yield PauseChangedEvent(pause, None)


def _schedule(told: TerminationChanged | ResignationChanged, at: datetime) -> Iterator[Fact]:
    """Schedule an exit again, or move it to the event's moment.

    The event does not name the successors, so a termination that needs one asks the managers.
    """
    kind, own = Resignation, {}
    if isinstance(told, TerminationChanged):
        kind, own = ScheduledTermination, {"by_agreement": told.by_agreement}  # type: ignore[assignment]
    membership = _lasting(told).first()
    if membership is None or told.status not in ("Scheduled", "Blocked"):
        return
    if (known := kind.objects.filter(id=told.aggregate_id)).exists():
        moved = known.filter(status=ScheduleStatus.PENDING).exclude(effective_at=told.effective_at)
        if schedule := _caught_up(moved, told):
            yield from move_schedule(schedule, told.effective_at, None)
        return
    for replaced in pending_exits(membership):
        if isinstance(replaced, kind):
            yield close_schedule(replaced, "Cancelled", None)
    row: dict[str, Any] = {"id": told.aggregate_id, "version": told.version + 1, **own}
    yield open_schedule(
        kind, membership, told.effective_at, NO_HANDOVER, actor_id=None, at=at, **row
    )


def _cancel(told: TerminationChanged | ResignationChanged) -> Iterator[Fact]:
    """Cancel a scheduled exit again, so that an agent who was to stay does not leave."""
    kind: Any = ScheduledTermination if isinstance(told, TerminationChanged) else Resignation
    pending = kind.objects.filter(id=told.aggregate_id, status=ScheduleStatus.PENDING)
    if told.status == "Cancelled" and (schedule := _caught_up(pending, told)):
        yield cancel_schedule(schedule, None)


def _lasting(
    told: MembershipChanged | TerminationChanged | ResignationChanged,
) -> QuerySet[Membership]:
    """Return the agent's open membership in the event's agency, as a queryset.

    It is not looked up by id, since an earlier restore may have led to the same period being opened
    again under a new one.
    """
    return Membership.objects.filter(
        agent_user=told.agent_user_id, company=told.company_id, left_at=None
    )


def _end(person: Standing, told: MembershipChanged, by_agreement: bool) -> Iterator[Fact]:
    """End a membership again, at the moment when it first ended.

    The bundled CRM then gives the live work to a head.
    """
    if told.ends_at is None:
        return
    if (membership := _caught_up(_lasting(told).filter(joined_at__lt=told.ends_at), told)) is None:
        return
    reason = LeaveReason(told.reason or LeaveReason.EXCLUDED)
    actor_id = person.user.id if reason == LeaveReason.SELF_LEAVE else None
    is_scheduled = False
    for schedule in pending_exits(membership):
        if (schedule.effective_at, schedule.reason) == (told.ends_at, reason):
            is_scheduled = True
        elif schedule.effective_at <= told.ends_at:
            yield close_schedule(schedule, "Cancelled", None)  # or it would have taken effect
    yield from end_membership(
        person,
        membership,
        reason=None if is_scheduled else reason,
        actor_id=actor_id,
        at=told.ends_at,
        by_agreement=by_agreement,
    )


def _store_ended(
    person: Standing, told: MembershipChanged, by_agreement: bool, card_id: UUID | None
) -> Iterator[Fact]:
    """Store a membership that both began and ended after the backup.

    It goes on the card that it took, or else on a new, empty one. If the agency is suspended in the
    backup, the membership cannot be stored, and only the decision against the person is kept.
    """
    company = Company.objects.filter(id=told.company_id, status=CompanyStatus.ACTIVE).first()
    stored = person.user.memberships.filter(company=company).values_list("joined_at", "left_at")
    if (
        told.ends_at is None
        or company is None
        or any(overlap(each, (told.joined_at, told.ends_at)) for each in stored)
    ):
        return
    if Membership.objects.filter(id=told.membership_id).exists():
        return
    dates = told.joined_at, told.ends_at, told.reason
    period = imported_membership(person, company, *dates, at=told.ends_at)
    period.id, period.version = told.membership_id, told.version + 1
    period.save(force_insert=True)
    if card := Card.objects.filter(UNCLAIMED, id__in=[card_id]).first():
        postings.end(card, told.ends_at)
        items.mark_due(card, told.ends_at)
        yield from card_life.take(card, period, told.ends_at)
    else:
        card_life.new_card(period, {}).save(force_insert=True)
    card_life.close_card(period, by_agreement=by_agreement)
    postings.follow_latest([person.user.id])
    yield AgentLeftAgencyEvent(period, by_agreement=by_agreement)


def _take_back(told: CardExit, at: datetime) -> None:
    """Take a card back again from the wrong person who had accepted it.

    If the backup is from before they joined, the card still has their number, which is removed.
    """
    untaken = Card.objects.filter(UNCLAIMED, id=told.card_id, manager=None)
    untaken.filter(full_name="").update(full_name=card_life.name_not_known())
    untaken.update(phone="")
    for card in Card.objects.filter(id=told.card_id, membership__in=[told.membership_id]):
        card_life.take_back(card, at)


def _mark_as_mistake(told: CardExit, at: datetime) -> Iterator[Fact]:
    theirs = Card.objects.filter(membership__in=[told.membership_id])
    for card in theirs.exclude(listed_until=None):
        offices = OfficeList(card.company_id)
        yield from cards.save_fields(card, {"is_mistake": True}, card.company, offices, None, at)


def _end_card(told: CardExit) -> Iterator[Fact]:
    """End a card with no account again.

    If its number's owner had an account, the decision against them has an event of its own.
    """
    for card in Card.objects.filter(UNCLAIMED, id=told.card_id, manager=None):
        card.awaits_owner = bool(card.phone) and card_values.account_of(card) is None
        last = max(told.last_day or date.min, card.started_on or date.min)
        yield from card_life.end_unclaimed(card, {"ended_on": last}, None, told.at)


def _remove_manager(person: Standing, rights: list[AccessChanged], at: datetime) -> Iterator[Fact]:
    newest = max(rights, key=lambda event: event.version, default=None)
    for company_id in sorted(person.companies):
        if newest is None or (held := person.manager_role(company_id)) is None:
            continue
        told = (*newest.roles, *newest.withheld_roles)
        kept = {each.role: each.office_ids for each in told if each.company_id == company_id}
        if company_id in newest.withheld_in and not kept:
            continue  # An event of an earlier release does not list what it withholds.
        role, office_ids = _lesser(person, company_id, kept)
        if (role, office_ids) == (held, person.offices_headed(company_id)):
            continue
        if role is None and company_id not in person.agencies:
            yield from drop_manager(person, company_id, DecisionKind.REMOVED, None, at)
        else:
            yield from change_manager_role(
                person, company_id, role, office_ids, DecisionKind.REMOVED, at
            )
        yield audit.entry(
            audit.Action.REMOVED,
            at=at,
            actor_id=None,
            subject_id=person.user.id,
            company_id=company_id,
            role=held,
        )


def _lesser(
    person: Standing, company_id: UUID, told: Mapping[str, Collection[UUID]]
) -> tuple[str | None, set[UUID]]:
    """The role and the offices that both the backup and the event allow."""
    held, headed = person.manager_role(company_id), person.offices_headed(company_id)
    if held is None or (kept := next((r for r in MANAGER_ROLES if r in told), None)) is None:
        return None, set()
    role = max(held, kept, key=MANAGER_ROLES.index)
    if kept != Role.OFFICE_HEAD:
        return role, headed
    known = Office.objects.filter(company=company_id, id__in=told[kept], is_closed=False)
    both = {office.id for office in known if held != kept or office.id in headed}
    return role if both else None, both


def _leave_office(told: PostingChanged) -> Iterator[Fact]:
    """End a posting again if the person was transferred or removed from that office.

    That takes them out of the reach of its head. A manager must post them to their new office.
    """
    is_transfer = told.ended_by in (PostingCause.TRANSFER, PostingCause.REMOVAL)
    lasting = Posting.objects.filter(id=told.posting_id, until=None)
    if told.until and is_transfer and (posting := _caught_up(lasting, told)):
        yield from postings.move(posting.card, None, told.until)


def _suspend(told: CompanyChanged, at: datetime) -> None:
    """Suspend the company again, and close it if it was closed."""
    still_open = Company.objects.filter(id=told.company_id, closed_at=None)
    lagging = still_open if told.closed else still_open.filter(status=CompanyStatus.ACTIVE)
    if told.status == CompanyStatus.ACTIVE or (company := _caught_up(lagging, told)) is None:
        return
    if company.status == CompanyStatus.ACTIVE:
        suspend(company, at, backfill=True)
    if told.closed:
        users = access.lock_users(*closing.people_of(company.id))
        closing.close(company, users, None, at, backfill=True)


def _revoke(told: InvitationChanged, at: datetime) -> Iterator[Fact]:
    """Revoke a pending invitation that was closed after the backup.

    That includes one that was accepted, since whoever joined by it may have been dismissed since.
    """
    pending = Invitation.objects.filter(id=told.invitation_id, status=InvitationStatus.PENDING)
    if told.status != InvitationStatus.PENDING and (invitation := _caught_up(pending, told)):
        yield close_invitation(invitation, InvitationStatus.REVOKED, None, at)


def _caught_up(stored: QuerySet[M], told: Event) -> M | None:
    """Raise the row's version to at least the event's, and return the row, or None if missing."""
    return stored.get() if stored.update(version=Greatest("version", told.version)) else None


def erase_again(undone: Sequence[Event]) -> None:
    """Erase again the users who were erased after the backup, and delete the decisions on them.

    This includes users whom the backup shows at work, since their exits were undone too.
    """
    erased = {event.user_id for event in undone if isinstance(event, UserChanged) and event.erased}
    for user in access.lock_users(*erased).values():
        if not user.erased_at:
            erase(Standing.of(user), actor_id=None, at=db.now())
    Decision.objects.filter(user__in=erased).delete()
