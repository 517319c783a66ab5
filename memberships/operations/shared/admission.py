"""The rule for who may join an agency, come back to it or be promoted.

A person gains a place or a higher role on some ground, such as an invitation. The ground counts
only if the agency gave it after its latest standing decision against that person, such as a
termination. A decision stands until a readmission lifts it.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto
from uuid import UUID, uuid4

from django.db.models import Q
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.translation import gettext as _

from memberships import access
from memberships.access import Actor
from memberships.contracts import DecisionMade
from memberships.errors import (
    AskedTooSoon,
    HasLeft,
    InvitationNotPending,
    PermissionDenied,
    Refusal,
    RestoreUnconfirmed,
)
from memberships.events import Fact
from memberships.lib.formats import zoned_moment
from memberships.models import (
    Card,
    Company,
    Decision,
    Invitation,
    JoinRequest,
    Membership,
    RoleAssignment,
    ScheduledTermination,
    User,
)
from memberships.operations.invite import revoke_all
from memberships.operations.shared.request_ends import close_requests
from memberships.operations.shared.standing import Standing, Tie
from memberships.operations.shared.suspension import check_admits
from memberships.queries import addressed_to
from memberships.vocabulary import (
    AGENCY_ROLES,
    MANAGER_ROLES,
    DecisionKind,
    ExitGround,
    InvitationStatus,
    LeaveReason,
    Role,
    ScheduleStatus,
    outranks,
)
from outbox import db

WAIT_AFTER_A_NO = timedelta(days=30)


class Way(Enum):
    INVITATION = auto()
    """An approval and a reinstatement are invitations too."""
    APPOINTMENT = auto()
    OPERATOR = auto()
    """An appointment by a platform operator who is a person."""
    PUT = auto()
    FILE = auto()
    """An operator's import."""
    ENROLMENT = auto()
    REQUEST = auto()
    """A request to join. It admits nobody, so it is only subject to `WAIT_AFTER_A_NO`."""


@dataclass(frozen=True)
class Ground:
    way: Way
    given_at: datetime | None = None
    """When the agency gave it. A ground with no date never overrides a decision."""
    sender_id: UUID | None = None
    """Who sent the invitation, if the ground is one."""

    @property
    def is_managers_act(self) -> bool:
        """Return whether a manager or an operator gave this ground, and not through a key.

        After a restore, no other ground admits anyone until a head has confirmed the data.
        """
        if self.way is Way.INVITATION:
            return bool(self.sender_id and User.objects.filter(id=self.sender_id, is_key=False))
        return self.way in (Way.APPOINTMENT, Way.OPERATOR, Way.FILE)

    @classmethod
    def of_invitation(cls, invitation: Invitation) -> "Ground":
        return cls(Way.INVITATION, invitation.created_at, invitation.created_by_user_id)

    @classmethod
    def of_put(cls, at: datetime, *, rejoin: bool) -> "Ground":
        """Return the ground of a key's `PUT`, which overrides a decision only with `rejoin`.

        The sender may not have heard of the decision. By passing `rejoin`, it says that it has.
        """
        return cls(Way.PUT, at if rejoin else None)

    @classmethod
    def of_appointment(cls, actor: Actor, at: datetime, *, rejoin: bool) -> "Ground":
        if actor.is_key:
            return cls.of_put(at, rejoin=rejoin)
        return cls(Way.OPERATOR if actor.is_superuser else Way.APPOINTMENT, at)


def check_ground(
    person: Standing,
    company: Company,
    role: str,
    ground: Ground,
    at: datetime,
    office_ids: Collection[UUID] = (),
) -> list[Decision]:
    """Refuse unless this ground lets the person gain this role.

    Return the standing decisions that admitting them would override.
    """
    if (ground.way, role) != (Way.OPERATOR, Role.HEAD):
        check_admits(company, role)
    if company.restored_to and not ground.is_managers_act:
        raise RestoreUnconfirmed
    standing = _standing(person, company.id, role, office_ids)
    if ground.way is Way.REQUEST:
        _check_waited(person.user, company, standing, at)
    elif not _counts(ground, standing, _still_in_force(person, company.id, at)):
        raise _refusal(ground.way)
    return standing


def let_in(
    person: Standing,
    company: Company,
    role: str,
    ground: Ground,
    at: datetime,
    office_ids: Collection[UUID] = (),
) -> list[Fact]:
    """Check the ground, lift the decisions that it overrides, and close the other ways in.

    Call it when opening a membership or granting a role, before changing the person's `Standing`.
    It closes the invitations and the request that the new role makes pointless, so an invitation to
    a higher role stays open.
    """
    _lift(check_ground(person, company, role, ground, at, office_ids), role, office_ids)
    if role == Role.AGENT:
        return close_ways_in(person, company.id, at, roles=[role])
    spent = [each for each in AGENCY_ROLES if each != Role.AGENT and not outranks(each, role)]
    is_newcomer = company.id not in person.companies
    return close_ways_in(person, company.id, at, roles=spent, requests=is_newcomer)


def record_decision(
    person: Standing,
    company_id: UUID,
    kind: DecisionKind,
    role: str,
    at: datetime,
    *,
    office_ids: Collection[UUID] = (),
    given_back: str = "",
    agreed_exit_id: UUID | None = None,
    is_past: bool = False,
) -> list[Fact]:
    """Record that a locked person has lost this role or these offices, or was refused a place.

    Unless `kind` is `LEFT`, also close their invitations and their request to join.
    """
    user, lost = person.user, tuple(sorted(office_ids))
    Decision.objects.create(
        user=user,
        company_id=company_id,
        kind=kind,
        role=role,
        given_back=given_back,
        office_ids=list(lost),
        made_at=at,
    )
    told = DecisionMade(
        uuid4(), user.id, company_id, kind, role, at, lost, agreed_exit_id, version=1
    )
    if kind == DecisionKind.LEFT:
        return [told]
    return [told, *close_ways_in(person, company_id, at, is_past=is_past)]


def decide_against_holder(card: Card, holder: User | None) -> list[Fact]:
    """Record the end of a card with no membership as a decision against its number's owner.

    `holder` is the locked user who has or had that number. If there is none, the card is marked for
    `inherit_decisions`. If `holder` works in the agency, the card was about someone else, so
    nothing is recorded.
    """
    assert card.ended_at
    if (awaits_owner := holder is None and bool(card.phone)) != card.awaits_owner:
        card.awaits_owner = awaits_owner
        card.save(update_fields=["awaits_owner"])
    if holder is None or card.company_id in (person := Standing.of(holder)).companies:
        return []
    is_terminated = card.listed_reason == ExitGround.EXCLUDED
    kind = DecisionKind.TERMINATED if is_terminated else DecisionKind.LEFT_FIRST
    return record_decision(person, card.company_id, kind, Role.AGENT, card.ended_at, is_past=True)


def inherit_decisions(user: User) -> list[Fact]:
    """Record decisions against a locked user who has just got a phone number.

    There is one for each card that was ended under that number while no account had it.
    """
    waiting = Card.objects.filter(phone=user.phone, awaits_owner=True, is_mistake=False)
    return [fact for card in waiting for fact in decide_against_holder(card, user)]


def close_ways_in(
    person: Standing,
    company_id: UUID,
    at: datetime,
    *,
    roles: Collection[str] = AGENCY_ROLES,
    requests: bool = True,
    is_past: bool = False,
) -> list[Fact]:
    """Close a locked person's open invitations to these roles, and their request to join.

    With `is_past`, an invitation that was sent after that moment stays open.
    """
    user, facts = person.user, list[Fact]()
    if person.may_have(company_id, Tie.INVITATION):
        theirs = Invitation.objects.filter(addressed_to(user), company=company_id, role__in=roles)
        facts += revoke_all(theirs.filter(created_at__lte=at) if is_past else theirs, None, at)
    if requests and person.may_have(company_id, Tie.REQUEST):
        facts += close_requests(user.join_requests.filter(company=company_id), at)
    return facts


def close_outdated_invitations(user: User, at: datetime) -> list[Fact]:
    """Revoke a locked user's invitations that were sent before a decision against them.

    A user can come to have such an invitation by changing their number, for example.
    """
    person, outdated = Standing.of(user), []
    for sent in Invitation.objects.filter(addressed_to(user), status=InvitationStatus.PENDING):
        standing = _standing(person, sent.company_id, sent.role, sent.office_ids)
        in_force = _still_in_force(person, sent.company_id, at)
        outdated += [] if _counts(Ground.of_invitation(sent), standing, in_force) else [sent.id]
    return revoke_all(Invitation.objects.filter(id__in=outdated), None, at)


def follow_import(periods: Collection[Membership], at: datetime) -> list[Fact]:
    """Apply the rule to imported periods, as if each had been entered on its own dates."""
    people = {period.agent_user_id for period in periods}
    theirs = Membership.objects.filter(db.among("agent_user", people)).order_by("joined_at")
    last_joined = {
        (user_id, company_id): joined_at
        for user_id, company_id, joined_at in theirs.values_list(
            "agent_user", "company", "joined_at"
        )
    }
    latest = {
        (period.agent_user_id, period.company_id): period
        for period in periods
        if period.joined_at == last_joined[period.agent_user_id, period.company_id]
    }
    overridden = [
        decision
        for decision in Decision.objects.filter(db.among("user", people))
        if (period := latest.get((decision.user_id, decision.company_id)))
        and decision.made_at <= period.joined_at
        and decision.bars(Role.AGENT)
    ]
    _lift(overridden, Role.AGENT)
    _record_imported_exits(latest)
    return _close_imported_ways_in(latest, at)


def _record_imported_exits(latest: dict[tuple[UUID, UUID], Membership]) -> None:
    """Store a decision for each period that has ended, except for people made managers since."""
    held = RoleAssignment.objects.filter(
        db.among("user", {user_id for user_id, _id in latest}), role__in=MANAGER_ROLES
    )
    appointed = {(each.user_id, each.company_id): each.given_at or db.now() for each in held}
    exits = [
        {
            "user_id": period.agent_user_id,
            "company_id": period.company_id,
            "kind": kind_of_exit(period.leave_reason),
            "role": Role.AGENT,
            "made_at": period.left_at,
        }
        for place, period in latest.items()
        if period.left_at and period.left_at >= appointed.get(place, period.left_at)
    ]
    db.insert(Decision, exits)


def _close_imported_ways_in(
    latest: dict[tuple[UUID, UUID], Membership], at: datetime
) -> list[Fact]:
    """Close the invitations and the requests that the imported periods have overtaken.

    Few people in a file have either, so one query first finds those who do.
    """
    is_open = Q(db.among("company", {company_id for _id, company_id in latest}), status="Pending")
    waiting = set(
        Invitation.objects.filter(is_open)
        .values_list(Coalesce("reinstates__agent_user__phone", "phone"), "company")
        .union(JoinRequest.objects.filter(is_open).values_list("phone", "company"))
    )
    facts: list[Fact] = []
    for period in latest.values():
        user, company_id = period.agent_user, period.company_id
        if (user.phone, company_id) not in waiting:
            continue
        if period.left_at is None:
            facts += close_ways_in(Standing.of(user), company_id, at, roles=[Role.AGENT])
        elif period.leave_reason == LeaveReason.EXCLUDED:
            earlier = user.join_requests.filter(company=company_id, created_at__lt=period.left_at)
            facts += [*close_outdated_invitations(user, at), *close_requests(earlier, at)]
    return facts


def with_decisions(places: Collection[tuple[UUID, UUID]]) -> set[tuple[UUID, UUID]]:
    """Return those of the (user id, agency id) pairs that have a standing decision.

    An import needs to call `import_obstacle` only for these.
    """
    theirs = Decision.objects.filter(db.among("user", {user_id for user_id, _id in places}))
    return set(theirs.values_list("user", "company")).intersection(places)


def import_obstacle(user: User, company: Company, role: str, since: datetime | None) -> str:
    """Return why an import cannot give the user this role from `since`, or "" if it can."""
    try:
        check_ground(Standing.of(user), company, role, Ground(Way.FILE, since), db.now())
    except Refusal as refusal:
        return str(refusal)
    return ""


def kind_of_exit(reason: str | None) -> DecisionKind:
    return DecisionKind.TERMINATED if reason == LeaveReason.EXCLUDED else DecisionKind.LEFT


def _counts(ground: Ground, standing: list[Decision], in_force: Iterable[datetime]) -> bool:
    """Return whether the ground was given no earlier than every decision against the person.

    Leaving by choice is not the agency's decision, so it counts only against a key's `PUT`.
    """
    against = [d for d in standing if d.kind != DecisionKind.LEFT or ground.way is Way.PUT]
    moments = [*(decision.made_at for decision in against), *in_force]
    return all(ground.given_at and ground.given_at >= moment for moment in moments)


def _standing(
    person: Standing, company_id: UUID, role: str, office_ids: Collection[UUID]
) -> list[Decision]:
    if not person.may_have(company_id, Tie.DECISION):
        return []
    stored = Decision.objects.filter(user=person.user.id, company=company_id)
    return [decision for decision in stored if decision.bars(role, office_ids)]


def _still_in_force(person: Standing, company_id: UUID, at: datetime) -> Iterator[datetime]:
    """Yield when the person's current pause began, and when their termination was scheduled.

    Both count as decisions while they last. Ending the pause or cancelling the termination lifts
    it, so a `Decision` is stored only if the person leaves before that.
    """
    is_here = company_id in person.companies
    if is_here and person.may_have(company_id, Tie.PAUSE, Tie.SCHEDULED_EXIT):
        pauses = person.user.pauses.filter(access.lasting(at), company=company_id)
        terminations = ScheduledTermination.objects.filter(
            membership__agent_user=person.user,
            membership__company=company_id,
            status=ScheduleStatus.PENDING,
        )
        yield from pauses.values_list("since", flat=True).union(
            terminations.values_list("created_at", flat=True)
        )


def _lift(decisions: list[Decision], role: str, office_ids: Collection[UUID] = ()) -> None:
    """Lift each decision as far as this role and these offices give back what it took.

    A decision that is lifted in full is deleted.
    """
    lifted = []
    for each in decisions:
        covers_all = outranks(role, Role.OFFICE_HEAD)
        each.office_ids = [] if covers_all else sorted(set(each.office_ids) - set(office_ids))
        if each.office_ids or outranks(each.role, role):
            each.given_back = role
            each.save(update_fields=["given_back", "office_ids"])
        else:
            lifted.append(each.id)
    if lifted:
        Decision.objects.filter(id__in=lifted).delete()


def _check_waited(user: User, company: Company, standing: list[Decision], at: datetime) -> None:
    """Refuse a request to join within `WAIT_AFTER_A_NO` of a declined one or of a termination.

    An exit counts as a termination if its card says so, and was not entered by mistake.
    """
    refusals = [each.made_at for each in standing if each.kind == DecisionKind.DECLINED]
    last = standing and user.memberships.filter(company=company).order_by("joined_at").last()
    terminations = [each.made_at for each in standing if each.kind == DecisionKind.TERMINATED]
    mistakes = Card.objects.filter(company=company, ended_at__in=terminations, is_mistake=True)
    terminations = list(set(terminations) - set(mistakes.values_list("ended_at", flat=True)))
    if last and last.left_at:
        is_terminated = last.card.listed_reason == LeaveReason.EXCLUDED and not last.card.is_mistake
        refusals += [last.left_at] if is_terminated else []
        terminations = [each for each in terminations if each > last.updated_at]
    # Those that remain ended a card with no account, or a period that a restore took away.
    refusals += terminations
    if refusals and at < (allowed_at := max(refusals) + WAIT_AFTER_A_NO):
        with timezone.override(company.zone):
            message = _("You can ask this agency again after %s.") % zoned_moment(allowed_at)
        raise AskedTooSoon(message, allowedAt=allowed_at)


def _refusal(way: Way) -> Refusal:
    if way is Way.INVITATION:
        return InvitationNotPending(
            _("The agency's later decision cancels this invitation. Ask for a new one.")
        )
    if way is Way.FILE:
        return HasLeft(_("This would undo the agency's later decision against this person."))
    if way is Way.PUT:
        return HasLeft()
    return PermissionDenied(_("You can join this agency only by a new invitation."))
