"""Importing an agency's past and present memberships with their real dates."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, islice
from operator import attrgetter
from uuid import UUID

from django.utils.translation import gettext as _

from memberships import queries
from memberships.access import VIEW_USERS, Rights
from memberships.errors import OperatorHoldsNoRole, ValidationFailed
from memberships.events import record
from memberships.lib import names
from memberships.lib.periods import overlapping_pairs
from memberships.models import CardFields, Company, User
from memberships.operations.shared import admission, imported, lost_accounts
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.imported import analyse, imported_user
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.office_list import OfficeList
from memberships.operations.shared.standing import Standing
from memberships.operations.shared.suspension import check_admits
from memberships.queries.row_matching import Listed, Team, described
from memberships.vocabulary import ExitGround, Role, UserType
from outbox import db

PEOPLE_AT_ONCE = 1000


@dataclass(frozen=True, slots=True)
class Period:
    row: int
    """The row number in the file, or 0 for a membership that is already stored."""
    phone: str
    full_name: str
    joined_at: datetime
    left_at: datetime | None
    reason: str | None
    personnel_number: str = ""
    office: str = ""
    position: str = ""
    left_because: str = ""
    is_agreed: bool = False
    email: str = ""
    note: str = ""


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
    """Return what `import_history` would do now, without changing anything."""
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
    staffed: Collection[str] = (),
    progress: Callable[[int], object] = lambda rows: None,
) -> Plan:
    """Import all the periods, or refuse and import none. Return a summary of what was done.

    Consumers get the events as a backfill, so nobody is notified. A new office is created closed if
    nobody works in it now. `staffed` names the offices where people outside `periods` work.
    """
    db.query(
        "SELECT FROM users WHERE phone IN (SELECT json_array_elements_text(%s))"
        " ORDER BY id FOR NO KEY UPDATE",
        [db.as_json([period.phone for period in periods])],
    )
    check_admits(company := lock_company(company_id, shared=True))
    plan = Plan(list(_known_otherwise(company, periods)))
    staffed = {*staffed, *(each.office for each in periods if not each.left_at)}
    offices = OfficeList(company_id, staffed=staffed)
    for number, people in enumerate(_in_chunks(periods)):
        users, new = _plan(company, people, plan)
        if not plan.errors:
            _write(company, users, new, offices)
            if number in (0, 9):
                analyse()
        progress(sum(map(len, people.values())))
    if plan.errors:
        errors = {str(row): [message] for row, message in sorted(plan.errors)}
        raise ValidationFailed(
            " ".join(f"{row}: {m[0]}" for row, m in errors.items()), errors=errors
        )
    return plan


def _in_chunks(periods: Sequence[Period]) -> Iterator[ByPhone]:
    people: ByPhone = defaultdict(list)
    for period in sorted(periods, key=lambda period: (period.joined_at, period.row)):
        people[period.phone].append(period)
    remaining = iter(people.items())
    while chunk := dict(islice(remaining, PEOPLE_AT_ONCE)):
        yield chunk


def _plan(company: Company, people: ByPhone, plan: Plan) -> tuple[dict[str, User], ByPhone]:
    """Add these people to the plan. Return their existing accounts, and their new periods."""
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
    people_now = users | {
        phone: imported_user(phone, "", now) for phone in new if phone not in users
    }
    lost_accounts.recognise([user for phone, user in people_now.items() if phone not in users])
    lasting = {
        (people_now[period.phone].id, company.id): period
        for period in chain(*new.values())
        if period.left_at is None
    }
    for place in admission.with_decisions(lasting):
        period = lasting[place]
        user = people_now[period.phone]
        if cause := admission.import_obstacle(user, company, Role.AGENT, period.joined_at):
            plan.errors.append((period.row, cause))
    return users, new


def _known_otherwise(company: Company, periods: Sequence[Period]) -> Iterator[tuple[int, str]]:
    """Yield an error for each row that would duplicate a card that the agency already has.

    This finds the cards that are under another phone, or have no membership.
    """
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
        cards += [card for card in team.misspelt(listed) if card.phone not in listed_phones]
        if person.suspects:
            yield period.row, person.conflict
        elif others := [c for c in cards if c.phone != period.phone or not c.membership_id]:
            message = _("This period is already on the card of %s.")
            yield period.row, message % described(others[0])


def _is_stored(period: Period, stored: list[Period]) -> bool:
    """Return whether the period is stored already.

    One that is open in the file still matches if it has since ended in PIN.
    """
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
    in_order = sorted(sound + stored, key=attrgetter("row"))
    for one, other in overlapping_pairs(in_order, attrgetter("joined_at", "left_at")):
        first, second = sorted([one.row, other.row])
        if first:
            yield second, _("This period overlaps the one in row %(row)d.") % {"row": first}
        else:
            yield second, _("This period overlaps a membership that is already recorded.")


def _write(company: Company, users: dict[str, User], new: ByPhone, offices: OfficeList) -> None:
    at = db.now()
    stored = Standing.of_each([users[phone] for phone in new if phone in users])
    made = [imported_user(phone, _name_in(new[phone]), at) for phone in new if phone not in users]
    people = [*stored.values(), *Standing.of_new(made, keep_ids=False)]
    standings = {person.user.phone: person for person in people}
    entries = [
        imported.Entry(
            agent := standings[each.phone],
            company,
            each.joined_at,
            each.left_at,
            each.reason,
            each.office,
            _card_fields(each, agent.user),
        )
        for each in chain(*new.values())
    ]
    record(
        *imported.write(people, entries, {company.id: offices}, at),
        at=at,
        backfill=True,
    )


def _name_in(periods: list[Period]) -> str:
    return next(filter(None, (period.full_name for period in reversed(periods))), "")


def _card_fields(period: Period, user: User) -> CardFields:
    fields = CardFields(personnel_number=period.personnel_number, position=period.position)
    fields |= CardFields(left_because=period.left_because, email=period.email, note=period.note)
    if period.is_agreed:
        fields["end_reason"] = ExitGround.AGREED
    if period.full_name not in ("", user.full_name):
        fields["full_name"] = period.full_name
    return fields
