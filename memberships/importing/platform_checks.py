"""Checks a platform's files against the database, and finds the rows that are new."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Q

from memberships import audit
from memberships.importing.staged_platform import (
    CompanyRow,
    ManagerRow,
    MembershipRow,
    People,
    Platform,
    UserRow,
)
from memberships.lib.periods import overlapping_pairs
from memberships.models import AuditEntry, Company, Membership, Office, OidcLink, User
from memberships.operations.shared import (
    admission,
    erased_identities,
    lost_accounts,
)
from memberships.operations.shared.imported import imported_user
from memberships.operations.shared.office_list import OfficeList
from memberships.vocabulary import AGENCY_TYPES, CompanyStatus, CompanyType, Role, UserType
from outbox import db

PEOPLE_AT_ONCE = 500
MOST_ERRORS = 10_000
"""The number of errors after which checking stops, so that they do not fill the memory."""
_ERASED = "The user with this id has been erased, and that is final."
_SUSPENDED = "The company is already stored as suspended. Reactivate it first."


Error = tuple[str, int, str]
"""The file, the row and the cause."""


@dataclass
class NewRows:
    """The rows about one batch of people that are in the files and not yet in the database."""

    stored: dict[UUID, User]
    users: list[UserRow] = field(default_factory=list)
    managers: list[ManagerRow] = field(default_factory=list)
    memberships: list[MembershipRow] = field(default_factory=list)
    errors: list[Error] = field(default_factory=list)


@dataclass
class Plan:
    counts: dict[str, int]
    """The number of new rows in each file."""
    errors: list[Error]
    unread_subjects: int = 0
    """The number of OIDC subjects that are ignored, since their users are stored without them."""


def plan(platform: Platform) -> Plan:
    """Check the platform against the database and count its new rows, without storing anything."""
    companies = Company.objects.in_bulk(list(platform.companies))
    counts = dict.fromkeys(["companies", "users", "managers", "memberships"], 0)
    counts["companies"] = len(platform.companies) - len(companies)
    found = Plan(
        counts,
        [*_headless(platform, companies), *_renamed("companies", platform.companies, companies)],
    )
    for people in platform.people(PEOPLE_AT_ONCE):
        news = check_batch(platform, people, User.objects.in_bulk(people.users), companies)
        found.errors += news.errors
        if len(found.errors) > MOST_ERRORS:
            break
        for name in ("users", "managers", "memberships"):
            counts[name] += len(getattr(news, name))
        given = {
            (id_, people.users[id_].subject) for id_ in news.stored if people.users[id_].subject
        }
        linked = OidcLink.objects.filter(user__in=[id_ for id_, _subject in given])
        found.unread_subjects += len(given.difference(linked.values_list("user", "subject")))
    return found


def _headless(platform: Platform, stored: dict[UUID, Company]) -> Iterator[Error]:
    """Yield an error for each new Active agency that has no head in the files.

    A stored company is skipped, since it has passed this check and its heads may have changed.
    """
    for row in platform.companies.values():
        is_working_agency = row.status == CompanyStatus.ACTIVE and row.type in AGENCY_TYPES
        if is_working_agency and not (row.id in platform.headed or row.id in stored):
            cause = "It is Active and has no agency_head. Give it one, or mark it as Suspended."
            yield "companies", row.row, cause


def check_batch(
    platform: Platform, people: People, stored: dict[UUID, User], companies: dict[UUID, Company]
) -> NewRows:
    """Return the new rows about these people, and their errors. `stored` are their accounts."""
    news = NewRows(stored, [user for id_, user in people.users.items() if id_ not in stored])
    news.errors += _taken(news.users)
    news.errors += _renamed("users", people.users, stored)
    # The audit log is used, so that a second run gives back no role that has since been removed.
    appointed = AuditEntry.objects.filter(subject__in=list(stored), action=audit.Action.APPOINTED)
    held = set(appointed.values_list("subject", "company"))
    given = people.memberships
    theirs = Q(agent_user__in=list(stored)) | Q(id__in=[each.id for each in given])
    columns = ("id", "agent_user", "company", "joined_at", "left_at", "leave_reason")
    known = {
        row[0]: MembershipRow(0, *row)
        for row in Membership.objects.filter(theirs).values_list(*columns)
    }
    news.managers = [
        each for each in people.managers if (each.user_id, each.company_id) not in held
    ]
    news.errors += [
        ("managers", each.row, cause)
        for each in news.managers
        if (cause := _why_no_role(stored.get(each.user_id)) or _if_suspended(each, companies))
    ]
    for period in given:
        if period.id not in known:
            news.memberships.append(period)
        agent = stored.get(period.agent_user_id) or people.users[period.agent_user_id]
        company = companies.get(period.company_id) or platform.companies.get(period.company_id)
        if cause := _problem(period, known.get(period.id), agent, company):
            news.errors.append(("memberships", period.row, cause))
    news.errors += _not_readmitted(news, companies)
    news.errors += _in_closed_offices(news)
    news.errors += _overlaps([*news.memberships, *known.values()])
    return news


def _renamed(file: str, rows: Mapping[UUID, Any], stored: Mapping[UUID, Any]) -> Iterator[Error]:
    """Yield an error for each id whose UUID belongs to a row that now has another external id.

    A derived UUID stays with its row, even if the external id later passes to another.
    """
    for id_, row in rows.items():
        if (
            row.external_id
            and id_ in stored
            and stored[id_].external_id not in (None, row.external_id)
        ):
            cause = (
                f"This id was that of {id_}, whose externalId is now “{stored[id_].external_id}”."
            )
            yield file, row.row, cause


def _taken(new: list[UserRow]) -> Iterator[Error]:
    owners = User.objects.filter(phone__in=[user.phone for user in new])
    phones = dict(owners.values_list("phone", "id"))
    subjects = [user.subject for user in new if user.subject]
    links = OidcLink.objects.filter(issuer=settings.PIN_OIDC_ISSUER, subject__in=subjects)
    linked = dict(links.values_list("subject", "user"))
    erased = erased_identities.among_external_ids({user.external_id for user in new})
    for user in new:
        if user.external_id in erased:
            yield "users", user.row, _ERASED
        if user.phone in phones:
            yield "users", user.row, f"This phone belongs to the user {phones[user.phone]}."
        if user.subject in linked:
            yield "users", user.row, f"This subject is linked to the user {linked[user.subject]}."


def _in_closed_offices(news: NewRows) -> Iterator[Error]:
    named = [("managers", each, name) for each in news.managers for name in each.offices]
    working = [("memberships", m, m.office) for m in news.memberships if m.office and not m.left_at]
    uses: list[tuple[str, Any, str]] = [*named, *working]
    closed = Office.objects.filter(company__in={use[1].company_id for use in uses}, is_closed=True)
    lists = {id_: OfficeList(id_) for id_ in closed.values_list("company", flat=True)}
    for file, each, name in uses:
        office = each.company_id in lists and lists[each.company_id].find(name)
        if office and office.is_closed:
            yield file, each.row, f"The office “{name}” is closed."


def _not_readmitted(news: NewRows, companies: dict[UUID, Company]) -> Iterator[Error]:
    """Yield an error for each new role or open membership that the rules for coming back refuse.

    Only stored users, and those whom a restore lost, are checked. A manager's row has no date, so
    it never overrides a decision.
    """
    new: dict[UUID, User] = {}
    if lost_accounts.are_any():
        at = db.now()
        new = {row.id: unsaved_user(row, at) for row in news.users}
    erased = lost_accounts.recognise(list(new.values()))
    for row in (each for each in news.users if new.get(each.id) in erased):
        yield "users", row.row, _ERASED
    users = news.stored | new
    gains: list[tuple[str, Any, UUID, str, datetime | None]] = [
        *(("managers", m, m.user_id, m.role, None) for m in news.managers),
        *(
            ("memberships", m, m.agent_user_id, Role.AGENT, m.joined_at)
            for m in news.memberships
            if not m.left_at
        ),
    ]
    known = [gain for gain in gains if gain[2] in users]
    barred = admission.with_decisions(
        [(users[id_].id, row.company_id) for _file, row, id_, *_rest in known]
    )
    for file, row, id_, role, since in known:
        company = companies.get(row.company_id) or Company(
            id=row.company_id, type=CompanyType.AGENCY, status=CompanyStatus.ACTIVE
        )
        is_asked = file == "managers" or (users[id_].id, company.id) in barred
        if (
            is_asked
            and company.status == CompanyStatus.ACTIVE
            and (cause := admission.import_obstacle(users[id_], company, role, since))
        ):
            yield file, row.row, cause


def unsaved_user(row: UserRow, at: datetime) -> User:
    """Return an unsaved user for the row."""
    user = imported_user(row.phone, row.full_name, at)
    user.id, user.type, user.email, user.external_id = row.id, row.type, row.email, row.external_id
    return user


def _if_suspended(role: ManagerRow, companies: dict[UUID, Company]) -> str:
    if (
        company := companies.get(role.company_id)
    ) is None or company.status == CompanyStatus.ACTIVE:
        return ""
    if company.closed_at:
        return "The company has been closed. Reopen it first."
    return _SUSPENDED


def _why_no_role(user: User | UserRow | None) -> str:
    if isinstance(user, User) and user.erased_at:
        return "This user has been erased, and that is final."
    if isinstance(user, User) and user.is_superuser:
        return "This user is a platform operator, who cannot hold a role."
    return ""


def _problem(
    period: MembershipRow,
    stored: MembershipRow | None,
    agent: User | UserRow,
    company: Company | CompanyRow | None,
) -> str:
    if stored:
        # A membership that was imported open, and has since ended in PIN, still matches its row.
        same = ["agent_user_id", "company_id", "joined_at"]
        same += ["left_at", "leave_reason"] if period.left_at else []
        differing = [name for name in same if getattr(period, name) != getattr(stored, name)]
        return f"This id is already stored, with another {differing[0]}." if differing else ""
    if cause := _why_no_role(agent):
        return cause
    if period.left_at is None and agent.type != UserType.AGENT:
        return f"An Active membership needs an Agent, and this user's type is {agent.type}."
    if company and company.type not in AGENCY_TYPES:
        return f"A company of the type {company.type} has no agents."
    if isinstance(company, Company) and company.status != CompanyStatus.ACTIVE:
        return _SUSPENDED
    return ""


def _overlaps(periods: list[MembershipRow]) -> Iterator[Error]:
    place = attrgetter("agent_user_id", "company_id")
    for _place, theirs in groupby(sorted(periods, key=place), place):
        for pair in overlapping_pairs(theirs, attrgetter("joined_at", "left_at")):
            first, second = sorted(pair, key=attrgetter("row"))
            yield "memberships", second.row, f"This period overlaps the membership {first.id}."
