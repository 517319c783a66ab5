"""`/access/check` stands before every request on the platform, so its usual case is answered here,
ahead of the router, DRF and the middleware for pages. The view answers every other."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any
from uuid import UUID

from corsheaders.middleware import CorsMiddleware
from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.db import DEFAULT_DB_ALIAS, Error, connections
from django.http import HttpRequest, HttpResponse
from django.middleware.clickjacking import XFrameOptionsMiddleware
from django.middleware.common import CommonMiddleware
from django.middleware.locale import LocaleMiddleware
from django.middleware.security import SecurityMiddleware
from django.urls import ResolverMatch, resolve
from django.utils.translation import get_language_from_request

from consumers.access.rule import Asking
from memberships.api import problems
from memberships.auth.authentication import identify
from memberships.auth.principals import Person
from memberships.errors import PermissionDenied, Refusal

PATH = "/api/v1/access/check"

View = Callable[[HttpRequest], HttpResponse]

_PLAIN = r"[\w.]{1,100}"
_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_QUESTIONS = [
    re.compile(rf"permission=(?P<permission>{_PLAIN})(?:&companyId=(?P<company>{_ID}))?", re.A),
    re.compile(rf"companyId=(?P<company>{_ID})&permission=(?P<permission>{_PLAIN})", re.A),
]
_WRITE_HEADERS = [
    SecurityMiddleware,
    CorsMiddleware,
    LocaleMiddleware,
    CommonMiddleware,
    XFrameOptionsMiddleware,
]


class Shortcut:
    def __init__(self, get_response: View) -> None:
        if "access" not in settings.PIN_CONSUMERS:
            raise MiddlewareNotUsed
        self._view = get_response
        self._blanks: dict[tuple[object, ...], tuple[bytes, int, dict[str, str]]] = {}

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.path != PATH or request.method != "GET":
            return self._view(request)
        matches = (each.fullmatch(request.META.get("QUERY_STRING", "")) for each in _QUESTIONS)
        if (question := next(filter(None, matches), None)) is None:
            return self._view(request)
        database: Any = connections[DEFAULT_DB_ALIAS]
        database.health_check_done = True  # The one query is check enough.
        try:
            asking = Asking(UUID(question["company"]) if question["company"] else None)
            caller = identify(request.META.get("HTTP_AUTHORIZATION", ""), asking.find_user)
            if isinstance(caller, Person):
                is_allowed = asking.allows(caller.user, question["permission"])
                return self._answer(request, caller.user.id if is_allowed else None)
        except Error:
            database.close()  # The view tries on a new connection.
        except Refusal:
            pass  # The view words it.
        return self._view(request)

    def _answer(self, request: HttpRequest, allowed_id: UUID | None) -> HttpResponse:
        origin = request.META.get("HTTP_ORIGIN")
        kind = (
            allowed_id is None,
            get_language_from_request(request),
            request.is_secure(),
            origin in settings.CORS_ALLOWED_ORIGINS and origin,
        )
        if kind not in self._blanks:
            blank = _blank(request, is_allowed=allowed_id is not None)
            self._blanks[kind] = blank.content, blank.status_code, dict(blank.headers)
        content, status, headers = self._blanks[kind]
        response = HttpResponse(content, status=status, headers=headers)
        if allowed_id:
            response["X-User-Id"] = str(allowed_id)
            del response["Content-Type"]
        request.resolver_match = _route()  # for the log
        return response


def _blank(request: HttpRequest, *, is_allowed: bool) -> HttpResponse:
    """The view's answer, with the headers that the middleware gives it."""

    def view(request: HttpRequest) -> HttpResponse:
        response = HttpResponse(status=204) if is_allowed else problems.render(PermissionDenied())
        response["Allow"] = "GET, HEAD, OPTIONS"
        return response

    handler: Any = view
    for each in reversed(_WRITE_HEADERS):
        handler = each(handler)
    return handler(request)


@cache
def _route() -> ResolverMatch:
    return resolve(PATH)
