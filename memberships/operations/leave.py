"""An agent leaves one agency, now or with notice, or leaves all of them."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import F
from django.utils.translation import gettext as _

from memberships import access, audit, limits, queries
from memberships.access import Actor
from memberships.errors import (
    ConcurrencyConflict,
    MembershipNotActive,
    NotFound,
    ResignationAlreadyGiven,
    ValidationFailed,
)
from memberships.events import Fact, record
from memberships.lib import reasons
from memberships.models import Company, Membership, Resignation, User
from memberships.operations.handover import (
    NO_HANDOVER,
    Handover,
    check_successors,
    hand_over,
    live_work,
    with_live_work,
    without_paused_agencies,
)
from memberships.operations.shared import successors
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.last_head import keep_a_head
from memberships.operations.shared.schedules import (
    cancel_schedule,
    is_later,
    move_schedule,
    open_schedule,
)
from memberships.operations.shared.standing import Standing, Tie
from memberships.operations.shared.transitions import (
    already_over,
    check_not_closed,
    check_unchanged,
    drop_manager,
    end_membership,
    find_active,
    scheduled_exits_of,
)
from memberships.vocabulary import DecisionKind, LeaveReason, MembershipStatus, UserType
from outbox import db

LONGEST_NOTICE = timedelta(days=366)


@operation()
def leave_agency(
    *,
    actor: Actor,
    company_id: UUID | None = None,
    effective_at: datetime | None = None,
    handover: Handover = NO_HANDOVER,
    left_because: str = "",
    etags: list[str] | None = None,
) -> Membership:
    """Leave an agency now, or give notice for a future `effective_at`.

    Return the membership: Left, or still Active if notice was given. Without `company_id`, the
    actor leaves their selected agency.
    """
    membership = _find_own(actor, company_id, etags)
    left_because = _from_the_list(left_because, membership.company)
    if_past = _("You cannot leave on a date in the past.")
    if effective_at and is_later(effective_at, db.now(), if_past=if_past):
        _give_notice(actor, membership, effective_at, handover, left_because)
        return membership

    company_id = membership.company_id
    asked = with_live_work(handover, actor.id, [company_id])
    handover = successors.for_own_exit(membership, asked, is_scheduled=membership.is_scheduled)
    agent = Standing.of(access.lock_actor(actor, *handover.user_ids)[actor.id])
    is_scheduled = agent.may_have(company_id, Tie.SCHEDULED_EXIT)
    if handover != successors.for_own_exit(membership, asked, is_scheduled=is_scheduled):
        raise ConcurrencyConflict
    keep_a_head(agent, company_id)
    at = agent.now
    handovers = without_paused_agencies(agent, {company_id: handover}, at)
    left = end_membership(
        agent,
        membership,
        reason=LeaveReason.SELF_LEAVE,
        actor_id=actor.id,
        at=at,
        left_because=left_because,
    )
    handed = hand_over(actor.id, handovers, actor_id=actor.id, at=at, ending=[membership])
    record(*handed, *left, *agent.save(at), at=at)
    return membership


def _from_the_list(reason: str, company: Company) -> str:
    """Return the reason as the agency lists it, or refuse if it is neither listed nor blank.

    An agent may not use their own words, since the reason goes into the agency's reports.
    """
    if (found := reasons.as_listed(reasons.stored(reason), company.exit_reasons)) not in (
        "",
        *company.exit_reasons,
    ):
        choices = list(map(reasons.shown, company.exit_reasons))
        message = _("Choose one of the agency's reasons: %s.") % "; ".join(choices)
        raise ValidationFailed.on("leftBecause", message, choices=choices)
    return found


def _give_notice(
    actor: Actor, membership: Membership, effective_at: datetime, handover: Handover, why: str
) -> None:
    """Schedule the actor's resignation.

    The CRM is not asked, since any work that has no successor by then goes to the fallback.
    """
    agent = Standing.of(access.lock_actor(actor, *handover.user_ids)[actor.id])
    check_unchanged(agent, membership)
    keep_a_head(agent, membership.company_id)
    at = agent.now
    if _own_notice(agent, membership):
        raise ResignationAlreadyGiven
    _check_notice(effective_at, at)
    if handover.user_ids:
        if successors.chosen_by_managers(membership):
            raise successors.managers_choose(handover)
        if access.is_withheld(actor.id, membership.company_id):
            raise ValidationFailed(_("Your access is paused, so you cannot name a successor."))
    check_successors(actor.id, membership.company_id, handover, at)
    limits.count(limits.CHANGES_PER_USER, actor.id)  # Leaving at once has no limit.
    given = open_schedule(
        Resignation, membership, effective_at, handover, actor_id=actor.id, at=at, left_because=why
    )
    record(given, at=at)


@operation()
def withdraw_notice(
    *, actor: Actor, company_id: UUID | None = None, etags: list[str] | None = None
) -> None:
    """Withdraw the actor's own notice, which is possible only until it takes effect."""
    notice, at = _lock_notice(actor, company_id, etags)
    record(cancel_schedule(notice, actor.id), at=at)


@operation()
def move_notice(
    *, actor: Actor, company_id: UUID, effective_at: datetime, etags: list[str] | None = None
) -> None:
    """Move the actor's notice to `effective_at`. Its successors stay, whoever named them."""
    notice, at = _lock_notice(actor, company_id, etags)
    _check_notice(effective_at, at)
    if effective_at <= at:
        raise ValidationFailed.on("effectiveAt", _("You cannot leave on a date in the past."))
    limits.count(limits.CHANGES_PER_USER, actor.id)
    record(*move_schedule(notice, effective_at, actor.id), at=at)


def _check_notice(effective_at: datetime, now: datetime) -> None:
    if effective_at > now + LONGEST_NOTICE:
        raise ValidationFailed.on("effectiveAt", _("Notice can be given at most a year ahead."))


def _lock_notice(
    actor: Actor, company_id: UUID | None, etags: list[str] | None
) -> tuple[Resignation, datetime]:
    membership = _find_own(actor, company_id, etags)
    agent = Standing.of(access.lock_actor(actor)[actor.id])
    check_unchanged(agent, membership)
    if (notice := _own_notice(agent, membership)) is None:
        raise NotFound(_("You have not given notice to this agency."))
    return notice, agent.now


def _own_notice(agent: Standing, membership: Membership) -> Resignation | None:
    """Return the agent's pending resignation, if any. Refuse if any scheduled exit is due."""
    pending = scheduled_exits_of(agent, membership)
    if pending and pending[0].effective_at <= agent.now:
        raise already_over(pending[0])
    return next((each for each in pending if isinstance(each, Resignation)), None)


@operation()
def become_investor(*, actor: Actor, handover: Handover = NO_HANDOVER) -> User:
    """Leave every agency, as an agent and as a manager, or none if one of them cannot be left."""
    for membership in (memberships := _active_memberships(actor)):
        check_not_closed(membership)
    handover = with_live_work(handover, actor.id, (each.company_id for each in memberships))
    chosen = _chosen_by_managers(memberships, handover)
    others = handover.user_ids.union(*(each.user_ids for each in chosen.values()))
    person = Standing.of(access.lock_actor(actor, *others)[actor.id])
    is_same = person.agencies == {membership.company_id for membership in memberships}
    if not is_same or chosen != _chosen_by_managers(memberships, handover):
        raise ConcurrencyConflict
    companies = sorted(person.companies)
    keep_a_head(person, *companies)
    at = person.now
    handovers = without_paused_agencies(person, dict.fromkeys(companies, handover) | chosen, at)
    facts: list[Fact] = []
    for membership in memberships:
        facts += end_membership(
            person, membership, reason=LeaveReason.SELF_LEAVE, actor_id=actor.id, at=at
        )
    for role, company_id in sorted(person.roles):
        facts += drop_manager(person, company_id, DecisionKind.LEFT, actor.id, at)
        facts.append(
            audit.entry(
                audit.Action.REMOVED,
                at=at,
                actor_id=actor.id,
                subject_id=actor.id,
                company_id=company_id,
                role=role,
            )
        )
    handed = hand_over(actor.id, handovers, actor_id=actor.id, at=at, ending=memberships)
    if person.user.type != UserType.INVESTOR:
        person.user.type = UserType.INVESTOR
        facts.append(
            audit.entry(
                audit.Action.TYPE_CHANGED,
                at=at,
                actor_id=actor.id,
                subject_id=actor.id,
                type=UserType.INVESTOR,
            )
        )
    record(*handed, *facts, *person.save(at), at=at)
    return person.user


def _chosen_by_managers(memberships: list[Membership], asked: Handover) -> dict[UUID, Handover]:
    """Return the handover for each agency where the managers choose the successors.

    Refuse if `asked` assigns a particular process in one of those agencies.
    """
    chosen = {}
    for each in memberships:
        if named := successors.chosen_by_managers(each):
            live = live_work(asked, each.agent_user_id, each.company_id) if asked.by_process else []
            if any(process.id in asked.by_process for process in live):
                raise successors.managers_choose(asked)
            chosen[each.company_id] = replace(named, live=asked.live)
    return chosen


def _find_own(actor: Actor, company_id: UUID | None, etags: list[str] | None) -> Any:
    """Return the actor's Active membership in this agency, or else in their selected one.

    It is annotated with `is_scheduled`, which says whether it has a pending exit.
    """
    where = company_id or F("agent_user__company")
    try:
        return find_active(actor.id, where, etags=etags, is_scheduled=queries.has_pending_exit())
    except (ConcurrencyConflict, MembershipNotActive):
        if company_id is None:
            _check_selected(actor)
        raise


def _check_selected(actor: Actor) -> None:
    """Ask the actor to name an agency, if they work in any and have none selected.

    Even their only agency is never assumed, or a repeated request would leave a second agency.
    """
    is_unselected = User.objects.filter(id=actor.id, company=None).exists()
    if is_unselected and (choices := [each.company_id for each in _active_memberships(actor)]):
        raise access.choose_agency(choices)


def _active_memberships(actor: Actor) -> list[Membership]:
    active = Membership.objects.filter(agent_user=actor.id, status=MembershipStatus.ACTIVE)
    return list(active.select_related("company").order_by("company"))
