"""A user's type, selected agency and roles, which only ever change together (INV-AM6)."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from enum import StrEnum
from uuid import UUID

import msgspec

from memberships import access
from memberships.errors import OperatorHoldsNoRole
from memberships.events import (
    Grant,
    Headships,
    access_snapshot,
    account_known,
    scope_of,
    user_snapshot,
)
from memberships.models import RoleAssignment, User
from memberships.operations.shared import lost_accounts
from memberships.vocabulary import MANAGER_ROLES, Credential, Role, UserType
from outbox import db
from outbox.contract import Event

_PLATFORM_ROLE: dict[str, str] = {UserType.INVESTOR: Role.INVESTOR, UserType.AGENT: Role.AGENT}
_TAKE_ROLE = """
    DELETE FROM role_assignments
    WHERE user_id = ANY(%s::uuid[]) AND role = %s AND company_id IS NOT DISTINCT FROM %s::uuid
"""
_COLUMNS = [f.attname for f in User._meta.concrete_fields if not (f.primary_key or f.generated)]


class Tie(StrEnum):
    """A kind of record that connects a person with an agency, apart from their roles."""

    MEMBERSHIP = "Membership"
    PAST_PERIOD = "PastPeriod"
    DECISION = "Decision"
    PAUSE = "Pause"
    SCHEDULED_EXIT = "ScheduledExit"
    THING = "Thing"
    POSTING = "Posting"
    REQUEST = "Request"
    INVITATION = "Invitation"
    CLOSING = "Closing"


class _Reading(msgspec.Struct):
    """What the SQL function `standing_of` gives."""

    now: datetime
    roles: list[tuple[str, UUID | None, list[UUID]]]
    ties: list[tuple[Tie, UUID, UUID | None]]


class Standing:
    """A locked user's type, selected agency and roles.

    Change them in memory, then call `save` once. Only what has changed gets an event.
    """

    now: datetime
    """The database's time when `of` read it. Set it again after waiting for another lock."""

    def __init__(
        self, user: User, roles: Iterable[Grant], offices: Headships | None = None
    ) -> None:
        self.user, self._is_new = user, False
        self._stored_offices, self._offices = dict(offices or {}), dict(offices or {})
        self._stored_roles = frozenset(roles)
        self._stored_user, self._stored_columns = self._user_state(), dict(vars(user))
        self._ties: list[tuple[Tie, UUID, UUID | None]] | None = None
        self._stored_access = (self._stored_roles, user.status, list(user.withheld_in))
        self.roles = {(role, company) for role, company in self._stored_roles if company}

    @classmethod
    def of_new(cls, users: Collection[User], *, keep_ids: bool) -> list["Standing"]:
        """Return a standing for each unsaved user.

        Without `keep_ids`, a user may get the id of an account that a restore took away.
        """
        lost_accounts.carry_on(users, keep_ids=keep_ids)
        people = [cls(user, roles=[]) for user in users]
        for person in people:
            person._is_new = True
        return people

    @classmethod
    def of(cls, user: User) -> "Standing":
        """Read the user's roles, their ties and the clock, in one statement.

        The ties are not read again, so use the result for one step only.
        """
        [(text,)] = db.query("SELECT standing_of(%s)", [user.id])
        read = msgspec.json.decode(text, type=_Reading)
        held = {(role, company_id): office_ids for role, company_id, office_ids in read.roles}
        person = cls(user, held, held)
        person.now, person._ties = read.now.astimezone(UTC), read.ties
        return person

    @classmethod
    def of_each(cls, users: Collection[User]) -> dict[UUID, "Standing"]:
        """Read the roles of these users, but not their ties or the clock.

        Use it for many people, or for several steps in a row.
        """
        held: dict[UUID, dict[Grant, list[UUID]]] = {user.id: {} for user in users}
        stored = RoleAssignment.objects.filter(user__in=list(held))
        for user_id, role, company, ids in stored.values_list(
            "user", "role", "company", "office_ids"
        ):
            held[user_id][role, company] = ids
        return {user.id: cls(user, held[user.id], held[user.id]) for user in users}

    @property
    def agencies(self) -> set[UUID]:
        """Return the ids of the agencies where the user has an Active membership."""
        return {company for role, company in self.roles if role == Role.AGENT}

    @property
    def companies(self) -> set[UUID]:
        """Return the ids of the companies where the user holds any role."""
        return {company for _, company in self.roles}

    def may_have(self, company_id: UUID, *kinds: Tie) -> bool:
        """Return whether the user may have a tie of one of these kinds with the agency.

        False means that they had none when the step began, so the caller can skip its query.
        """
        ties = self._ties
        return ties is None or any(kind in kinds and at == company_id for kind, at, _id in ties)

    def may_still_have(self, row_id: UUID) -> bool:
        return self._ties is None or any(id_ == row_id for _kind, _company, id_ in self._ties)

    def untie(self, row_id: UUID) -> None:
        """Forget the tie to a row that the step has just closed, such as an invitation."""
        if self._ties:
            self._ties = [tie for tie in self._ties if tie[2] != row_id]

    def manager_role(self, company_id: UUID) -> str | None:
        return next((role for role in MANAGER_ROLES if (role, company_id) in self.roles), None)

    def offices_headed(self, company_id: UUID) -> set[UUID]:
        grant = Role.OFFICE_HEAD, company_id
        return set(self._offices[grant]) if grant in self.roles else set()

    def set_manager_role(
        self, company_id: UUID, role: str | None, office_ids: Collection[UUID] = ()
    ) -> None:
        self.roles -= {(held, company_id) for held in MANAGER_ROLES}
        if role:
            self.roles.add((role, company_id))
            self._offices[role, company_id] = sorted(office_ids)

    def enter(self, company_id: UUID) -> None:
        if not self.agencies:
            self.user.company_id = company_id
        self.roles.add((Role.AGENT, company_id))

    def exit(self, company_id: UUID) -> None:
        """Drop all the user's roles in the agency, and deselect it without selecting another."""
        self.roles = {grant for grant in self.roles if grant[1] != company_id}
        if self.user.company_id == company_id:
            self.user.company_id = None

    def save(self, at: datetime) -> list[Event]:
        """Write the user and their roles, and return the events that tell of the change."""
        _save_roles([self])
        # No role can be withheld in an agency that they have only just joined.
        stays = any(company in self.companies for _, company in self._stored_roles)
        withheld = access.withheld_roles(at=at).filter(user=self.user) if stays else []
        self.user.withheld_in = sorted({held.company_id for held in withheld if held.company_id})
        events = self._advance(at)
        then, now = self._stored_columns, vars(self.user)
        changed = [name for name in _COLUMNS if now.get(name) != then.get(name)]
        self.user.save(update_fields=None if self.user._state.adding else changed)
        return events

    def _user_state(self) -> tuple[object, ...]:
        return self.user.type, self.user.status, self.user.company_id, self.user.erased_at

    def _advance(self, at: datetime) -> list[Event]:
        """Raise the user's versions for what has changed, and return an event for each."""
        user, roles, is_new = self.user, self._all_roles(), self._is_new
        self._check_operator()
        events: list[Event] = [account_known(Credential.ACCOUNT, user)] if is_new else []
        if is_new or self._user_state() != self._stored_user:
            user.version, user.updated_at = user.version + 1, at
            events.append(user_snapshot(user))
        is_same = (frozenset(roles), user.status, user.withheld_in) == self._stored_access
        if is_new or not is_same or self._with_other_offices():
            user.access_version, user.updated_at = user.access_version + 1, at
            events.append(access_snapshot(user, roles, self._offices))
        return events

    def _with_other_offices(self) -> list[Grant]:
        kept = self._stored_roles & self.roles
        return [each for each in kept if self._offices.get(each) != self._stored_offices.get(each)]

    def _check_operator(self) -> None:
        """Refuse to give an operator a role. Roles from an earlier release can be removed."""
        gained = (self.roles if self._stored_roles else self._all_roles()) - self._stored_roles
        if gained and self.user.is_superuser:
            raise OperatorHoldsNoRole

    def _all_roles(self) -> set[Grant]:
        roles: set[Grant] = set(self.roles)
        if self.user.type in _PLATFORM_ROLE and not self.agencies:
            roles.add((_PLATFORM_ROLE[self.user.type], None))
        return roles


def save_standings(standings: Iterable[Standing], at: datetime) -> list[Event]:
    """Save many standings, new accounts included, in a few statements. Imports use this."""
    people = list(standings)
    events = [event for person in people for event in person._advance(at)]
    User.objects.bulk_create(
        [person.user for person in people],
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=_COLUMNS,
        batch_size=db.INSERT_BATCH,
    )
    _save_roles(people)
    return events


def _save_roles(people: list[Standing]) -> None:
    losers: dict[Grant, list[UUID]] = defaultdict(list)
    for person in people:
        for grant in person._stored_roles - person._all_roles():
            losers[grant].append(person.user.id)
        for role, company_id in person._with_other_offices():
            held = person.user.roles.filter(role=role, company=company_id)
            held.update(office_ids=person._offices[role, company_id])
    for (role, company_id), user_ids in losers.items():
        db.query(_TAKE_ROLE, [db.as_array(user_ids), role, company_id])
    gained = [
        {
            "user_id": person.user.id,
            "role": role,
            "scope": scope_of(company),
            "company_id": company,
            "office_ids": person._offices.get((role, company), []),
        }
        for person in people
        for role, company in sorted(person._all_roles() - person._stored_roles, key=str)
    ]
    db.insert(RoleAssignment, gained)
