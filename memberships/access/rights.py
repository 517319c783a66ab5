"""What each role allows, and what a caller may do in an agency at the moment of asking."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from memberships.access.callers import Actor, Caller
from memberships.access.working import live_roles, working_keys
from memberships.errors import NotFound, PermissionDenied
from memberships.models import Company, RoleAssignment
from memberships.vocabulary import MANAGER_ROLES, Role

VIEW_USERS = "identity.users.view"
MANAGE_USERS = "identity.users.manage"
MANAGE_MANAGERS = "identity.managers.manage"
MEMBER = "identity.agency.member"

_PLATFORM = frozenset({"catalog.view", "chessboard.view"})
_AGENCY = _PLATFORM | {MEMBER, "chessboard.book", "crm.processes.work"}
_MANAGER = _AGENCY | {VIEW_USERS, MANAGE_USERS}
_IN_AGENCY: dict[str, frozenset[str]] = {
    Role.AGENT: _AGENCY,
    Role.ADMIN: _MANAGER,
    Role.HEAD: _MANAGER | {MANAGE_MANAGERS},
}

Rows = TypeVar("Rows", bound=QuerySet[Any])


@dataclass(frozen=True)
class Rights:
    """What one caller may do in one agency. Queries about an agency take it in place of an id."""

    company_id: UUID
    permissions: frozenset[str]

    def __contains__(self, permission: str) -> bool:
        return permission in self.permissions

    def require(self, permission: str) -> None:
        """To a stranger, an agency looks exactly like a missing one."""
        if permission not in self:
            raise PermissionDenied if self.permissions else NotFound

    def limit(self, rows: Rows, *, by: str = "company_id", needs: str = VIEW_USERS) -> Rows:
        """Those of the rows that the caller may see. `by` is the field that names their agency."""
        self.require(needs)
        return rows.filter(**{by: self.company_id})

    def reach(self, role: str | None) -> bool:
        """Whether the caller may act on someone who holds this role, or is invited to it."""
        return permission_over(role) in self

    def require_reach(self, role: str | None) -> None:
        if not self.reach(role):
            raise PermissionDenied(_("Only a head can do this to a manager."))


@dataclass(frozen=True)
class Holding:
    """A person's live roles in one agency, or all their roles for the platform at large."""

    roles: Collection[str]
    in_agency: bool
    needs_second_factor: bool = False
    """Whether that agency requires one of its managers."""

    def counting_for(self, caller: Caller) -> frozenset[str]:
        if self.needs_second_factor and caller.is_single_factor:
            return frozenset(self.roles).difference(MANAGER_ROLES)
        return frozenset(self.roles)

    def permissions(self, caller: Caller) -> frozenset[str]:
        roles = self.counting_for(caller)
        return frozenset().union(*(permissions_of(r, in_agency=self.in_agency) for r in roles))

    def passes_check(self, caller: Caller, permission: str) -> bool:
        """The answer of `/access/check`, which admits those who work, and so no operator or key."""
        return not (caller.is_superuser or caller.is_key) and permission in self.permissions(caller)


def holding_of(user_id: UUID, company_id: UUID | None) -> Holding:
    """A pause shuts someone out of one agency only, so on the platform at large any role counts."""
    if company_id is None:
        anywhere = RoleAssignment.objects.filter(user=user_id).values_list("role", flat=True)
        return Holding(set(anywhere), in_agency=False)
    held = live_roles().filter(user=user_id, company=company_id)
    strictness = dict(held.values_list("role", "company__requires_second_factor"))
    return Holding(set(strictness), in_agency=True, needs_second_factor=any(strictness.values()))


def permission_over(role: str | None) -> str:
    return MANAGE_MANAGERS if role in MANAGER_ROLES else MANAGE_USERS


def permissions_of(role: str, *, in_agency: bool) -> frozenset[str]:
    """What a role allows in the agency where it is held, or on the platform at large."""
    if in_agency:
        return _IN_AGENCY.get(role, frozenset())
    return _PLATFORM if role in Role.values else frozenset()


def permissions(actor: Actor, company_id: UUID) -> frozenset[str]:
    """The platform operator has a head's rights in every agency, and a key an office manager's."""
    caller = Caller.of(actor)
    if caller.is_operator:
        known = Company.objects.filter(id=company_id)
        if caller.is_single_factor:
            known = known.exclude(requires_second_factor=True)
        return _IN_AGENCY[Role.HEAD] if known.exists() else frozenset()
    if caller.is_key:
        key = working_keys().filter(actor=caller.id, company=company_id).first()
        return _MANAGER - (set() if key.can_write else {MANAGE_USERS}) if key else frozenset()
    return holding_of(caller.id, company_id).permissions(caller)


def rights_of(actor: Actor, company_id: UUID) -> Rights:
    return Rights(company_id, permissions(actor, company_id))


def lacks_second_factor(actor: Actor, company_id: UUID | None) -> bool:
    """Whether rights are withheld, there or on the platform, until the actor has one."""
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
    """All the actor's rights in the agency, or a refusal if this permission is not among them."""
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
    """For what would let a leaked key become a person, or outlive its own revocation."""
    if actor.is_key:
        raise PermissionDenied(_("Only a person can do this, and not a key."))


def _check_second_factor(actor: Actor, company_id: UUID | None) -> None:
    if lacks_second_factor(actor, company_id):
        raise PermissionDenied(_("This needs a second factor. Set one up under “My account”."))
