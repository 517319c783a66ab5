"""Limits each address's requests to the routes that need no account.

A view counts as anonymous unless its `needs` says otherwise, so a new one is limited by default.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin

from memberships import limits
from memberships.auth import clients
from memberships.auth.permissions import ANYONE
from memberships.auth.sessions import PORTAL_USER
from memberships.errors import TooManyRequests
from pin_identity.middleware import failures

V = TypeVar("V", bound=Callable[..., Any])


def unlimited(view: V) -> V:
    """Exempt a view from the limit, if the whole platform calls it through one proxy.

    The view must be cheap.
    """
    view.is_unlimited = True  # type: ignore[attr-defined]
    return view


class LimitAnonymousRequests(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Any, *arguments: Any) -> HttpResponse | None:
        if getattr(view, "needs", ANYONE) != ANYONE or hasattr(view, "is_unlimited"):
            return None
        is_home = request.method == "GET" and request.path == reverse("me:home")
        if is_home and PORTAL_USER in request.session:  # It shares its address with the sign-in.
            return None
        try:
            limits.count(limits.REQUESTS_PER_CLIENT, clients.client_address(request))
        except TooManyRequests as refusal:
            return failures.answer(request, refusal)
        return None
