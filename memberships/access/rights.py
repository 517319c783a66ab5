"""What each role allows, and what a caller may do in an agency at the moment of asking."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from memberships.access.callers import Actor, Caller
from memberships.access.working import company_ids, live_roles, working_keys
from memberships.errors import NotFound, PermissionDenied
from memberships.models import Card, Company, RoleAssignment
from memberships.vocabulary import MANAGER_ROLES, Role

VIEW_USERS = "identity.users.view"
MANAGE_USERS = "identity.users.manage"
MANAGE_MANAGERS = "identity.managers.manage"
MEMBER = "identity.agency.member"
SIGNED_IN = "identity.signed-in"
"""The permission that every person holds, even one who has no role."""

VIEW_OFFICE = "identity.users.view, for the agency or for an office"
MANAGE_OFFICE = "identity.users.manage, for the agency or for an office"
"""The two permissions that the head of an office also holds.

`VIEW_USERS` and `MANAGE_USERS` mean the whole agency. Code that asks for `VIEW_OFFICE` or
`MANAGE_OFFICE` instead must keep to `Rights.office_ids`.
"""
_FOR_AN_OFFICE = {VIEW_USERS: VIEW_OFFICE, MANAGE_USERS: MANAGE_OFFICE}

_PLATFORM = frozenset({"catalog.view", "chessboard.view"})
_AGENCY = _PLATFORM | {MEMBER, "chessboard.book", "crm.processes.work"}
_MANAGER = _AGENCY | {VIEW_USERS, MANAGE_USERS}
_IN_AGENCY: dict[str, frozenset[str]] = {
    Role.AGENT: _AGENCY,
    Role.OFFICE_HEAD: _AGENCY,
    Role.ADMIN: _MANAGER,
    Role.HEAD: _MANAGER | {MANAGE_MANAGERS},
}
_BUILT_IN = frozenset([SIGNED_IN]).union(*_IN_AGENCY.values())
PERMISSION_PATTERN = "[A-Za-z0-9.:_-]{1,100}"

Rows = TypeVar("Rows", bound=QuerySet[Any])


@dataclass(frozen=True)
class Rights:
    """What one caller may do in one agency. Queries about an agency take it in place of an id."""

    company_id: UUID
    permissions: frozenset[str]
    office_ids: frozenset[UUID] | None = None
    """The offices that the caller heads, or None if they are not the head of an office."""
    head_id: UUID | None = None
    """The caller's id, if they are the head of an office."""

    @classmethod
    def over_agency(cls, company_id: UUID, permissions: frozenset[str]) -> "Rights":
        implied = {_FOR_AN_OFFICE[each] for each in permissions & _FOR_AN_OFFICE.keys()}
        return cls(company_id, permissions | implied)

    def __contains__(self, permission: str) -> bool:
        return permission in self.permissions

    def require(self, permission: str) -> None:
        """Refuse unless the caller has this permission.

        A caller with no rights here gets `NotFound`, so they cannot tell that the agency exists.
        """
        if permission not in self:
            raise PermissionDenied if self.permissions else NotFound

    def limit(
        self,
        rows: Rows,
        *,
        by: str = "company_id",
        needs: str = VIEW_USERS,
        in_office: Callable[["Rights"], Q] | None = None,
    ) -> Rows:
        """Filter `rows` to those that the caller may see.

        `by` is the field that names their agency. `in_office` says which rows belong to the
        caller's offices. Without it, the head of an office is refused.
        """
        if needs not in self and in_office and self.office_ids is not None:
            return rows.filter(in_office(self), **{by: self.company_id})
        self.require(needs)
        return rows.filter(**{by: self.company_id})

    def within(self, office_id: UUID | None) -> "Rights":
        """Narrow these rights to what the head of one office would see, to filter a list by it."""
        if office_id is None:
            return self
        self.require(VIEW_OFFICE)
        reached = frozenset([office_id] if self.covers(office_id) else [])
        return Rights(self.company_id, self.permissions - {VIEW_USERS}, reached)

    def over_all_offices(self) -> "Rights":
        """Return the right to view the whole agency, even for the head of an office.

        The code that uses it must decide what the caller may be told about other offices.
        """
        self.require(VIEW_OFFICE)
        return Rights.over_agency(self.company_id, frozenset([VIEW_USERS]))

    def covers(self, office_id: UUID | None) -> bool:
        """Return whether the caller's rights extend to this office.

        Someone with no office is covered only by the managers of the whole agency.
        """
        return self.office_ids is None or office_id in self.office_ids

    def people(self) -> QuerySet[Any]:
        """Return a subquery of the users whose current or last office is one of the caller's."""
        cards = Card.objects.filter(
            latest_office__in=self.office_ids or (), agent_user__isnull=False
        )
        return cards.values("agent_user")

    def covers_person(self, user_id: UUID) -> bool:
        return self.office_ids is None or self.people().filter(agent_user=user_id).exists()

    def reach(self, role: str | None) -> bool:
        """Whether the caller may act on someone who holds this role, or is invited to it."""
        return permission_over(role) in self

    def require_reach(self, role: str | None) -> None:
        if not self.reach(role):
            raise PermissionDenied(_("Only a head can do this to a manager."))


def of_office(field: str) -> Callable[[Rights], Q]:
    """Return an `in_office` filter for rows whose `field` is one of the caller's offices."""
    return lambda rights: Q((f"{field}__in", rights.office_ids))


def of_people(field: str) -> Callable[[Rights], Q]:
    """Return an `in_office` filter for rows whose `field` is a person in the caller's offices."""
    return lambda rights: Q((f"{field}__in", rights.people()))


@dataclass(frozen=True)
class Holding:
    """A person's live roles in one agency, or all their roles for the platform at large."""

    roles: Collection[str]
    in_agency: bool
    needs_second_factor: bool = False
    """Whether the agency requires its managers to use a second factor."""
    office_ids: Collection[UUID] = ()
    """The offices that the person heads."""

    def counting_for(self, caller: Caller) -> frozenset[str]:
        if self.needs_second_factor and caller.is_single_factor:
            return frozenset(self.roles).difference(MANAGER_ROLES)
        return frozenset(self.roles)

    def permissions(self, caller: Caller) -> frozenset[str]:
        roles = self.counting_for(caller)
        return frozenset().union(*(permissions_of(r, in_agency=self.in_agency) for r in roles))

    def rights(self, caller: Caller, company_id: UUID) -> Rights:
        held = self.permissions(caller)
        if Role.OFFICE_HEAD in self.counting_for(caller):
            return Rights(
                company_id,
                held.union(_FOR_AN_OFFICE.values()),
                frozenset(self.office_ids),
                caller.id,
            )
        return Rights.over_agency(company_id, held)

    def passes_check(self, caller: Caller, permission: str, office_id: UUID | None = None) -> bool:
        """Return whether `/access/check` allows the caller this permission.

        An operator passes only for `SIGNED_IN`, and a key never passes.
        """
        if permission == SIGNED_IN:
            return not caller.is_key
        held = self.permissions(caller)
        if office_id in self.office_ids and Role.OFFICE_HEAD in self.counting_for(caller):
            held = held.union(_FOR_AN_OFFICE)
        return not (caller.is_superuser or caller.is_key) and permission in held


def holding_of(user_id: UUID, company_id: UUID | None) -> Holding:
    """Return a user's live roles in an agency, or all their roles if `company_id` is None.

    A pause shuts someone out of one agency only, so a withheld role still counts platform-wide.
    """
    if company_id is None:
        anywhere = RoleAssignment.objects.filter(user=user_id).values_list("role", flat=True)
        return Holding(set(anywhere), in_agency=False)
    held = live_roles().filter(user=user_id, company=company_id)
    rows = list(held.values_list("role", "company__requires_second_factor", "office_ids"))
    return Holding(
        {role for role, _is_strict, _ids in rows},
        in_agency=True,
        needs_second_factor=any(is_strict for _role, is_strict, _ids in rows),
        office_ids=[id_ for _role, _is_strict, ids in rows for id_ in ids],
    )


def permission_over(role: str | None) -> str:
    return MANAGE_MANAGERS if role in MANAGER_ROLES else MANAGE_OFFICE


def permissions_of(role: str, *, in_agency: bool) -> frozenset[str]:
    """What a role allows in the agency where it is held, or on the platform at large."""
    if in_agency:
        declared = (name for name, roles in settings.PIN_PERMISSIONS.items() if role in roles)
        return _IN_AGENCY.get(role, frozenset()).union(declared)
    return _PLATFORM if role in Role.values else frozenset()


def is_known(permission: str) -> bool:
    return permission in _BUILT_IN or permission in settings.PIN_PERMISSIONS


def needs_agency(permission: str) -> bool:
    return permission != SIGNED_IN and permission not in _PLATFORM


def check_declared() -> None:
    """Validate the names and roles in `PIN_PERMISSIONS`, at start-up."""
    for name, roles in settings.PIN_PERMISSIONS.items():
        if name in _BUILT_IN:
            raise ImproperlyConfigured(
                f"PIN_PERMISSIONS cannot redefine {name}, which is built in."
            )
        if not re.fullmatch(PERMISSION_PATTERN, name):
            raise ImproperlyConfigured(
                f"PIN_PERMISSIONS has the name {name!r}. Use up to 100 letters, digits and . : _ -"
            )
        if unknown := sorted(set(roles).difference(_IN_AGENCY)):
            raise ImproperlyConfigured(
                f"PIN_PERMISSIONS gives {name} to {unknown}; the roles are {', '.join(_IN_AGENCY)}."
            )


def holdings_of(user_id: UUID) -> dict[UUID, Holding]:
    """Return the user's live roles in each agency where they may work now."""
    return {id_: holding_of(user_id, id_) for id_ in sorted(company_ids(Caller(user_id)))}


def permissions(actor: Actor, company_id: UUID) -> frozenset[str]:
    """Return the permissions that the actor holds over the whole agency."""
    return rights_of(actor, company_id).permissions.difference(_FOR_AN_OFFICE.values())


def rights_of(actor: Actor, company_id: UUID) -> Rights:
    """Return the actor's rights in an agency.

    A platform operator has a head's rights in every agency. An agency's key has an administrator's,
    without `MANAGE_USERS` if it is read-only.
    """
    caller, held = Caller.of(actor), frozenset[str]()
    if caller.is_operator:
        known = Company.objects.filter(id=company_id)
        if caller.is_single_factor:
            known = known.exclude(requires_second_factor=True)
        held = _IN_AGENCY[Role.HEAD] if known.exists() else held
    elif not caller.is_key:
        return holding_of(caller.id, company_id).rights(caller, company_id)
    elif key := working_keys().filter(actor=caller.id, company=company_id).first():
        held = _MANAGER if key.can_write else _MANAGER - {MANAGE_USERS}
    return Rights.over_agency(company_id, held)


def lacks_second_factor(actor: Actor, company_id: UUID | None) -> bool:
    """Return whether the actor is denied some rights because they used no second factor.

    With no `company_id`, the question is about their rights on the platform.
    """
    caller = Caller.of(actor)
    if not caller.is_single_factor:
        return False
    if caller.is_operator:
        strict = Company.objects.filter(requires_second_factor=True)
        return company_id is not None and strict.filter(id=company_id).exists()
    if caller.is_superuser or company_id is None:
        return caller.is_superuser
    held = holding_of(caller.id, company_id)
    return held.counting_for(caller) != set(held.roles)


def require(actor: Actor, company_id: UUID, permission: str) -> Rights:
    """Return all the actor's rights in the agency, or refuse if they lack this permission."""
    rights = rights_of(actor, company_id)
    if permission not in rights:
        _check_second_factor(actor, company_id)
    rights.require(permission)
    return rights


def require_operator(actor: Actor) -> None:
    if not Caller.of(actor).is_operator:
        _check_second_factor(actor, None)
        raise PermissionDenied


def require_person(actor: Actor) -> None:
    """Refuse an actor that is a key.

    Use it for any step that would let a leaked key become a person, or outlive its own revocation.
    """
    if actor.is_key:
        raise PermissionDenied(_("Only a person can do this, and not a key."))


def require_person_or_source(actor: Actor) -> None:
    """Refuse any key except a source key.

    A source key is trusted with more, since it can already become anyone but an operator.
    """
    if not Caller.of(actor).is_source:
        require_person(actor)


def require_source(actor: Actor) -> None:
    """Refuse anyone but a source key or a human operator, who alone own people's profiles."""
    require_operator(actor)
    if actor.is_key and not Caller.of(actor).is_source:
        raise PermissionDenied(_("This needs a source key, or an operator who is a person."))


def _check_second_factor(actor: Actor, company_id: UUID | None) -> None:
    if lacks_second_factor(actor, company_id):
        raise PermissionDenied(_("This needs a second factor. Set one up under “My account”."))
