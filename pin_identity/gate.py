"""No process works on a database that has been restored, or with the wrong `SECRET_KEY`."""

import logging
from collections.abc import Callable

from django.core.exceptions import ImproperlyConfigured
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse

from memberships import sealing
from memberships.errors import Unavailable
from outbox import db
from outbox.undone import RestoredError
from pin_identity import failures, secret_key

logger = logging.getLogger(__name__)

_RECORD = f"SELECT database = database_identity(), secret_key, {db.IS_READ_ONLY} FROM outbox_life"
_NOT_MIGRATED = ("42P01", "42703", "42883")  # no such table, column or function
_passed_with: set[str] = set()


def check() -> None:
    """A process may bring a new key when it starts. One that is left with an old key stops."""
    [(is_own_database, recorded_key, is_read_only)] = db.query(_RECORD)
    if is_read_only and not connection.in_atomic_block:  # A new connection may find the primary.
        connection.close()
        [(is_own_database, recorded_key, _is_read_only)] = db.query(_RECORD)
    if not is_own_database:
        raise RestoredError
    if recorded_key != (own_key := sealing.fingerprint()):
        if recorded_key and own_key in _passed_with:
            raise secret_key.WrongKeyError
        secret_key.adopt()
    _passed_with.add(own_key)


def check_at_start(*, serves: bool) -> None:
    """A process waits for a database that is down or not migrated, and is checked again then.

    A web server starts on a restored one too, and refuses all but the probes, which say why.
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


def middleware(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def guarded(request: HttpRequest) -> HttpResponse:
        try:
            check()
        except ImproperlyConfigured as error:
            logger.error("%s", error)
            return failures.answer(request, Unavailable())
        return get_response(request)

    return guarded
