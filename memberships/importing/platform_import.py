"""Imports a whole platform under its own ids. What is already stored is left as it is."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from operator import attrgetter
from uuid import UUID

from django.conf import settings
from django.db import connection

from memberships import access, audit
from memberships.contracts import CompanyChanged
from memberships.events import Fact, company_changed, company_known, record
from memberships.importing.platform_checks import (
    PEOPLE_AT_ONCE,
    Error,
    NewRows,
    check_batch,
    unsaved_user,
)
from memberships.importing.staged_platform import (
    People,
    Platform,
    UserRow,
)
from memberships.models import AuditEntry, Company, OidcLink
from memberships.operations.companies import suspend
from memberships.operations.managers import grant_manager_role
from memberships.operations.shared import (
    imported,
    lost_accounts,
)
from memberships.operations.shared.admission import Ground, Way
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.imported import analyse
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.office_list import OfficeList
from memberships.operations.shared.standing import Standing
from memberships.vocabulary import CompanyStatus
from outbox import db, versions

WRITERS = 3
"""The number of writing threads. One builds its rows while PostgreSQL stores the others'."""


def import_platform(platform: Platform, progress: Callable[[int], object]) -> list[Error]:
    """Import the platform, and return the errors that stopped it, if any.

    Call it once `plan` has found no errors. It stops at any that has arisen since. All of a
    person's rows are written in their batch's transaction, so it can be stopped and run again.
    """
    companies = _add_companies(platform)
    with ThreadPoolExecutor(WRITERS) as writers:
        running: deque[Future[list[Error]]] = deque()
        offices: set[tuple[UUID, str]] = set()
        for number, people in enumerate(platform.people(PEOPLE_AT_ONCE)):
            # Two transactions that made the same offices would wait for each other.
            goes_alone = not (named := _offices_named(people)) <= offices
            offices |= named
            if errors := _wait_for(running, leaving=0 if goes_alone else WRITERS - 1):
                return errors
            running.append(writers.submit(_import_some, platform, people, companies, progress))
            if (goes_alone or number == 0) and (errors := _wait_for(running, leaving=0)):
                return errors
            if number in (0, 9, 99):
                analyse()
        if errors := _wait_for(running, leaving=0):
            return errors
    _suspend(platform)
    analyse()
    return []


def _wait_for(running: deque[Future[list[Error]]], *, leaving: int) -> list[Error]:
    while len(running) > leaving:
        if errors := running.popleft().result():
            return errors
    return []


def _offices_named(people: People) -> set[tuple[UUID, str]]:
    named = {(each.company_id, each.office) for each in people.memberships if each.office}
    return named | {(each.company_id, name) for each in people.managers for name in each.offices}


def _import_some(
    platform: Platform,
    people: People,
    companies: dict[UUID, Company],
    progress: Callable[[int], object],
) -> list[Error]:
    with closing(connection), operation():
        news = check_batch(platform, people, access.lock_users(*people.users), companies)
        if news.errors:
            return news.errors
        _write(news, companies)
    progress(len(people.users))
    return []


@operation()
def _add_companies(platform: Platform) -> dict[UUID, Company]:
    """Create the new companies, and return all of the platform's companies by id.

    Each starts as Active, since a suspended company admits nobody. `_suspend` runs at the end.
    """
    stored, at = Company.objects.in_bulk(list(platform.companies)), db.now()
    active = CompanyStatus.ACTIVE
    new = [
        Company(
            id=row.id,
            external_id=row.external_id,
            name=row.name,
            type=row.type,
            status=active,
            time_zone=row.time_zone,
        )
        for row in platform.companies.values()
        if row.id not in stored
    ]
    seen = versions.seen(CompanyChanged, [company.id for company in new])
    for company in new:
        company.version = seen[company.id]
    facts: list[Fact] = [
        audit.entry(audit.Action.COMPANY_CREATED, at=at, actor_id=None, company_id=each.id)
        for each in new
    ]
    facts += map(company_changed, new)
    facts += [company_known(company) for company in new if company.external_id]
    Company.objects.bulk_create(new, batch_size=db.INSERT_BATCH)
    record(*facts, at=at, backfill=True)
    return stored | {company.id: company for company in new}


@operation()
def _suspend(platform: Platform) -> None:
    """Suspend the companies that the files mark as Suspended.

    Also suspend any that was suspended when a restore lost it. One that has been suspended before
    is skipped, because it may have been reactivated since.
    """
    ids = [row.id for row in platform.companies.values() if row.status == CompanyStatus.SUSPENDED]
    ids += lost_accounts.end_companies(list(platform.companies))
    earlier = AuditEntry.objects.filter(company__in=ids, action=audit.Action.SUSPENDED)
    due = Company.objects.filter(id__in=ids).exclude(id__in=earlier.values("company"))
    for company in due.order_by("id").select_for_update(no_key=True):
        suspend(company, db.now(), backfill=True)


def _write(news: NewRows, companies: dict[UUID, Company]) -> None:
    at, facts = db.now(), list[Fact]()
    touched = {m.agent_user_id for m in news.memberships} | {m.user_id for m in news.managers}
    people = Standing.of_each([user for id_, user in news.stored.items() if id_ in touched])
    made = [unsaved_user(row, at) for row in news.users]
    facts += [
        audit.entry(audit.Action.USER_CREATED, at=at, actor_id=None, subject_id=user.id)
        for user in made
    ]
    people |= {person.user.id: person for person in Standing.of_new(made, keep_ids=True)}
    offices = _lock_offices(news)
    for role in news.managers:
        headed = [offices[role.company_id].named(name, at) for name in role.offices]
        person, company = people[role.user_id], companies[role.company_id]
        facts += grant_manager_role(
            person, company, role.role, Ground(Way.FILE), None, at, set(filter(None, headed))
        )
    entries = [
        imported.Entry(
            people[m.agent_user_id],
            companies[m.company_id],
            m.joined_at,
            m.left_at,
            m.leave_reason,
            m.office,
            {},
            m.id,
        )
        for m in sorted(news.memberships, key=attrgetter("joined_at", "row"))
    ]
    facts += imported.write(people.values(), entries, offices, at)
    record(*facts, *_link(news.users, at), at=at, backfill=True)


def _link(users: list[UserRow], at: datetime) -> list[Fact]:
    links = OidcLink.objects.bulk_create(
        OidcLink(
            user_id=u.id, issuer=settings.PIN_OIDC_ISSUER, subject=u.subject, is_by_phone=False
        )
        for u in users
        if u.subject
    )
    return [audit.entry(audit.Action.LINKED, at=at, actor_id=None, subject_id=e.pk) for e in links]


def _lock_offices(news: NewRows) -> dict[UUID, OfficeList]:
    naming = {each.company_id for each in news.managers if each.offices}
    naming |= {each.company_id for each in news.memberships if each.office}
    return {id_: OfficeList(lock_company(id_, shared=True).id) for id_ in sorted(naming)}
