"""One JSON object a line, with the trace id that follows a request into its events."""

import logging
import re
from datetime import UTC, datetime

import msgspec

from outbox import tracing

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
        return redacted(text) if self._redact else text


def redacted(text: str) -> str:
    return _SECRET.sub("[hidden]", text)
