"""Whom a route admits. `Nobody` is the default, so a route is closed until it names another."""

from typing import TYPE_CHECKING

from rest_framework.permissions import AllowAny, BasePermission
from rest_framework.request import Request

from memberships import access
from memberships.auth.principals import Person, Principal

if TYPE_CHECKING:  # DRF imports this module while it defines APIView.
    from rest_framework.views import APIView

ANYONE, USER, OPERATOR, READER = "anyone", "any user", "operator", "operator or service"


class Nobody(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        return False


class IsPerson(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        return isinstance(request.auth, Person)


class IsOperator(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        return isinstance(request.auth, Person) and request.auth.user.is_superuser


class ReadsPlatform(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        return isinstance(request.auth, Principal) and request.auth.reads_platform


class HoldsInAgency(BasePermission):
    """Holds a permission in the agency that the path names. A path that names none is closed."""

    def __init__(self, permission: str) -> None:
        self.permission = permission

    def has_permission(self, request: Request, view: "APIView") -> bool:
        if not (isinstance(request.auth, Person) and "company_id" in view.kwargs):
            return False
        access.require(request.auth.user, view.kwargs["company_id"], self.permission)
        return True


_KINDS = {ANYONE: AllowAny, USER: IsPerson, OPERATOR: IsOperator, READER: ReadsPlatform}


def needing(needs: str) -> BasePermission:
    """`needs` is one of the four kinds of caller above, or a permission in an agency."""
    return _KINDS[needs]() if needs in _KINDS else HoldsInAgency(needs)
