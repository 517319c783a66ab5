"""What Django answers when no view could: a problem for the API, and a plain page for people."""

import sys

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from memberships.api import problems
from memberships.errors import InternalError, Refusal, Unavailable, ValidationFailed
from outbox import db


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _answer(request, ValidationFailed(str(exception)))


def server_error(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    return _answer(request, Unavailable() if error and db.is_transient(error) else InternalError())


def _answer(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    if "text/html" not in request.headers.get("Accept", "") or request.path.startswith("/api/"):
        return problems.render(refusal)
    page = render_to_string("pin/failure.html", {"message": refusal.title})
    return HttpResponse(page, status=refusal.status)
