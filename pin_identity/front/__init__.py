"""The ASGI application. It says yes to an access check itself, and leaves all else to Django.

It never says no. Whatever is not a plain yes goes to the ordinary view, which words the refusal and
logs it. Nothing here blocks the event loop, so busy pages do not delay a check.
"""

import asyncio
import logging
import time
from typing import Any

from memberships.api.access import CHECK_PATH
from memberships.errors import Unavailable
from pin_identity.front import http
from pin_identity.front.checks import Checks
from pin_identity.front.facts import DatabaseUnavailableError
from pin_identity.front.http import Receive, Scope, Send
from pin_identity.front.tally import Tally
from pin_identity.front.threads import Threads
from pin_identity.middleware.logs import log_request


class Front:
    def __init__(self, django: Any) -> None:
        self._django, self._checks, self._passed = Threads(django), Checks(), Tally()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
        elif scope["type"] != "http":
            await send({"type": "websocket.close"})
        elif scope["path"] == CHECK_PATH and scope["method"] == "GET":
            await self._check(scope, receive, send)
        else:
            await self._django.answer(scope, receive, send)

    async def _check(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, headers = time.perf_counter(), http.headers_of(scope)
        with http.trace(headers) as trace_id:
            try:
                yes = await self._checks.headers_of_yes(scope["query_string"], headers)
            except DatabaseUnavailableError:
                await http.refuse(scope, send, Unavailable(), trace_id)
                log_request("GET", CHECK_PATH, 503, started, logging.ERROR)
                return
            if yes:
                await http.respond(send, 204, [*yes, (b"x-trace-id", trace_id.encode())])
                self._passed.add()
                log_request("GET", CHECK_PATH, 204, started, logging.DEBUG)
                return
        if await self._django.answer(scope, receive, send) == 204:
            self._passed.add()

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        warming = asyncio.create_task(self._checks.warm_up())
        await send({"type": "lifespan.startup.complete"})
        await receive()
        warming.cancel()
        await self._passed.close()
        self._checks.close()
        await send({"type": "lifespan.shutdown.complete"})
