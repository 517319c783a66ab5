"""Runs Django in a pool of threads. A request takes one only once its whole body has arrived."""

import asyncio
import logging
import string
import time
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote_from_bytes

from a2wsgi import WSGIMiddleware
from django.conf import settings

from memberships.errors import Refusal, RequestTimeout, TooLarge, Unavailable
from pin_identity.front import http
from pin_identity.front.http import Message, Receive, Scope, Send
from pin_identity.logs import log_request
from pin_identity.wsgi import MAX_BODY_BYTES

DEFAULT_THREADS = 4
_FRAMING = (b"content-length", b"transfer-encoding")


class _ClientGoneError(Exception):
    pass


class _Exchange:
    """One request on its way through Django. Once it is given up, its answer goes nowhere."""

    def __init__(self, body: bytes, send: Send) -> None:
        self._body, self._send = body, send
        self.status: int | None = None
        self.is_given_up = False

    async def receive(self) -> Message:
        return {"type": "http.request", "body": self._body}

    async def send(self, message: Message) -> None:
        if not self.is_given_up:
            self.status = message.get("status", self.status)
            await self._send(message)


class Threads:
    def __init__(self, django: Any) -> None:
        settings.PIN_WEB_THREADS = settings.PIN_WEB_THREADS or DEFAULT_THREADS
        self._django = django
        self._bridge: Any = WSGIMiddleware(self._in_thread, settings.PIN_WEB_THREADS)  # type: ignore[arg-type]
        self._running: set[asyncio.Task[None]] = set()

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> int | None:
        """Returns the status. The deadline is for the answer's first byte."""
        started = time.perf_counter()
        try:
            exchange = _Exchange(body := await _read_body(scope, receive), send)
            await self._run(_for_django(scope, len(body), exchange), exchange)
        except _ClientGoneError:
            return None
        except Refusal as refusal:
            with http.trace(http.headers_of(scope)) as trace_id:
                log_request(
                    scope["method"], "(no route yet)", refusal.status, started, logging.WARNING
                )
                await http.refuse(scope, send, refusal, trace_id)
            return refusal.status
        return exchange.status

    async def _run(self, scope: Scope, exchange: _Exchange) -> None:
        """A thread cannot be stopped, so one that is late runs on to its end, unheard."""
        task = asyncio.create_task(self._bridge(scope, exchange.receive, exchange.send))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        await asyncio.wait([task], timeout=settings.PIN_REQUEST_SECONDS)
        if not task.done() and exchange.status is None:
            exchange.is_given_up = True
            raise Unavailable
        await task

    def _in_thread(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        """A request that was refused while it waited for a thread is not begun."""
        if environ["asgi.scope"]["exchange"].is_given_up:
            return []
        return self._django(environ, start_response)


async def _read_body(scope: Scope, receive: Receive) -> bytes:
    declared, body = http.headers_of(scope).get(b"content-length", b""), bytearray()
    if declared.isdigit() and int(declared) > MAX_BODY_BYTES:
        raise TooLarge
    try:
        async with asyncio.timeout(settings.PIN_REQUEST_SECONDS):
            while (message := await receive())["type"] == "http.request":
                body += message.get("body", b"")
                if len(body) > MAX_BODY_BYTES:
                    raise TooLarge
                if not message.get("more_body"):
                    if declared.isdigit() and int(declared) != len(body):
                        break  # An exit without its `effectiveAt` would be made at once.
                    return bytes(body)
    except TimeoutError:
        raise RequestTimeout from None
    raise _ClientGoneError


def _for_django(scope: Scope, length: int, exchange: _Exchange) -> Scope:
    """WSGI would take `X_Forwarded_For` for the header that a proxy vouches for, so it goes."""
    headers = [(n, value) for n, value in scope["headers"] if n not in _FRAMING and b"_" not in n]
    return {
        **scope,
        "headers": [*headers, (b"content-length", b"%d" % length)],
        "query_string": quote_from_bytes(scope["query_string"], string.punctuation).encode(),
        "exchange": exchange,
    }
