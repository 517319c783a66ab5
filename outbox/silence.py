"""Gives up a database connection that has gone silent, and tells that from a long statement.

TCP keepalives do not suffice, since a proxy in between goes on answering them.
"""

import time
from collections.abc import Callable, Generator
from functools import partial
from typing import Any

import psycopg
from django.db.backends.signals import connection_created

QUIET_SECONDS = 2.0
ASK_AGAIN_SECONDS = 5.0

# By the time and not by the process id, which PgBouncer hides.
_AT_WORK = """
    SELECT FROM pg_stat_activity
    WHERE usename = current_user AND datname = current_database() AND state = 'active'
      AND wait_event IS DISTINCT FROM 'ClientWrite'
      AND extract(epoch FROM now() - query_start) BETWEEN 1 AND %s + 1
"""

Exchange = Generator[Any, Any, Any]
"""psycopg's: it yields what it waits for, and is sent what is ready, or 0 after a while."""


def watch_connections(*, at_most: float = float("inf")) -> None:
    """For a process that runs unattended. No answer is then awaited for over `at_most` seconds."""

    def watch(connection: Any, **signal: Any) -> None:
        parameters = connection.get_connection_params()
        _bound(connection.connection, lambda since: _is_at_work(parameters, since, at_most))

    connection_created.connect(watch, weak=False, dispatch_uid=__name__)


def _is_at_work(parameters: dict[str, Any], since: float, at_most: float) -> bool:
    """Whether the server, asked on another connection, still runs a statement of that time."""
    if time.monotonic() - since > at_most:
        return False
    try:
        with psycopg.connect(**parameters, autocommit=True) as other:
            _bound(other, lambda since: False)
            return bool(other.execute(_AT_WORK, [time.monotonic() - since]).rowcount)
    except psycopg.OperationalError:
        return False


def _bound(connection: Any, is_at_work: Callable[[float], bool]) -> None:
    wait, close = connection.wait, connection.pgconn.finish
    watched = partial(_watched, is_at_work=is_at_work, close=close)
    connection.wait = lambda exchange, *args, **options: wait(watched(exchange), *args, **options)


def _watched(
    exchange: Exchange, is_at_work: Callable[[float], bool], close: Callable[[], None]
) -> Exchange:
    began, ready, is_doubted = time.monotonic(), None, False
    check_at = began + QUIET_SECONDS
    while True:
        try:
            ready = yield exchange.send(ready)
        except StopIteration as end:
            return end.value
        if ready:
            check_at, is_doubted = time.monotonic() + QUIET_SECONDS, False
        elif time.monotonic() > check_at:
            if is_doubted:
                close()
                raise psycopg.OperationalError("The database does not answer.")
            # The statement may have ended only just now, so its answer gets one more second.
            is_doubted = not is_at_work(began)
            check_at = time.monotonic() + (1 if is_doubted else ASK_AGAIN_SECONDS)
