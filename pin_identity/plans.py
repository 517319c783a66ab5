"""Which statements `PIN_PREPARED_STATEMENTS` leaves out."""

from collections.abc import Callable
from typing import Any

from django.db import connection
from django.http import HttpRequest, HttpResponse

from pin_identity.health import View


def planned_reads(get_response: View) -> View:
    """A prepared statement settles on one plan for every agency and search. That suits a write,
    which finds its rows by key, and makes a large agency's list many times slower."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.method not in ("GET", "HEAD"):
            return get_response(request)
        with connection.execute_wrapper(_unprepared):
            return get_response(request)

    return middleware


def _unprepared(
    execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any
) -> Any:
    driver = context["connection"].connection
    threshold, driver.prepare_threshold = driver.prepare_threshold, None
    try:
        return execute(sql, params, many, context)
    finally:
        driver.prepare_threshold = threshold
