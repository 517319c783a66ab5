"""Each request gets a trace, a line in the log, and its place in the metrics."""

import logging
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from outbox import tracing
from pin_identity.middleware import tally

logger = logging.getLogger("pin_identity.requests")

NO_ROUTE = "(no route)"
"""The route logged for a static file, an unknown address, or a request refused before routing."""


def log_request(
    method: str | None, route: str, status: int, started: float, level: int = logging.INFO
) -> None:
    """Log a request, and count it in the metrics."""
    tally.add(method, route, status, seconds := time.perf_counter() - started)
    if logger.isEnabledFor(level):
        extra = {"status": status, "ms": round(seconds * 1000, 1)}
        logger.log(level, "%s %s", method, route, extra=extra)


def trace_requests(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        started = time.perf_counter()
        with tracing.trace(request.META.get("HTTP_TRACEPARENT", "")) as trace_id:
            response = get_response(request)
            response["X-Trace-Id"] = trace_id
            if match := request.resolver_match:
                # The route and not the path, which may hold a one-time link or a search by phone.
                log_request(request.method, f"/{match.route}", response.status_code, started)
            else:
                log_request(request.method, NO_ROUTE, response.status_code, started, logging.DEBUG)
        return response

    return middleware
