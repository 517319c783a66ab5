"""What each role allows, and what a person may do in an agency at the moment of asking."""

from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from memberships.access.working import live_roles, working_keys
from memberships.errors import NotFound, PermissionDenied
from memberships.models import Company, User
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

_NEEDS_SECOND_FACTOR = Q(role__in=MANAGER_ROLES, company__requires_second_factor=True)

Actor = User
"""The signed-in user, as other contexts may name the type."""


def permissions_of(role: str, *, in_agency: bool) -> frozenset[str]:
    """What a role allows in the agency where it is held, or on the platform at large."""
    if in_agency:
        return _IN_AGENCY.get(role, frozenset())
    return _PLATFORM if role in Role.values else frozenset()


def permissions(actor: User, company_id: UUID) -> frozenset[str]:
    """The platform operator has a head's rights in every agency, and a key an office manager's."""
    if actor.is_operator:
        known = Company.objects.filter(id=company_id).exists()
        return _IN_AGENCY[Role.HEAD] if known else frozenset()
    if actor.is_key:
        key = working_keys().filter(actor=actor, company=company_id).first()
        return _MANAGER - (set() if key.can_write else {MANAGE_USERS}) if key else frozenset()
    held = live_roles().filter(user=actor, company=company_id)
    if actor.is_single_factor:
        held = held.exclude(_NEEDS_SECOND_FACTOR)
    return frozenset().union(*(_IN_AGENCY[role] for role in held.values_list("role", flat=True)))


def requiring_second_factor() -> QuerySet[Company]:
    return Company.objects.filter(requires_second_factor=True)


def lacks_second_factor(actor: User, company_id: UUID | None) -> bool:
    """Whether rights are withheld, there or on the platform, until the actor has one."""
    if not actor.is_single_factor or actor.is_operator:
        return False
    held = live_roles().filter(_NEEDS_SECOND_FACTOR, user=actor, company=company_id)
    return actor.is_superuser or (company_id is not None and held.exists())


def require(actor: User, company_id: UUID, permission: str) -> frozenset[str]:
    """Another agency looks exactly like a missing one. Returns all the actor's rights there."""
    held = permissions(actor, company_id)
    if permission in held:
        return held
    _check_second_factor(actor, company_id)
    raise PermissionDenied if held else NotFound


def require_operator(actor: User) -> None:
    if not actor.is_operator:
        _check_second_factor(actor, None)
        raise PermissionDenied


def require_person(actor: User) -> None:
    """For what would let a leaked key become a person, or outlive its own revocation."""
    if actor.is_key:
        raise PermissionDenied(_("Only a person can do this, and not a key."))


def _check_second_factor(actor: User, company_id: UUID | None) -> None:
    if lacks_second_factor(actor, company_id):
        raise PermissionDenied(_("This needs a second factor. Set one up under “My account”."))
