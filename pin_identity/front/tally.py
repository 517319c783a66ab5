"""Counts the checks that passed, and adds them to the total of all the processes once a second."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from django.db import Error, close_old_connections

from memberships import counters
from outbox import db

STORE_EVERY_SECONDS = 1


class Tally:
    def __init__(self) -> None:
        self._unstored = 0
        self._storing: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1)

    def add(self) -> None:
        self._unstored += 1
        if self._storing is None or self._storing.done():
            self._storing = asyncio.create_task(self._store_all())

    async def close(self) -> None:
        if self._storing:
            await asyncio.wait([self._storing], timeout=2 * STORE_EVERY_SECONDS)

    async def _store_all(self) -> None:
        while self._unstored:
            await asyncio.sleep(STORE_EVERY_SECONDS)
            number = self._unstored
            with suppress(Error):  # They are kept for the next time.
                await asyncio.get_running_loop().run_in_executor(self._thread, _store, number)
                self._unstored -= number


def _store(number: int) -> None:
    close_old_connections()
    with db.worker_transaction():
        counters.count_passed_checks(number)
