"""The process that `serve` runs under gunicorn: uvicorn, with its httptools parser."""

import re
import signal
import string
import sys
from typing import Any
from urllib.parse import quote_from_bytes

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn_worker import UvicornWorker

MAX_HEAD_BYTES = 32 * 1024

GRACE_SECONDS = 2

_UPGRADE = re.compile(rb"\r\nupgrade:[^\r]*", re.IGNORECASE)
_TOO_LARGE = b"HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\n\r\n"


class Protocol(HttpToolsProtocol):
    """Uvicorn's HTTP protocol, with each request's line and headers checked before the parser.

    Left alone, that parser puts no limit on them, refuses an address with raw Cyrillic, as curl
    sends it, and drops the body of a request that offers HTTP/2, as Java's client does.
    """

    _head = b""
    _is_between_requests = True
    _head_bytes: int | None = 0
    """The size so far of the request's line and headers, or None while a body is arriving."""

    def data_received(self, data: bytes) -> None:
        if self._is_between_requests:
            data, self._head, self._head_bytes = self._head + data, b"", 0
        if self._head_bytes is not None:
            head, end, rest = data.partition(b"\r\n\r\n")
            self._head_bytes += len(head)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.transport.write(_TOO_LARGE)
                self.transport.close()
                return
            if self._is_between_requests and end:
                data = _readable(head) + end + rest
            elif self._is_between_requests and b"\n\n" not in data:  # The parser refuses bare LF.
                self._head, data = data, b""
        super().data_received(data)

    def shutdown(self) -> None:
        """Close the connection, but first wait briefly for a request that has yet to arrive."""
        if self.cycle is None or self._head:
            self.retire(within=GRACE_SECONDS)
            self.loop.call_later(GRACE_SECONDS, super().shutdown)
        else:
            super().shutdown()

    def on_message_begin(self) -> None:
        self._is_between_requests = False
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade():  # It came in one packet with the request before it.
            raise ValueError("A pipelined request cannot offer another protocol.")
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._is_between_requests, self._head_bytes = True, 0
        super().on_message_complete()


def _readable(head: bytes) -> bytes:
    if not head.isascii():
        line, end, headers = head.partition(b"\r\n")
        head = quote_from_bytes(line, f"{string.punctuation} ").encode() + end + headers
    return _UPGRADE.sub(b"", head) if b"upgrade" in head.lower() else head


class Worker(UvicornWorker):
    CONFIG_KWARGS: dict[str, Any] = {
        "loop": "uvloop",
        "http": Protocol,
        "ws": "none",
        "lifespan": "on",
        "access_log": False,  # The application logs each request itself.
        "proxy_headers": False,  # Django believes those as PIN_TRUSTED_PROXIES says.
        "server_header": False,
    }

    def init_signals(self) -> None:
        """Exit with 0 on the signal that uvicorn raises again after a clean stop.

        It would otherwise look like a crash.
        """
        super().init_signals()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: sys.exit(0))

    def handle_exit(self, *_signal: Any) -> None:
        """Turn SIGQUIT, which is how gunicorn passes on Ctrl-C, into SIGTERM for uvicorn."""
        signal.raise_signal(signal.SIGTERM)
