"""The trace that a request hands to its events and its log lines."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")
_headers: ContextVar[dict[str, str]] = ContextVar("trace_headers")


def headers() -> dict[str, str]:
    return _headers.get({})


def trace_id(message_headers: dict[str, str]) -> str | None:
    """The trace that a message belongs to, whichever producer wrote it."""
    parent = _TRACEPARENT.fullmatch(message_headers.get("traceparent", ""))
    return parent[1] if parent else message_headers.get("TraceId")


@contextmanager
def trace(traceparent: str) -> Iterator[str]:
    """Continue the caller's W3C trace, or start one of our own. Yields its id."""
    if parent := _TRACEPARENT.fullmatch(traceparent):
        current = {"traceparent": traceparent, "TraceId": parent[1]}
    else:
        current = {"TraceId": secrets.token_hex(16)}
    token = _headers.set(current)
    try:
        yield current["TraceId"]
    finally:
        _headers.reset(token)
