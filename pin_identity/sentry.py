"""Reports errors to Sentry, if `SENTRY_DSN` is set, with no more personal data than the log has."""

from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from outbox import tracing
from pin_identity import __version__
from pin_identity.log_format import redacted


def start() -> None:
    try:
        import sentry_sdk
    except ImportError:
        raise ImproperlyConfigured("SENTRY_DSN needs the extra `pin-identity[sentry]`.") from None
    try:
        sentry_sdk.init(
            settings.SENTRY_DSN,
            release=f"pin-identity@{__version__}",
            before_send=_cleaned,
            data_collection={"user_info": False, "stack_frame_variables": False, "http_bodies": []},
            max_breadcrumbs=0,  # They quote queries, and addresses that hold a system's secret.
            trace_propagation_targets=[],
        )
    except ValueError as error:
        raise ImproperlyConfigured(f"SENTRY_DSN is not one: {error}") from None


def _cleaned(event: Any, hint: Any) -> Any:
    """Strip personal data from an event before it is sent.

    The request's URL is removed, since it may hold a one-time link or a search by name. Its route
    stays.
    """
    event.pop("request", None)
    event.pop("extra", None)
    if (event.get("transaction_info") or {}).get("source") == "url":
        event.pop("transaction", None)
    for error in event.get("exception", {}).get("values", ()):
        error["value"] = _without_values(error.get("value") or "")
    if entry := event.get("logentry"):
        event["logentry"] = {"message": _without_values(entry.get("formatted") or entry["message"])}
    if trace_id := tracing.trace_id(tracing.headers()):
        event.setdefault("tags", {})["log_trace_id"] = trace_id
    return event


def _without_values(text: str) -> str:
    """Return an error's first line, redacted.

    In an error from PostgreSQL, the other lines quote the statement or the whole row.
    """
    return redacted(text.partition("\n")[0])
