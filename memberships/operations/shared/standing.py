"""A user's type, selected agency and roles, which only ever move together (INV-AM6)."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from uuid import UUID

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


class Standing:
    """Change a locked user in memory, then `save` once. Only what differs is told."""

    def __init__(
        self, user: User, roles: Iterable[Grant], offices: Headships | None = None
    ) -> None:
        self.user, self._is_new = user, False
        self._stored_offices, self._offices = dict(offices or {}), dict(offices or {})
        self._stored_roles = frozenset(roles)
        self._stored_user = self._user_state()
        self._stored_access = (self._stored_roles, user.status, list(user.withheld_in))
        self.roles = {(role, company) for role, company in self._stored_roles if company}

    @classmethod
    def of_new(cls, users: Collection[User], *, keep_ids: bool) -> list["Standing"]:
        """For accounts that are yet to be saved. Without `keep_ids` an id may change here."""
        lost_accounts.carry_on(users, keep_ids=keep_ids)
        people = [cls(user, roles=[]) for user in users]
        for person in people:
            person._is_new = True
        return people

    @classmethod
    def of(cls, user: User) -> "Standing":
        return cls.of_each([user])[user.id]

    @classmethod
    def of_each(cls, users: Collection[User]) -> dict[UUID, "Standing"]:
        held: dict[UUID, dict[Grant, list[UUID]]] = {user.id: {} for user in users}
        stored = RoleAssignment.objects.filter(user__in=list(held))
        for user_id, role, company, ids in stored.values_list(
            "user", "role", "company", "office_ids"
        ):
            held[user_id][role, company] = ids
        return {user.id: cls(user, held[user.id], held[user.id]) for user in users}

    @property
    def agencies(self) -> set[UUID]:
        """Where the user has an Active membership."""
        return {company for role, company in self.roles if role == Role.AGENT}

    @property
    def companies(self) -> set[UUID]:
        """Where the user holds any role."""
        return {company for _, company in self.roles}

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
        """Every role there goes. Another agency is never selected on the agent's behalf."""
        self.roles = {grant for grant in self.roles if grant[1] != company_id}
        if self.user.company_id == company_id:
            self.user.company_id = None

    def save(self, at: datetime) -> list[Event]:
        """Write the user and their roles, and return the events that tell of the change."""
        _save_roles([self])
        # Where they have only now arrived, nothing can be withheld.
        stays = any(company in self.companies for _, company in self._stored_roles)
        withheld = access.withheld_roles(at=at).filter(user=self.user) if stays else []
        self.user.withheld_in = sorted({held.company_id for held in withheld if held.company_id})
        events = self._advance(at)
        self.user.save()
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
        """An operator gains no role. One who has roles from an earlier release can give them up."""
        gained = (self.roles if self._stored_roles else self._all_roles()) - self._stored_roles
        if gained and self.user.is_superuser:
            raise OperatorHoldsNoRole

    def _all_roles(self) -> set[Grant]:
        roles: set[Grant] = set(self.roles)
        if self.user.type in _PLATFORM_ROLE and not self.agencies:
            roles.add((_PLATFORM_ROLE[self.user.type], None))
        return roles


def save_standings(standings: Iterable[Standing], at: datetime) -> list[Event]:
    """`Standing.save` for an import: many people in a few statements, new accounts too."""
    people = list(standings)
    events = [event for person in people for event in person._advance(at)]
    fields = [f.name for f in User._meta.concrete_fields if not (f.primary_key or f.generated)]
    User.objects.bulk_create(
        [person.user for person in people],
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=fields,
        batch_size=db.INSERT_BATCH,
    )
    _save_roles(people)
    return events


def _save_roles(people: list[Standing]) -> None:
    losers: dict[Grant, list[User]] = defaultdict(list)
    for person in people:
        for grant in person._stored_roles - person._all_roles():
            losers[grant].append(person.user)
        for role, company_id in person._with_other_offices():
            held = person.user.roles.filter(role=role, company=company_id)
            held.update(office_ids=person._offices[role, company_id])
    for (role, company_id), users in losers.items():
        RoleAssignment.objects.filter(user__in=users, role=role, company=company_id).delete()
    gained = (
        RoleAssignment(
            user=person.user,
            role=role,
            scope=scope_of(company),
            company_id=company,
            office_ids=person._offices.get((role, company), []),
        )
        for person in people
        for role, company in person._all_roles() - person._stored_roles
    )
    RoleAssignment.objects.bulk_create(gained, batch_size=db.INSERT_BATCH)
