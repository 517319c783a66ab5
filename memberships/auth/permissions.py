"""Whom a route admits. `Nobody` is the default, so a route is closed until it names another."""

from typing import TYPE_CHECKING, Any

from rest_framework.permissions import SAFE_METHODS, AllowAny, BasePermission
from rest_framework.request import Request

from memberships import access
from memberships.access import Caller

if TYPE_CHECKING:  # DRF imports this module while it defines APIView.
    from rest_framework.views import APIView

ANYONE, USER, OPERATOR, READER = "anyone", "any user", "operator", "operator or service"
ACTOR, CONFIRMER = "any user or key", "service that confirms exits"
SOURCE = "source key, or operator who is a person"
WITHOUT_ACCOUNT = (ANYONE, CONFIRMER)
"""The kinds of caller with no account to store a response under.

Their POSTs take no `Idempotency-Key`.
"""


class Nobody(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        return False


class IsPerson(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        return isinstance(request.auth, Caller) and not request.auth.is_key


class IsOperator(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        if actor := _actor(request):
            access.require_operator(actor)
        return actor is not None


class IsSource(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        if actor := _actor(request):
            access.require_source(actor)
        return actor is not None


class IsActor(BasePermission):
    """Admits a user or a key to a route that finds its agency and checks the rights itself."""

    only_reads = False

    def has_permission(self, request: Request, view: "APIView") -> bool:
        actor, only_reads = _actor(request), self.only_reads or request.method in SAFE_METHODS
        return actor is not None and (actor.can_write or only_reads)


class ReadsPlatform(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        return isinstance(request.auth, Caller) and request.auth.reads_platform


class ConfirmsExits(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        return isinstance(request.auth, Caller) and bool(request.auth.confirms_as)


class HoldsInAgency(IsActor):
    """Admits a caller who holds a permission in the path's agency, and sets `view.rights`.

    If the path names no agency, it admits nobody.
    """

    def __init__(self, permission: str, only_reads: bool) -> None:
        self.permission, self.only_reads = permission, only_reads

    def has_permission(self, request: Request, view: Any) -> bool:
        if (actor := _actor(request)) is None or "company_id" not in view.kwargs:
            return False
        view.rights = access.require(actor, view.kwargs["company_id"], self.permission)
        return super().has_permission(request, view)


def _actor(request: Request) -> Caller | None:
    caller = request.auth
    return caller if isinstance(caller, Caller) and caller.id != access.PLATFORM_READER.id else None


_KINDS = {
    ANYONE: AllowAny,
    USER: IsPerson,
    OPERATOR: IsOperator,
    SOURCE: IsSource,
    READER: ReadsPlatform,
    ACTOR: IsActor,
    CONFIRMER: ConfirmsExits,
}


def needing(needs: str, only_reads: bool = False) -> BasePermission:
    """Return the DRF permission for `needs`: a kind of caller, or a permission in an agency."""
    return _KINDS[needs]() if needs in _KINDS else HoldsInAgency(needs, only_reads)
