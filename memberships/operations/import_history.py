"""An agency's past and present memberships, brought in with their real dates."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, islice
from uuid import UUID

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.utils.translation import gettext as _

from memberships import queries
from memberships.access import VIEW_USERS, Rights
from memberships.errors import OperatorHoldsNoRole, ValidationFailed
from memberships.events import Fact, MembershipImportedEvent, record
from memberships.lib import names
from memberships.models import Card, CardFields, Company, Membership, User
from memberships.operations import items
from memberships.operations.cards import new_card
from memberships.operations.shared import admission, postings
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import check_admits, lock_company
from memberships.operations.shared.office_list import OfficeList
from memberships.operations.shared.standing import Standing, save_standings
from memberships.queries.matching import Listed, Team, described
from memberships.vocabulary import MembershipStatus, Role, UserStatus, UserType
from outbox import db

PEOPLE_AT_ONCE = 1000


@dataclass(frozen=True, slots=True)
class Period:
    row: int
    """0 for a membership that is already stored."""
    phone: str
    full_name: str
    joined_at: datetime
    left_at: datetime | None
    reason: str | None
    personnel_number: str = ""
    office: str = ""
    position: str = ""


@dataclass
class Plan:
    errors: list[tuple[int, str]] = field(default_factory=list)
    new_users: int = 0
    active: int = 0
    past: int = 0
    unchanged: int = 0
    new_agents: list[tuple[str, str, str]] = field(default_factory=list)
    """The phone, name and present type of each existing user who is to become an agent."""


ByPhone = dict[str, list[Period]]


def plan_import(*, company_id: UUID, periods: Sequence[Period]) -> Plan:
    """What `import_history` would do now. It changes nothing."""
    company = queries.company(company_id)
    plan = Plan(list(_known_otherwise(company, periods)))
    for people in _in_chunks(periods):
        _plan(company, people, plan)
    return plan


@operation()
def import_history(
    *,
    company_id: UUID,
    periods: Sequence[Period],
    progress: Callable[[int], object] = lambda rows: None,
) -> Plan:
    """All or nothing. Consumers learn of it, and nobody is notified."""
    db.query(
        "SELECT FROM users WHERE phone IN (SELECT json_array_elements_text(%s))"
        " ORDER BY id FOR NO KEY UPDATE",
        [db.as_json([period.phone for period in periods])],
    )
    check_admits(company := lock_company(company_id, shared=True))
    plan = Plan(list(_known_otherwise(company, periods)))
    for number, people in enumerate(_in_chunks(periods)):
        users, new = _plan(company, people, plan)
        if not plan.errors:
            _write(company, users, new)
            if number in (0, 9):
                analyse()
        progress(sum(map(len, people.values())))
    if plan.errors:
        errors = {str(row): [message] for row, message in sorted(plan.errors)}
        raise ValidationFailed(
            " ".join(f"{row}: {m[0]}" for row, m in errors.items()), errors=errors
        )
    return plan


def analyse() -> None:
    """Autovacuum has not seen an import's rows yet. Plans made for the tables as they were, nearly
    empty in a new installation, would scan them whole for every row, and on the pages opened next.
    """
    db.query("ANALYZE (SKIP_LOCKED) users, agent_memberships, agent_cards, role_assignments")


def imported_membership(
    agent: Standing,
    company: Company,
    joined_at: datetime,
    left_at: datetime | None,
    reason: str | None,
    *,
    at: datetime,
) -> Membership:
    """Yet to be saved, as is what an Active one changes in the agent's standing."""
    if left_at is None:
        agent.user.type = UserType.AGENT
        agent.enter(company.id)
    return Membership(
        agent_user=agent.user,
        company=company,
        status=MembershipStatus.LEFT if left_at else MembershipStatus.ACTIVE,
        joined_at=joined_at,
        left_at=left_at,
        leave_reason=reason,
        created_at=at,
        updated_at=at,
        version=2 if left_at else 1,
    )


def _in_chunks(periods: Sequence[Period]) -> Iterator[ByPhone]:
    people: ByPhone = defaultdict(list)
    for period in sorted(periods, key=lambda period: (period.joined_at, period.row)):
        people[period.phone].append(period)
    remaining = iter(people.items())
    while chunk := dict(islice(remaining, PEOPLE_AT_ONCE)):
        yield chunk


def _plan(company: Company, people: ByPhone, plan: Plan) -> tuple[dict[str, User], ByPhone]:
    """Add these people to the plan. Returns their accounts, and their periods that are new."""
    users = {user.phone: user for user in User.objects.filter(phone__in=list(people))}
    phones = {user.id: phone for phone, user in users.items()}
    stored: ByPhone = defaultdict(list)
    for user_id, *dates in db.query(
        "SELECT agent_user_id, joined_at, left_at, leave_reason FROM agent_memberships"
        " WHERE agent_user_id = ANY(%s::uuid[]) AND company_id = %s",
        [db.as_array(phones), company.id],
    ):
        stored[phones[user_id]].append(Period(0, phones[user_id], "", *dates))
    now, new = db.now(), {}
    for phone, periods in people.items():
        fresh = [period for period in periods if not _is_stored(period, stored[phone])]
        plan.unchanged += len(periods) - len(fresh)
        plan.errors += _problems(fresh, stored[phone], now)
        if not fresh:
            continue
        new[phone] = fresh
        active = sum(period.left_at is None for period in fresh)
        plan.active += active
        plan.past += len(fresh) - active
        if (user := users.get(phone)) is None:
            plan.new_users += 1
        elif active and user.is_superuser:
            plan.errors.append((fresh[-1].row, str(OperatorHoldsNoRole.title)))
        elif active and user.type != UserType.AGENT:
            plan.new_agents.append((phone, user.full_name, user.type))
    lasting = {
        (users[period.phone].id, company.id): period
        for period in chain(*new.values())
        if period.left_at is None and period.phone in users
    }
    for place in admission.with_decisions(lasting):
        period = lasting[place]
        user = users[period.phone]
        if cause := admission.import_obstacle(user, company, Role.AGENT, period.joined_at):
            plan.errors.append((period.row, cause))
    return users, new


def _known_otherwise(company: Company, periods: Sequence[Period]) -> Iterator[tuple[int, str]]:
    """The rows that would double a period that the agency has by another phone or from a file."""
    if not company.cards.exists():
        return
    team = Team(Rights.over_agency(company.id, frozenset([VIEW_USERS])), company)
    listed_phones = {period.phone for period in periods}
    for period in periods:
        number = names.number_key(period.personnel_number)
        last_day = team.day(period.left_at) if period.left_at else None
        listed = Listed(
            period.phone, number, period.full_name, team.day(period.joined_at), last_day
        )
        person = team.find(listed)
        cards = team.overlapping(listed, filter(None, [*person.ended, person.live]))
        cards += [
            card
            for card in team.namesakes(listed)
            if card.phone not in listed_phones and team.day(card.listed_from) == listed.first_day
        ]
        if person.suspects:
            yield period.row, person.conflict
        elif others := [c for c in cards if c.phone != period.phone or not c.membership_id]:
            message = _("This period is already on the card of %s.")
            yield period.row, message % described(others[0])


def _is_stored(period: Period, stored: list[Period]) -> bool:
    """A period that was imported open, and has ended here since, is still that period."""
    return any(
        period.joined_at == old.joined_at
        and (period.left_at is None or (period.left_at, period.reason) == (old.left_at, old.reason))
        for old in stored
    )


def _problems(
    fresh: list[Period], stored: list[Period], now: datetime
) -> Iterator[tuple[int, str]]:
    sound = []
    for period in fresh:
        if max(period.joined_at, period.left_at or period.joined_at) > now:
            yield period.row, _("A date is in the future. Schedule a termination after the import.")
        elif period.left_at and period.left_at <= period.joined_at:
            yield period.row, _("The period ends before it starts, or at the same moment.")
        else:
            sound.append(period)
    reaches_furthest = None
    for period in sorted(sound + stored, key=lambda period: (period.joined_at, period.row)):
        other = reaches_furthest
        if other and (other.left_at is None or other.left_at > period.joined_at):
            first, second = sorted([other.row, period.row])
            if first:
                yield second, _("This period overlaps the one in row %(row)d.") % {"row": first}
            else:
                yield second, _("This period overlaps a membership that is already recorded.")
        if not other or (other.left_at and (period.left_at or now) > other.left_at):
            reaches_furthest = period


def _write(company: Company, users: dict[str, User], new: ByPhone) -> None:
    at = db.now()
    stored = Standing.of_each([users[phone] for phone in new if phone in users])
    made = [imported_user(phone, _name_in(new[phone]), at) for phone in new if phone not in users]
    people = [*stored.values(), *Standing.of_new(made, keep_ids=False)]
    standings = {person.user.phone: person for person in people}
    memberships, cards, offices = [], [], OfficeList(company.id)
    for phone, periods in new.items():
        agent, user = standings[phone], standings[phone].user
        for period in periods:
            dates = (period.joined_at, period.left_at, period.reason)
            memberships.append(imported_membership(agent, company, *dates, at=at))
            office = offices.named(period.office, at, may_be_closed=period.left_at is not None)
            cards.append(new_card(memberships[-1], _card_fields(period, user), office=office))
    facts: list[Fact] = [*save_standings(standings.values(), at)]
    facts += map(MembershipImportedEvent, Membership.objects.bulk_create(memberships))
    facts += admission.follow_import(memberships, at)
    items.issue_usual(memberships)
    facts += postings.open_imported(Card.objects.bulk_create(cards))
    record(*facts, at=at, backfill=True)


def _name_in(periods: list[Period]) -> str:
    return next(filter(None, (period.full_name for period in reversed(periods))), "")


def _card_fields(period: Period, user: User) -> CardFields:
    fields = CardFields(personnel_number=period.personnel_number, position=period.position)
    if period.full_name not in ("", user.full_name):
        fields["full_name"] = period.full_name
    return fields


def imported_user(phone: str, full_name: str, at: datetime) -> User:
    """Yet to be saved."""
    return User(
        phone=phone,
        full_name=full_name,
        email="",
        type=UserType.AGENT,
        status=UserStatus.ACTIVE,
        language=settings.PIN_DEFAULT_LANGUAGE,
        password=UNUSABLE_PASSWORD_PREFIX,
        is_superuser=False,
        version=0,
        access_version=0,
        created_at=at,
        updated_at=at,
    )
