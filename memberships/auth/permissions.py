"""Whom a route admits. `Nobody` is the default, so a route is closed until it names another."""

from typing import TYPE_CHECKING

from rest_framework.permissions import SAFE_METHODS, AllowAny, BasePermission
from rest_framework.request import Request

from memberships import access
from memberships.auth.principals import AgencyProgram, Person, Principal
from memberships.models import User

if TYPE_CHECKING:  # DRF imports this module while it defines APIView.
    from rest_framework.views import APIView

ANYONE, USER, OPERATOR, READER = "anyone", "any user", "operator", "operator or service"
ACTOR = "any user or key"


class Nobody(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        return False


class IsPerson(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        return isinstance(request.auth, Person)


class IsOperator(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        if actor := _actor(request):
            access.require_operator(actor)
        return actor is not None


class IsActor(BasePermission):
    """For a route that finds its agency, and checks the rights there, by itself."""

    def has_permission(self, request: Request, view: "APIView") -> bool:
        return _actor(request) is not None and not _only_reads(request)


class ReadsPlatform(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        return isinstance(request.auth, Principal) and request.auth.reads_platform


class HoldsInAgency(BasePermission):
    """Holds a permission in the agency that the path names. A path that names none is closed."""

    def __init__(self, permission: str) -> None:
        self.permission = permission

    def has_permission(self, request: Request, view: "APIView") -> bool:
        if (actor := _actor(request)) is None or "company_id" not in view.kwargs:
            return False
        access.require(actor, view.kwargs["company_id"], self.permission)
        return not _only_reads(request)


def _actor(request: Request) -> User | None:
    return request.auth.actor if isinstance(request.auth, Principal) else None


def _only_reads(request: Request) -> bool:
    is_reader = isinstance(request.auth, AgencyProgram) and not request.auth.key.can_write
    return is_reader and request.method not in SAFE_METHODS


_KINDS = {
    ANYONE: AllowAny,
    USER: IsPerson,
    OPERATOR: IsOperator,
    READER: ReadsPlatform,
    ACTOR: IsActor,
}


def needing(needs: str) -> BasePermission:
    """`needs` is one of the kinds of caller above, or a permission in an agency."""
    return _KINDS[needs]() if needs in _KINDS else HoldsInAgency(needs)
