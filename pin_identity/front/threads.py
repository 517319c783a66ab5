"""Runs Django in a pool of threads. No thread ever waits for a client: a request takes one only
once its whole body has arrived, and gives it back before its answer is sent."""

import asyncio
import io
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, closing, suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

from a2wsgi.wsgi import build_environ
from django.conf import settings

from memberships.errors import Refusal, RequestTimeout, TooLarge, Unavailable
from outbox import tracing
from outbox.waits import DEFAULT_THREADS
from pin_identity.front import http
from pin_identity.front.fair_share import LARGE_BODY_BYTES, FairShare
from pin_identity.front.http import FRAMING, Receive, Scope, Send
from pin_identity.middleware.logs import NO_ROUTE, log_request

_Turn = AbstractAsyncContextManager[None]


class _ClientGoneError(Exception):
    pass


@dataclass
class _Answer:
    status: int = 0
    headers: http.Headers = field(default_factory=list)
    body: bytes = b""

    def start(self, status: str, headers: list[tuple[str, str]], _error: Any = None) -> None:
        """WSGI's `start_response`."""
        self.status = int(status[:3])
        self.headers = [
            (n.encode("latin-1"), value.strip().encode("latin-1")) for n, value in headers
        ]


class Threads:
    def __init__(self, django: Any) -> None:
        settings.PIN_WEB_THREADS = settings.PIN_WEB_THREADS or DEFAULT_THREADS
        self._django, self._pool = django, ThreadPoolExecutor(settings.PIN_WEB_THREADS)
        self._shares = FairShare(settings.PIN_WEB_THREADS)
        self._running: set[asyncio.Task[_Answer]] = set()

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        address = http.address_of(scope)
        try:
            with self._shares.memory(address) as hold:
                body = await _read_body(scope, receive, hold)
                turn = self._shares.turn(scope, body, address)
                answer = await self._run(_environ(scope, body), turn, receive)
                if scope["method"] == "GET":  # It has changed nothing, so it can still be refused.
                    hold(min(len(answer.body), settings.MAX_BODY_BYTES))
                await _send(answer, send)
        except _ClientGoneError:
            pass
        except Refusal as refusal:
            with tracing.trace(http.parent(http.headers_of(scope))) as trace_id:
                log_request(scope["method"], NO_ROUTE, refusal.status, started, logging.WARNING)
                await http.refuse(scope, send, refusal, trace_id)

    async def _run(self, environ: Any, turn: _Turn, receive: Receive) -> _Answer:
        task = asyncio.create_task(self._in_turn(environ, turn))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        client_gone = asyncio.ensure_future(receive())  # The body has ended, so nothing else comes.
        try:
            done, _pending = await asyncio.wait(
                [task, client_gone],
                timeout=settings.PIN_REQUEST_SECONDS,
                return_when=asyncio.FIRST_COMPLETED,
            )
        finally:
            task.cancel()
            client_gone.cancel()
        if task in done:
            return task.result()
        raise _ClientGoneError if done else Unavailable

    async def _in_turn(self, environ: Any, turn: _Turn) -> _Answer:
        """Wait for the request's turn, and then run Django in a thread.

        A request that is cancelled before it has a thread never begins. A thread cannot be stopped,
        so one that has begun keeps its turn until it ends, and its answer is discarded.
        """
        async with turn:
            running = self._pool.submit(copy_context().run, self._in_thread, environ)
            outcome = asyncio.wrap_future(running)
            try:
                return await asyncio.shield(outcome)
            except asyncio.CancelledError:
                if not running.cancel():
                    await asyncio.wait([outcome])
                raise

    def _in_thread(self, environ: Any) -> _Answer:
        answer = _Answer()
        with closing(self._django(environ, answer.start)) as pieces:
            answer.body = b"".join(pieces)
        if answer.body and all(
            name.lower() != b"content-length" for name, _value in answer.headers
        ):
            answer.headers.append((b"content-length", b"%d" % len(answer.body)))
        return answer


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


async def _send(answer: _Answer, send: Send) -> None:
    """Send the response in pieces, giving up on a client that stops reading."""
    await send({"type": "http.response.start", "status": answer.status, "headers": answer.headers})
    with suppress(TimeoutError):
        for start in range(0, len(answer.body) or 1, LARGE_BODY_BYTES):
            end = start + LARGE_BODY_BYTES
            piece = {"body": answer.body[start:end], "more_body": end < len(answer.body)}
            async with asyncio.timeout(settings.PIN_REQUEST_SECONDS):
                await send({"type": "http.response.body", **piece})


def _environ(scope: Scope, body: bytes) -> Any:
    """Build the WSGI environ, without any header that has an underscore in its name.

    WSGI would mistake `X_Forwarded_For` for the header that a proxy vouches for.
    """
    headers = [(n, value) for n, value in scope["headers"] if n not in FRAMING and b"_" not in n]
    request: Any = {**scope, "headers": [*headers, (b"content-length", b"%d" % len(body))]}
    stream: Any = io.BytesIO(body)
    return build_environ(request, stream)
