"""Runs Django in a pool of threads. A request takes one only once its whole body has arrived."""

import asyncio
import logging
import string
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager
from typing import Any
from urllib.parse import quote_from_bytes

from a2wsgi import WSGIMiddleware
from django.conf import settings

from memberships.errors import Refusal, RequestTimeout, TooLarge, Unavailable
from outbox.waits import DEFAULT_THREADS
from pin_identity.front import http
from pin_identity.front.fair_share import FairShare
from pin_identity.front.http import Message, Receive, Scope, Send
from pin_identity.middleware.logs import log_request

_FRAMING = (b"content-length", b"transfer-encoding")

_Turn = AbstractAsyncContextManager[None]


class _ClientGoneError(Exception):
    pass


class _Exchange:
    """One request on its way through Django. Once it is given up, its answer goes nowhere."""

    def __init__(self, body: bytes, send: Send) -> None:
        self._body, self._send = body, send
        self.status: int | None = None
        self.has_turn = self.is_given_up = False

    def give_up(self, task: asyncio.Task[None]) -> None:
        """One that is still queued leaves the queue, so that its body is not kept."""
        self.is_given_up = True
        if not self.has_turn:
            task.cancel()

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
        self._shares = FairShare(settings.PIN_WEB_THREADS)
        self._running: set[asyncio.Task[None]] = set()

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> int | None:
        """Returns the status. The deadline is for the answer's first byte."""
        started = time.perf_counter()
        address = http.address_of(scope)
        try:
            with self._shares.memory(address) as hold:
                exchange = _Exchange(body := await _read_body(scope, receive, hold), send)
                turn = self._shares.turn(scope, body, address)
                await self._run(_for_django(scope, len(body), exchange), exchange, turn)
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

    async def _run(self, scope: Scope, exchange: _Exchange, turn: _Turn) -> None:
        """A thread cannot be stopped, so one that is late runs on to its end, unheard."""
        task = asyncio.create_task(self._in_turn(scope, exchange, turn))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        try:
            await asyncio.wait([task], timeout=settings.PIN_REQUEST_SECONDS)
        except asyncio.CancelledError:  # The client has gone.
            exchange.give_up(task)
            raise
        if not task.done() and exchange.status is None:
            exchange.give_up(task)
            raise Unavailable
        await task

    async def _in_turn(self, scope: Scope, exchange: _Exchange, turn: _Turn) -> None:
        async with turn:
            exchange.has_turn = True
            await self._bridge(scope, exchange.receive, exchange.send)

    def _in_thread(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        """A request that was refused while it waited for a thread is not begun."""
        if environ["asgi.scope"]["exchange"].is_given_up:
            return []
        return self._django(environ, start_response)


async def _read_body(scope: Scope, receive: Receive, hold: Callable[[int], None]) -> bytes:
    declared, body = http.headers_of(scope).get(b"content-length", b""), bytearray()
    if declared.isdigit() and int(declared) > settings.MAX_BODY_BYTES:
        raise TooLarge
    try:
        async with asyncio.timeout(settings.PIN_REQUEST_SECONDS):
            while (message := await receive())["type"] == "http.request":
                body += (piece := message.get("body", b""))
                hold(len(piece))
                if len(body) > settings.MAX_BODY_BYTES:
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
