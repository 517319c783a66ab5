"""One JSON object a line, with the trace id that follows a request into its events."""

import logging
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime

import msgspec
from django.http import HttpRequest, HttpResponse

from outbox import tracing

logger = logging.getLogger("pin_identity.requests")

# Our own messages hold none of these. A library's message or a database error may.
_SECRET = re.compile(
    r"(?<![\w-])\+?\d{10,15}(?![\w-])"  # a phone
    r"|eyJ[\w-]+\.[\w-]+\.[\w-]*|pin_(svc|key)_[\w-]+|whsec_[\w+/=]+"  # a token
    r"|(?<=/set-password/)[\w/-]+|(?<=/confirm-email/)[\w/.-]+"  # a one-time link
    r"|(?<=/proof/)[\w-]+|(?<=/join/)[\w-]+"  # a link that its owner hands out
)
_EXTRAS = ("trace_id", "trace_ids", "status", "ms")


class JsonFormatter(logging.Formatter):
    def __init__(self, *, redact: bool) -> None:
        super().__init__()
        self._redact = redact

    def format(self, record: logging.LogRecord) -> str:
        texts = {"message": record.getMessage()}
        if record.exc_info:
            texts["exception"] = self.formatException(record.exc_info)
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname,
            "logger": record.name,
            **{name: self._clean(text) for name, text in texts.items()},
            "trace_id": tracing.trace_id(tracing.headers()),
            **{name: getattr(record, name) for name in _EXTRAS if hasattr(record, name)},
        }
        return msgspec.json.encode({k: v for k, v in line.items() if v is not None}).decode()

    def _clean(self, text: str) -> str:
        text = text.encode(errors="replace").decode()
        return _SECRET.sub("[hidden]", text) if self._redact else text


def log_request(
    method: str | None, route: str, status: int, started: float, level: int = logging.INFO
) -> None:
    if logger.isEnabledFor(level):
        extra = {"status": status, "ms": round((time.perf_counter() - started) * 1000, 1)}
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
        return response

    return middleware
