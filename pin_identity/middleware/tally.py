"""Counts this process's requests, and adds them to the totals of all the processes each second.

While the database is down the counts wait here, so an outage's failures are counted too.
"""

import atexit
import os
import threading
from bisect import bisect_left
from contextlib import suppress
from functools import cache
from http import HTTPMethod

from django.db import Error, close_old_connections

from memberships.models import RequestCount
from outbox import db

BOUNDS = (0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0)
"""The upper bounds of the histogram's buckets, in seconds. A last bucket takes the rest."""
STORE_EVERY_SECONDS = 1

_METHODS = frozenset(method.value for method in HTTPMethod)
_KEY = ("route", "method", "status", "bucket")
_ADDING = (
    f"ON CONFLICT ({', '.join(_KEY)}) DO UPDATE SET number = request_counts.number"
    " + excluded.number, seconds = request_counts.seconds + excluded.seconds"
)
_unstored: dict[tuple[str, str, int, int], tuple[int, float]] = {}
_changing = threading.Lock()


def add(method: str | None, route: str, status: int, seconds: float) -> None:
    known = method if method and method in _METHODS else "other"
    _add((route, known, status, bisect_left(BOUNDS, seconds)), 1, seconds)


def _add(key: tuple[str, str, int, int], number: int, seconds: float) -> None:
    with _changing:
        number_before, seconds_before = _unstored.get(key, (0, 0))
        _unstored[key] = number_before + number, seconds_before + seconds


def start() -> None:
    """Start the thread that stores this process's counts. Calling it again does nothing."""
    _start_in(os.getpid())


@cache
def _start_in(process: int) -> None:
    stop = threading.Event()

    def keep_storing() -> None:
        while not stop.wait(STORE_EVERY_SECONDS):
            _store()
        _store()

    (thread := threading.Thread(target=keep_storing, daemon=True)).start()
    atexit.register(thread.join, 2 * STORE_EVERY_SECONDS)
    atexit.register(stop.set)


def _store() -> None:
    with _changing:
        taken = sorted(_unstored.items())  # One order of locks, for every process.
        _unstored.clear()
    if not taken:
        return
    names = *_KEY, "number", "seconds"
    with suppress(Error):
        close_old_connections()
        with db.worker_transaction():
            rows = [dict(zip(names, key + totals, strict=True)) for key, totals in taken]
            db.insert(RequestCount, rows, _ADDING)
        return
    for key, totals in taken:
        _add(key, *totals)
