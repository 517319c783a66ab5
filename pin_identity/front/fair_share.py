"""Shares a process's threads and memory fairly among client addresses.

Nothing here limits how often an address may ask. A request waits for its turn without a thread, and
only a few of one address's are ahead of anyone else's.
"""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from weakref import WeakValueDictionary

from memberships.errors import TooManyRequests
from pin_identity.front.http import Scope

LARGE_BODY_BYTES = 64 * 1024
HELD_BYTES = 64 * 1024 * 1024
"""How many bytes of bodies one address may have in memory before its large ones are refused.

A request's body counts from its first byte until the request is answered.
"""

SMS_QUEUE_SECONDS = 3

_HASHING = ("/api/v1/auth/token", "/admin/login/")
_SCHEMA, _CODE = "/api/schema", "/api/v1/auth/code"
_CODE_FORM = re.compile(rb"(^|&)step=phone(&|$)")


class Lane:
    """A queue for one kind of request.

    At most `at_once` run together, and at most `per_address` from one address run or queue to run.
    """

    def __init__(self, *, at_once: int, per_address: int) -> None:
        self._running, self._per_address = asyncio.Semaphore(max(1, at_once)), per_address
        self._queues = WeakValueDictionary[str, asyncio.Semaphore]()

    @asynccontextmanager
    async def turn(self, address: str) -> AsyncIterator[None]:
        queue = self._queues.setdefault(address, asyncio.Semaphore(self._per_address))
        async with queue, self._running:
            yield


class SmsLane(Lane):
    """A queue for requests for SMS codes, since Django would refuse all but a few of a burst.

    When the gateway hangs, the queue does not move. So after `SMS_QUEUE_SECONDS` a request goes on
    without its turn, to be refused.
    """

    @asynccontextmanager
    async def turn(self, address: str) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            with suppress(TimeoutError):
                async with asyncio.timeout(SMS_QUEUE_SECONDS):
                    await held.enter_async_context(super().turn(address))
            yield


class FairShare:
    def __init__(self, threads: int) -> None:
        self._usual = Lane(at_once=threads, per_address=threads)
        self._costly = Lane(at_once=threads // 4, per_address=1)
        self._large = Lane(at_once=threads // 2, per_address=1)
        self._sms = SmsLane(at_once=threads // 2, per_address=threads)
        self._held = Counter[str]()

    @asynccontextmanager
    async def turn(self, scope: Scope, body: bytes, address: str) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            for lane in self._lanes(scope, body):
                await held.enter_async_context(lane.turn(address))
            yield

    def _lanes(self, scope: Scope, body: bytes) -> list[Lane]:
        """Return the lanes that a request must pass through.

        Passwords are slow to check on purpose, and the schema is slow the first time, so both are
        costly.
        """
        if scope["path"] == _SCHEMA or (scope["method"] == "POST" and scope["path"] in _HASHING):
            return [self._costly]
        if len(body) > LARGE_BODY_BYTES:
            return [self._large]
        asks_for_code = scope["path"] == _CODE or _CODE_FORM.search(body)
        return [self._sms, self._usual] if asks_for_code else [self._usual]

    @contextmanager
    def memory(self, address: str) -> Iterator[Callable[[int], None]]:
        """Count one request's memory against its address.

        Call the function that this yields with the size of each piece of the body.
        """
        own = 0

        def hold(size: int) -> None:
            nonlocal own
            own += size
            self._held[address] += size
            if own > LARGE_BODY_BYTES and self._held[address] > HELD_BYTES:
                raise TooManyRequests.for_the_next(timedelta(minutes=1))

        try:
            yield hold
        finally:
            self._held[address] -= own
            if not self._held[address]:
                del self._held[address]
