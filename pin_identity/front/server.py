"""The worker that `serve` has gunicorn run: uvicorn, on uvloop and httptools."""

import logging
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn_worker import UvicornWorker

MAX_HEADER_BYTES = 64 * 1024
_TOO_LARGE = b"HTTP/1.1 431 Request Header Fields Too Large\r\nConnection: close\r\n\r\n"


class BoundedHeaders(HttpToolsProtocol):
    """httptools would keep headers of any size in memory."""

    _unfinished_bytes, _has_advanced = 0, False

    def data_received(self, data: bytes) -> None:
        self._has_advanced = False
        super().data_received(data)
        self._unfinished_bytes = 0 if self._has_advanced else self._unfinished_bytes + len(data)
        if self._unfinished_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.transport.write(_TOO_LARGE)
            self.transport.close()

    def on_headers_complete(self) -> None:
        self._has_advanced = True
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._has_advanced = True
        super().on_body(body)


class Worker(UvicornWorker):
    CONFIG_KWARGS = {
        "loop": "uvloop",
        "http": BoundedHeaders,
        "ws": "none",
        "lifespan": "on",
        "access_log": False,
        "server_header": False,
        "proxy_headers": False,  # Django believes those as PIN_TRUSTED_PROXIES says.
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        logging.getLogger("uvicorn.error").propagate = True  # to our own JSON lines
