"""The check that stops a process on a restored or standby database, or with a wrong key."""

import logging
import threading
from typing import Any

from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models import BooleanField
from django.db.models.expressions import RawSQL

from memberships.lib import encryption
from outbox import db, second_record
from outbox.second_record import NotReadyError
from outbox.undone import RestoredError
from pin_identity import secret_key

logger = logging.getLogger(__name__)

_RECORD = f"SELECT database, database_identity(), secret_key, {db.IS_READ_ONLY} FROM outbox_life"
_IS_OPEN = f"""NOT {db.IS_READ_ONLY} AND EXISTS (
    SELECT FROM outbox_life WHERE database = database_identity() AND secret_key = %s
)"""
_NOT_MIGRATED = ("42P01", "42703", "42883")  # no such table, column or function
_passed_with: set[str] = set()
_migrated = threading.Event()


def check() -> None:
    """Raise if the database is read-only or restored, or if `SECRET_KEY` is the wrong one.

    A process may bring a new key when it starts, and the database then adopts it. A process that is
    left with an old key stops.
    """
    [(recorded, identity, recorded_key, is_read_only)] = db.query(_RECORD)
    if is_read_only and not connection.in_atomic_block:  # A new connection may find the primary.
        connection.close()
        [(recorded, identity, recorded_key, is_read_only)] = db.query(_RECORD)
    if is_read_only:  # A standby may lag, and so still admit someone who has left.
        raise NotReadyError("The database is read-only.")
    if recorded.split()[:-1] != identity.split()[:-1]:  # The last word is its timeline.
        raise RestoredError
    if recorded != identity:
        second_record.accept_timeline()
    if recorded_key != (own_key := encryption.fingerprint()):
        if recorded_key and own_key in _passed_with:
            raise secret_key.WrongKeyError
        secret_key.adopt()
    _passed_with.add(own_key)


def is_open() -> RawSQL | None:
    """Return an SQL condition that holds only if `check` would pass.

    A request's own first query can carry it. Return None until this process has passed `check`.
    """
    own_key = encryption.fingerprint()
    return RawSQL(_IS_OPEN, [own_key], BooleanField()) if own_key in _passed_with else None


def check_ready(**kwargs: Any) -> None:
    """Raise unless the database is migrated and passes `check`.

    The readiness probe and the workers call it. A worker waits for `migrate` as it does through an
    outage.
    """
    if not _is_migrated():
        raise NotReadyError("Migrations have not been applied.")
    check()


def _is_migrated() -> bool:
    """Return whether all migrations are applied. Once they are, the database is not asked again."""
    if not _migrated.is_set():
        executor = MigrationExecutor(connection)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            _migrated.set()
    return _migrated.is_set()


def check_at_start(*, serves: bool) -> None:
    """Run `check` as a process starts.

    A database that is down or not migrated is let through, since the process waits for it and
    checks again. A web server starts on a restored one too, and refuses all but the probes, which
    say why.
    """
    try:
        db.apart(check)  # An event loop may be loading the application, and the process may fork.
    except RestoredError as error:
        if not serves:
            raise
        logger.error("%s", error)
    except Error as error:
        if not (db.is_transient(error) or db.sqlstate(error) in _NOT_MIGRATED):
            raise
