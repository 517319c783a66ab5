import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.core.management.commands import migrate
from django.db import OperationalError, connection
from psycopg.errors import LockNotAvailable
from psycopg.pq import TransactionStatus

from outbox import db, waits

LOCK_MILLISECONDS = 200
"""How long a migration waits for a lock.

Everyone who needs the table queues behind it, even the access check. A busy server's transactions
seldom all end in less time, and with more, `waits` would refuse requests.
"""
RETRY_SECONDS = waits.HURRY_SECONDS + 1
"""The pause between attempts, which must outlast `waits.HURRY_SECONDS`.

During that period a web process waits so briefly that each attempt makes it refuse requests, and
each refusal starts the period again.
"""

_OWN_NAME = "the lock of migrate"
_OLDEST_TRANSACTION = f"""
    SELECT pid, coalesce(nullif(application_name, ''), backend_type),
        extract(epoch FROM now() - xact_start)::int
    FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND xact_start IS NOT NULL
      AND application_name <> '{_OWN_NAME}'
    ORDER BY xact_start LIMIT 1
"""


class Command(migrate.Command):
    help = (
        "Update the database's tables while the processes run. A migration whose table is in use "
        "gives way, and is tried again."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--give-up-after",
            type=float,
            default=600,
            metavar="SECONDS",
            help="for how long to try again while a table is in use",
        )

    def handle(self, *args: Any, give_up_after: float, **options: Any) -> None:
        with self._alone():
            self._migrate(*args, give_up_after=give_up_after, **options)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Hold a lock that makes any other `migrate` wait for this one.

        It is a transaction-level lock on a separate connection, so that it works behind PgBouncer.
        It is polled, since a statement that waited for it would hold up an index that is being
        built.
        """
        with closing(connection.copy()) as own, own.cursor() as cursor:
            for attempt in count():
                cursor.execute(f"BEGIN; SET LOCAL application_name = '{_OWN_NAME}'")
                cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
                cursor.execute("SELECT pg_try_advisory_xact_lock(hashtextextended('migrate', 0))")
                if cursor.fetchone()[0]:
                    break
                cursor.execute("ROLLBACK")
                if not attempt:
                    self.stderr.write("Another `migrate` is running. Waiting for it.")
                time.sleep(0.5)
            yield

    def _migrate(self, *args: Any, give_up_after: float, **options: Any) -> None:
        deadline = None
        while True:
            try:
                with connection.execute_wrapper(_waiting_briefly):
                    super().handle(*args, **options)
                return
            except OperationalError as error:
                if not isinstance(error.__cause__, LockNotAvailable):
                    raise
            connection.close()  # Django leaves the transaction open if a deferred statement fails.
            connection.connect()
            cause, deadline = _why_in_use(), deadline or time.monotonic() + give_up_after
            if time.monotonic() >= deadline:
                raise CommandError(f"{cause} Run `migrate` again later, and it will go on.")
            self.stderr.write(f"{cause} Trying again.")
            time.sleep(RETRY_SECONDS)


def _waiting_briefly(execute: Callable[..., Any], *statement: Any) -> Any:
    """Run a statement, setting `lock_timeout` in each transaction so it works behind PgBouncer.

    An index that is built concurrently has no transaction and no limit: it holds nobody up while it
    waits, and a time-out would leave it half made.
    """
    driver = connection.connection
    if connection.in_atomic_block and driver.info.transaction_status == TransactionStatus.IDLE:
        with connection.wrap_database_errors:
            driver.execute(f"SET LOCAL lock_timeout = {LOCK_MILLISECONDS}", prepare=False)
    return execute(*statement)


def _why_in_use() -> str:
    oldest = "".join(
        f" The oldest transaction is that of PostgreSQL's process {pid} ({name}), open for {age} s."
        for pid, name, age in db.query(_OLDEST_TRANSACTION)
    )
    return f"A table is in use.{oldest}"
