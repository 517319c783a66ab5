"""The liveness and readiness probes.

They are answered before the host and HTTPS checks, since an orchestrator calls by IP address.
"""

from collections.abc import Callable

from django.core.exceptions import ImproperlyConfigured
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse

from memberships.api import problems
from memberships.errors import Unavailable
from outbox.second_record import NotReadyError
from pin_identity import gate

View = Callable[[HttpRequest], HttpResponse]


def probes(get_response: View) -> View:
    def ready() -> HttpResponse:
        """Answer the readiness probe. Kafka is not checked, since the API works without it."""
        try:
            gate.check_ready()
        except (ImproperlyConfigured, NotReadyError) as error:
            return problems.render(Unavailable(str(error)))
        except Error:
            return problems.render(Unavailable("The database does not answer."))
        return JsonResponse({"status": "ready"})

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path == "/healthz":
            return JsonResponse({"status": "alive"})
        return ready() if request.path == "/readyz" else get_response(request)

    return middleware
