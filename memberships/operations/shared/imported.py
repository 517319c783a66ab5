"""Writing imported memberships, with the dates from their file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID, uuid4

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX

from memberships.contracts import MembershipChanged
from memberships.events import Fact, MembershipImportedEvent
from memberships.models import CardFields, Company, Membership, User
from memberships.operations import items
from memberships.operations.shared import admission, postings
from memberships.operations.shared.card_life import new_card
from memberships.operations.shared.office_list import OfficeList
from memberships.operations.shared.standing import Standing, save_standings
from memberships.vocabulary import MembershipStatus, UserStatus, UserType
from outbox import db, versions


@dataclass(frozen=True, slots=True)
class Entry:
    agent: Standing
    company: Company
    joined_at: datetime
    left_at: datetime | None
    reason: str | None
    office: str
    card: CardFields
    id: UUID | None = None


def write(
    people: Iterable[Standing],
    entries: list[Entry],
    offices: Mapping[UUID, OfficeList],
    at: datetime,
) -> list[Fact]:
    """Save these people and their periods. List each person's `entries` oldest first."""
    seen = versions.seen(MembershipChanged, [entry.id for entry in entries if entry.id])
    memberships, cards = [], []
    for entry in entries:
        period = imported_membership(
            entry.agent, entry.company, entry.joined_at, entry.left_at, entry.reason, at=at
        )
        period.id = entry.id or uuid4()
        period.version += seen.get(period.id, 0)
        office = None
        if entry.office:
            office = offices[entry.company.id].named(
                entry.office, at, may_be_closed=bool(entry.left_at)
            )
        memberships.append(period)
        cards.append(new_card(period, entry.card, office=office))
    facts: list[Fact] = [*save_standings(people, at)]
    facts += map(MembershipImportedEvent, db.insert_objects(memberships))
    facts += admission.follow_import(memberships, at)
    items.issue_usual(db.insert_objects(cards))
    return facts + postings.open_imported(cards)


def analyse() -> None:
    """Update the planner's statistics for the tables that an import fills.

    Autovacuum has not seen the new rows yet. Plans made for the nearly empty tables of a new
    installation would scan them whole for every imported row, and on the pages opened next.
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
    """Return an unsaved membership. For an Active one, also update `agent` in memory."""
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


def imported_user(phone: str, full_name: str, at: datetime) -> User:
    """Return an unsaved agent's account with no usable password."""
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
