"""One worker's turn at calling a system. No lock and no transaction is held during a call."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from uuid import uuid4

from django.db import connection
from django.db.models.functions import Now

from consumers.systems import steps
from consumers.systems.connectors import CONNECTORS
from consumers.systems.connectors.base import CallError, Connection
from consumers.systems.models import System
from consumers.systems.vocabulary import Fault
from memberships import queries as identity
from memberships.lib import encryption
from outbox import db

LONGEST_TURN = 600
"""The longest that a turn may last, in seconds. It cuts off a list that comes a row at a time."""
_SPARE = 15


class TurnOverError(Exception):
    """The connection has been changed or dropped, or another worker has taken over."""


class Line:
    def __init__(self, system: System) -> None:
        """Take the system's lease, and build its connector.

        The caller must hold the lock on the agency's systems.
        """
        self.system, self._lease, self._began = system, uuid4(), time.monotonic()
        self._safe_until = 0.0
        self._stored = System.objects.filter(id=system.id, lease=self._lease)
        until = Now() + timedelta(seconds=_SPARE)
        System.objects.filter(id=system.id).update(lease=self._lease, leased_until=until)
        secret = encryption.decrypt(system.sealed_secret) or ""
        given = Connection(system.url, secret, system.client_id, system.token_url)
        self.connector = CONNECTORS[system.kind](given, self._before_call)

    @contextmanager
    def locked(self) -> Iterator[System]:
        """Open a transaction, lock the agency's systems, and yield a fresh copy of this system.

        Raise `TurnOverError` if this worker no longer holds the lease.
        """
        with db.worker_transaction():
            steps.lock(self.system.company_id)
            if (system := self._stored.first()) is None:
                raise TurnOverError
            self.system = system
            yield system

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def _before_call(self, seconds: float) -> None:
        """Check that a call may start, extend the lease to cover it, and close the DB connection.

        Many systems may be slow at once, so no worker keeps a database connection while it waits.
        """
        if not self.connector.connection.secret:  # The key that encrypted it is lost.
            raise CallError(Fault.REJECTED)
        if self.seconds > LONGEST_TURN:
            raise CallError(Fault.INCOMPLETE)
        if (now := time.monotonic()) + seconds > self._safe_until:
            if not self._stored.update(leased_until=Now() + timedelta(seconds=seconds + _SPARE)):
                raise TurnOverError
            self._safe_until = now + seconds + _SPARE / 3
        connection.close()


def may_change(system: System) -> bool:
    """After a restore PIN changes nothing there until a head has confirmed."""
    return system.closes and identity.company(system.company_id).restored_to is None
