"""How a request uses the database: for how long it may wait, and which statements are prepared."""

from django.http import HttpRequest, HttpResponse

from memberships.api.access import CHECKING_PATHS
from outbox import db, waits
from pin_identity.middleware.probes import View


def limit_waits(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        with waits.in_request():
            return get_response(request)

    return middleware


def prepare_only_writes(get_response: View) -> View:
    """Use prepared statements only for requests that write, and for the access check.

    A list needs a new plan for each agency, while the access check's plan suits them all.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.method not in ("GET", "HEAD") or request.path in CHECKING_PATHS:
            return get_response(request)
        with db.unprepared():
            return get_response(request)

    return middleware
