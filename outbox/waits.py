"""Bounds how long a web request waits, and how many of a process's threads may wait at once.

PostgreSQL enforces the time-outs. They are set for each transaction, so they work behind PgBouncer.

To wait long for a lock, or to call another service, a thread needs a place: a slot in a semaphore
that admits half of the threads. So one slow thing never takes them all. Without a place a wait is
brief, so ordinary contention is never refused. Once a wait has been refused, the queue behind it is
likely to meet the same lock, so for a few seconds such waits are briefer still.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

from django.conf import settings
from django.db import Error, OperationalError, connection
from django.db.models import Model, QuerySet
from psycopg.errors import LockNotAvailable, QueryCanceled
from psycopg.pq import TransactionStatus

DEFAULT_THREADS = 4
BRIEF_SECONDS = 0.12
INCIDENTAL_SECONDS = 1
"""The time-out for a lock that is met in passing, as by an insert on a unique index."""
HURRY_SECONDS = 3
STATEMENT_SECONDS = 30
IDLE_SECONDS = 22
"""How long a request may be idle in a transaction, on top of its call to an outside CRM."""

T = TypeVar("T")
M = TypeVar("M", bound=Model)

_is_in_request = ContextVar("is_in_request", default=False)


@dataclass
class _Hurry:
    until: float = 0

    def begin(self) -> None:
        self.until = time.monotonic() + HURRY_SECONDS

    def __bool__(self) -> bool:
        return time.monotonic() < self.until


_hurry = _Hurry()


class NoPlaceError(Exception):
    """Too many of this process's threads are waiting already."""


class LockTimeout(OperationalError):
    """A lock was not acquired in time, or there was no place in which to wait for it."""


@contextmanager
def in_request() -> Iterator[None]:
    """Apply this module's time-outs to the statements in the block.

    Outside it, as in a worker or a script, they do not apply.
    """
    token = _is_in_request.set(True)
    try:
        with connection.execute_wrapper(_bounded):
            yield
    finally:
        _is_in_request.reset(token)


def is_in_request() -> bool:
    return _is_in_request.get()


def place() -> AbstractContextManager[None]:
    return _one_of(_places(settings.PIN_WEB_THREADS))


def place_behind_another() -> AbstractContextManager[None]:
    """Take a place in which to wait for another request, which has a place itself.

    These places come from a separate pool of half the size.
    """
    return _one_of(_places((settings.PIN_WEB_THREADS + 1) // 2, "behind another"))


@contextmanager
def _one_of(places: threading.Semaphore) -> Iterator[None]:
    if not places.acquire(timeout=0 if _hurry else BRIEF_SECONDS):
        _hurry.begin()
        raise NoPlaceError
    try:
        yield
    finally:
        places.release()


def for_lock(take: Callable[[], T]) -> T:
    """Run a statement that takes a lock for the present transaction."""
    if not (_is_in_request.get() and connection.in_atomic_block):
        return take()
    places, longest = _places(settings.PIN_WEB_THREADS), settings.PIN_LOCK_WAIT_SECONDS
    with ExitStack() as held:
        if places.acquire(blocking=False):
            held.callback(places.release)
            # One statement may queue for several locks, so it is limited as a whole too.
            _send(_limits(longest, longest + INCIDENTAL_SECONDS))
        else:
            _send(_limits(BRIEF_SECONDS * (1 if _hurry else 2), STATEMENT_SECONDS))
        try:
            taken = take()
        except OperationalError as error:
            if isinstance(error.__cause__, LockNotAvailable | QueryCanceled):
                raise LockTimeout from None
            raise
    _send(_usual_limits())
    return taken


def lock_rows(rows: QuerySet[M]) -> list[M]:
    """Lock the rows and return them.

    It uses FOR NO KEY UPDATE, because FOR UPDATE deadlocks at commit with deferred foreign keys.
    """
    return for_lock(lambda: list(rows.select_for_update(no_key=True)))


def lock_row(row: QuerySet[M]) -> list[M]:
    """Like `lock_rows`, for at most one row. A free row is taken without changing the time-outs."""
    return list(row.select_for_update(no_key=True, skip_locked=True)) or lock_rows(row)


def _bounded(execute: Callable[..., T], *statement: Any) -> T:
    try:
        if _is_outside_transaction():
            return _alone(partial(execute, *statement))
        if connection.connection.info.transaction_status == TransactionStatus.IDLE:
            _send(_usual_limits())
        return execute(*statement)
    except OperationalError as error:
        if isinstance(error.__cause__, LockNotAvailable):
            _hurry.begin()
        raise


def _alone(run: Callable[[], T]) -> T:
    """Run a statement that is outside any transaction, with time-outs.

    Such a statement can be repeated, so it is first tried briefly without taking a place.
    """
    try:
        return _in_own_transaction(run, _limits(BRIEF_SECONDS, STATEMENT_SECONDS))
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable):
            raise
    try:
        with place():
            return _in_own_transaction(
                run, _limits(settings.PIN_LOCK_WAIT_SECONDS, STATEMENT_SECONDS)
            )
    except NoPlaceError:
        raise LockTimeout from None


def _in_own_transaction(run: Callable[[], T], limits: str) -> T:
    _send(f"BEGIN; {limits}")
    try:
        result = run()
    except BaseException:
        with suppress(Error):  # The connection may be what failed.
            _send("ROLLBACK")
        raise
    _send("COMMIT")
    return result


def _is_outside_transaction() -> bool:
    driver = connection.connection
    return driver.autocommit and driver.info.transaction_status == TransactionStatus.IDLE


def _usual_limits() -> str:
    return _limits(BRIEF_SECONDS if _hurry else INCIDENTAL_SECONDS, STATEMENT_SECONDS)


def _limits(lock_seconds: float, statement_seconds: float) -> str:
    """Return the SQL that sets a transaction's time-outs.

    The idle time-out frees the transaction's locks if this process freezes or its network fails.
    """
    limits = {
        "lock_timeout": lock_seconds,
        "statement_timeout": statement_seconds,
        "idle_in_transaction_session_timeout": IDLE_SECONDS + settings.PIN_EXECUTOR_GUARD_SECONDS,
    }
    times = (f"SET LOCAL {name} = {round(s * 1000)}" for name, s in limits.items())
    # Starting a parallel worker takes longer than a page's whole query.
    return "; ".join([*times, "SET LOCAL max_parallel_workers_per_gather = 0"])


def _send(statements: str) -> None:
    with connection.wrap_database_errors:
        connection.connection.execute(statements, prepare=False)


@cache
def _places(threads: int, _kind: str = "") -> threading.Semaphore:
    """Return the semaphore of places. If the number of threads is unknown, it limits nothing."""
    return threading.Semaphore(max(1, threads // 2) if threads else 1_000_000)
