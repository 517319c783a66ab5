"""Error responses: a problem document for the API, and a plain page for people."""

import re
import sys

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.urls.converters import UUIDConverter
from django.utils.deprecation import MiddlewareMixin
from django.utils.encoding import escape_uri_path
from django.utils.translation import gettext as _

from memberships.api import problems
from memberships.backoffice.base.site import site
from memberships.errors import (
    InternalError,
    Refusal,
    TooManyRequests,
    Unavailable,
    ValidationFailed,
)
from memberships.pages.addresses import if_page, referring_page, this_page
from outbox import db

_IN_AN_AGENCY = re.compile(f"/admin/agency/({UUIDConverter.regex})/")
_AFTER_A_LINK = ".,;:!?)]»”\"'… "
"""Punctuation that may follow a link in a sentence, and that a messenger takes for part of it."""


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return answer(request, ValidationFailed(str(exception)))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Show the 404 page, or redirect a link that was pasted with punctuation after it.

    Django's own view first reads the form for its CSRF token, and fails if that is malformed.
    """
    pasted = request.path.rstrip(_AFTER_A_LINK)
    if request.method == "GET" and pasted != request.path and if_page(pasted):
        return redirect(escape_uri_path(pasted))
    agency = _IN_AN_AGENCY.match(request.path)
    search_url = agency and reverse("admin:search", args=[agency[1]])
    return render(request, "404.html", {"search_url": search_url}, status=404)


def server_error(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    return answer(request, Unavailable() if error and db.is_transient(error) else InternalError())


def answer(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    if "text/html" not in request.headers.get("Accept", "") or request.path.startswith("/api/"):
        return problems.render(refusal)
    message = refusal if isinstance(refusal, TooManyRequests) else refusal.title
    page = render_to_string("pin/failure.html", {"message": message})
    return HttpResponse(page, status=refusal.status, headers=problems.retry_after(refusal))


class ShowRefusals(MiddlewareMixin):
    """Turns a refusal into a response, for a plain view that has no form to show it on."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return answer(request, error) if isinstance(error, Refusal) else None


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Answer a request that failed the CSRF check.

    The usual cause is a new sign-in in another tab, which changes the CSRF token.
    """
    if request.path == reverse("admin:login") and site.has_permission(request):
        return redirect(
            if_page(request.POST.get("next") or request.GET.get("next", "")) or "admin:index"
        )
    context = {
        "message": _("This page is out of date, so nothing was done."),
        "advice": _("You may have signed in again in another tab, or cookies are switched off."),
        "way_on": referring_page(request) or this_page(request),
    }
    return HttpResponse(render_to_string("pin/failure.html", context), status=403)
