"""The ASGI application. It answers allowed access checks itself, and passes the rest to Django.

It never denies a check. Any that it does not allow goes to the ordinary view, which words the
refusal and logs it. Nothing here blocks the event loop, so busy pages do not delay a check.
"""

import asyncio
import logging
import time
from typing import Any

from django.conf import settings

from memberships.api.access import CHECKING_PATHS, FORWARD_PATH
from memberships.errors import Unavailable
from outbox import tracing
from pin_identity.front import http, questions
from pin_identity.front.checks import Checks
from pin_identity.front.facts import DatabaseUnavailableError
from pin_identity.front.http import Receive, Scope, Send
from pin_identity.front.threads import Threads
from pin_identity.middleware import tally
from pin_identity.middleware.logs import log_request


class Front:
    def __init__(self, django: Any) -> None:
        self._django, self._checks = Threads(django), Checks()
        self._cors_origins = {origin.encode() for origin in settings.CORS_ALLOWED_ORIGINS}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
        elif scope["type"] != "http":
            await send({"type": "websocket.close"})
        elif scope["path"] in CHECKING_PATHS:
            await self._check(scope, receive, send)
        else:
            await self._django.answer(scope, receive, send)

    async def _check(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, headers, path = time.perf_counter(), http.headers_of(scope), scope["path"]
        if path == FORWARD_PATH:
            scope = questions.without_doubtful_uri(scope, headers)
            asked = questions.of_forward(headers)
        elif headers.get(b"origin") in self._cors_origins:
            asked = None  # A page's own call needs Django's CORS headers.
        else:
            asked = questions.of_check(scope["query_string"])
        try:
            yes = await self._checks.headers_of_yes(asked, headers.get(b"authorization", b""))
        except DatabaseUnavailableError:
            with tracing.served(path, 503, started, http.parent(headers)) as trace_id:
                await http.refuse(scope, send, Unavailable(), trace_id)
                log_request("GET", path, 503, started, logging.ERROR)
            return
        if yes is None:
            await self._django.answer(*http.without_body(scope, receive), send)
            return
        with tracing.served(path, 204, started, http.parent(headers)) as trace_id:
            await http.respond(send, 204, [*yes, (b"x-trace-id", trace_id.encode())])
            log_request("GET", path, 204, started, logging.DEBUG)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        tally.start()
        warming = asyncio.create_task(self._checks.warm_up())
        await send({"type": "lifespan.startup.complete"})
        await receive()
        warming.cancel()
        self._checks.close()
        await send({"type": "lifespan.shutdown.complete"})
