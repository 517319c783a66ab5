from django.http import HttpRequest, HttpResponse

from outbox import db
from pin_identity.health import View


def planned_reads(get_response: View) -> View:
    """Only a write's statements are prepared, and the access check's, which is answered earlier."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.method not in ("GET", "HEAD"):
            return get_response(request)
        with db.unprepared():
            return get_response(request)

    return middleware
