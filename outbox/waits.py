"""Keeps one slow thing from taking all of a web process's threads.

At most half of them wait long for a lock or for another service, and the rest are refused. A
short wait is never refused, so ordinary contention is not either.
"""

import logging
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import psycopg
from django.conf import settings
from django.db import OperationalError
from psycopg.pq import TransactionStatus

logger = logging.getLogger(__name__)

SHORT_SECONDS = 0.12
IDLE_SECONDS = 22
"""How long a request may rest in a transaction, beside its call to an outside CRM."""
_MAY_LOCK = re.compile(r"^\s*(INSERT|UPDATE|DELETE)|FOR (NO KEY UPDATE|UPDATE|SHARE)|advisory_xact")


class NoPlaceError(Exception):
    pass


class CancelledError(OperationalError):
    """A statement waited too long, or had no place to wait in."""


@dataclass(eq=False)
class _Statement:
    connection: psycopg.Connection
    began: float
    has_place: bool = False
    is_cancelled: bool = False


class Waits:
    """It cancels a statement from the client's side, which costs a quick one no round trip, and
    needs no session setting that PgBouncer would lose."""

    def __init__(self, threads: int) -> None:
        self._places = threading.Semaphore(max(1, threads // 2) if threads else 1_000_000)
        self._running: set[_Statement] = set()
        self._guard = threading.Lock()
        self._watcher: threading.Thread | None = None

    @contextmanager
    def for_service(self) -> Iterator[None]:
        if not self._places.acquire(timeout=SHORT_SECONDS):
            raise NoPlaceError
        try:
            yield
        finally:
            self._places.release()

    def for_statement(
        self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any
    ) -> Any:
        """For `connection.execute_wrapper`."""
        _limit_new_transaction(context["connection"])
        if not _MAY_LOCK.search(sql):
            return execute(sql, params, many, context)
        statement = _Statement(context["connection"].connection, time.monotonic())
        with self._guard:
            if not (self._watcher and self._watcher.is_alive()):  # It does not survive a fork.
                self._watcher = threading.Thread(target=self._watch, daemon=True)
                self._watcher.start()
            self._running.add(statement)
        try:
            return execute(sql, params, many, context)
        except OperationalError as error:
            if statement.is_cancelled:
                raise CancelledError(*error.args) from error.__cause__
            raise
        finally:
            with self._guard:  # so that a cancellation cannot meet the next statement
                self._running.remove(statement)
            if statement.has_place:
                self._places.release()

    def _watch(self) -> None:
        while True:
            time.sleep(SHORT_SECONDS / 4)
            with self._guard:
                for statement in sorted(self._running, key=lambda each: each.began):
                    self._judge(statement, time.monotonic() - statement.began)

    def _judge(self, statement: _Statement, waited: float) -> None:
        if waited < SHORT_SECONDS or statement.is_cancelled:
            return
        statement.has_place = statement.has_place or self._places.acquire(blocking=False)
        if not statement.has_place or waited > settings.PIN_LOCK_WAIT_SECONDS:
            statement.is_cancelled = True
            try:
                statement.connection.cancel_safe(timeout=1)
            except psycopg.Error as error:
                logger.warning("A waiting statement could not be cancelled: %s", error)


def _limit_new_transaction(database: Any) -> None:
    """So that the server frees its locks if this process freezes, or its connection goes silent."""
    raw = database.connection
    if not raw.autocommit and raw.pgconn.transaction_status == TransactionStatus.IDLE:
        limit = round((IDLE_SECONDS + settings.PIN_EXECUTOR_GUARD_SECONDS) * 1000)
        with database.wrap_database_errors:
            raw.execute(f"SET LOCAL idle_in_transaction_session_timeout = {limit}", prepare=False)


@cache
def of_process() -> Waits:
    return Waits(settings.PIN_WEB_THREADS)
