"""What each role allows, and what a person may do in an agency at the moment of asking."""

from uuid import UUID

from memberships.access.working import live_roles
from memberships.errors import NotFound, PermissionDenied
from memberships.models import Company, User
from memberships.vocabulary import Role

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

Actor = User
"""The signed-in user, as other contexts may name the type."""


def permissions_of(role: str, *, in_agency: bool) -> frozenset[str]:
    """What a role allows in the agency where it is held, or on the platform at large."""
    if in_agency:
        return _IN_AGENCY.get(role, frozenset())
    return _PLATFORM if role in Role.values else frozenset()


def permissions(actor: User, company_id: UUID) -> frozenset[str]:
    """The platform operator has a head's rights in every agency."""
    if actor.is_superuser:
        known = actor.is_active and Company.objects.filter(id=company_id).exists()
        return _IN_AGENCY[Role.HEAD] if known else frozenset()
    roles = live_roles().filter(user=actor, company=company_id).values_list("role", flat=True)
    return frozenset().union(*(_IN_AGENCY[role] for role in roles))


def require(actor: User, company_id: UUID, permission: str) -> frozenset[str]:
    """Another agency looks exactly like a missing one. Returns all the actor's rights there."""
    held = permissions(actor, company_id)
    if not held:
        raise NotFound
    if permission not in held:
        raise PermissionDenied
    return held


def require_operator(actor: User) -> None:
    if not (actor.is_superuser and actor.is_active):
        raise PermissionDenied
