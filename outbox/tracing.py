"""The trace that a request hands to its events and its log lines.

Where OpenTelemetry's SDK is running, the trace is that of its current span, and PIN adds the spans
that the SDK's own instrumentation cannot see. PIN never loads it.
"""

import re
import secrets
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from outbox.envelopes import Envelope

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
    if _is_instrumented():
        traceparent = _current_span() or traceparent
    if parent := _TRACEPARENT.fullmatch(traceparent):
        current = {"traceparent": traceparent, "TraceId": parent[1]}
    else:
        current = {"TraceId": secrets.token_hex(16)}
    token = _headers.set(current)
    try:
        yield current["TraceId"]
    finally:
        _headers.reset(token)


def served(
    route: str, status: int, started: float, traceparent: str
) -> AbstractContextManager[str]:
    """Like `trace`, but also record a span for a request that is answered outside Django.

    The span is recorded only if OpenTelemetry is running. `started` is a `perf_counter` reading.
    """
    return (
        _served(route, status, started, traceparent) if _is_instrumented() else trace(traceparent)
    )


@contextmanager
def _served(route: str, status: int, started: float, traceparent: str) -> Iterator[str]:
    from opentelemetry.trace import SpanKind, StatusCode

    with (
        _tracer().start_as_current_span(
            f"GET {route}",
            _context({"traceparent": traceparent}),
            SpanKind.SERVER,
            {
                "http.request.method": "GET",
                "http.route": route,
                "http.response.status_code": status,
            },
            start_time=time.time_ns() - int((time.perf_counter() - started) * 1e9),
        ) as span,
        trace(traceparent) as id_,
    ):
        if status >= 500:
            span.set_status(StatusCode.ERROR)
        yield id_


@contextmanager
def consuming(consumer: str, batch: Iterable[Envelope]) -> Iterator[None]:
    """Open a span for each message that has a trace. All of them last as long as the batch."""
    with ExitStack() as spans:
        for message in batch if _is_instrumented() else ():
            if "traceparent" in message.headers:
                spans.enter_context(_consumer_span(consumer, message))
        yield


def _consumer_span(consumer: str, message: Envelope) -> Any:
    from opentelemetry.trace import SpanKind

    about = {
        "messaging.consumer.group.name": consumer,
        "messaging.destination.name": message.topic,
        "messaging.message.id": str(message.message_id),
    }
    name = f"process {message.topic}"
    return _tracer().start_span(name, _context(message.headers), SpanKind.CONSUMER, about)


def _is_instrumented() -> bool:
    return "opentelemetry.sdk.trace" in sys.modules


def _tracer() -> Any:
    from opentelemetry.trace import get_tracer

    return get_tracer("pin_identity")


def _w3c() -> Any:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()


def _context(headers: dict[str, str]) -> Any:
    return _w3c().extract(headers)


def _current_span() -> str:
    """Return the current span as a `traceparent` header, or an empty string if there is none."""
    _w3c().inject(carrier := dict[str, str]())
    return carrier.get("traceparent", "")
