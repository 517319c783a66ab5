from django.db import connection
from django.http import HttpRequest, HttpResponse

from outbox import waits
from pin_identity.health import View


def bounded_waits(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        with connection.execute_wrapper(waits.of_process().for_statement):
            return get_response(request)

    return middleware
