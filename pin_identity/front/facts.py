"""Reads the database for all the waiting access checks in one query.

The query says what has changed since the one before, and reads the facts for the checks whose
answer is not remembered. A check joins only a query that has yet to be sent, so its answer is never
older than its request.
"""

import asyncio
import logging
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import msgspec
import psycopg
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS

from memberships.access import Question
from memberships.lib import encryption
from memberships.models import User
from memberships.queries import Place
from outbox import db
from pin_identity.front import memory
from pin_identity.front.bearers import Bearer
from pin_identity.front.link import Link

logger = logging.getLogger(__name__)

MOST_AT_ONCE = 1000
LEAST_SECONDS = 0.15
"""The least time that a query is given, so that one nearly late check does not fail the others."""
GATHERING_TURNS = 5
"""How many turns of the event loop to wait, so that requests already received join the query."""

_QUERY = f"SELECT access_news($1, $2, $3, $4, $5), {db.IS_READ_ONLY}".encode()


class DatabaseUnavailableError(Exception):
    pass


class _Question(msgspec.Struct):
    number: int
    user_id: UUID | None
    sign_in_id: UUID | None
    kid: str | None
    subject: str | None
    session_id: UUID | None
    company_id: UUID | None
    company_external_id: str | None


class Facts(msgspec.Struct):
    """What the SQL function `access_facts` gives for one question."""

    number: int
    id: UUID
    password: str
    phone: str
    status: str
    is_superuser: bool
    signed_out_at: datetime | None
    has_second_factor: bool
    is_key: bool
    external_id: str | None
    first_seen_at: datetime | None
    roles: list[str]
    ends_soon: bool
    office_id: UUID | None
    company_id: UUID | None
    company_external_id: str | None
    requires_second_factor: bool | None
    read_at: float = 0

    def user(self) -> User:
        values = [getattr(self, name) for name in _OF_USER]
        return User.from_db(DEFAULT_DB_ALIAS, _OF_USER, values)

    def place(self) -> Place | None:
        if self.company_id is None:
            return None
        return Place(self.company_id, self.company_external_id, self.office_id)


_OF_USER = [f.attname for f in User._meta.concrete_fields if f.attname in Facts.__struct_fields__]


class _News(msgspec.Struct):
    """What the SQL function `access_news` gives."""

    server: str | None
    """A value that identifies this run of the server, or None if the gate would refuse it."""
    snapshot: str
    now: float
    changed: list[UUID] | None
    """The ids whose facts have changed, or None if there are too many to list."""
    facts: list[Facts]


class _Waiting(NamedTuple):
    answer: asyncio.Future[Facts | None]
    deadline: float
    bearer: Bearer | None
    asked: Question | None


_decode = msgspec.json.Decoder(_News).decode


class Reader:
    def __init__(self) -> None:
        self.memory, self._link = memory.Memory(), Link()
        self._waiting: list[_Waiting] = []
        self._reading: asyncio.Task[None] | None = None
        self._server: str | None = None
        self._snapshot: bytes | None = None
        constants = settings.PIN_OIDC_ISSUER, f"{memory.SECONDS} s", encryption.fingerprint()
        self._constants = [each.encode() for each in constants]

    def ask(
        self, deadline: float, bearer: Bearer | None = None, asked: Question | None = None
    ) -> asyncio.Future[Facts | None]:
        """Join the next query, and return a future of the facts about this bearer.

        Its result is None for an unknown user, an ended sign-in, or a database that the gate would
        refuse. With no bearer, the query only brings the memory up to date. `deadline` is by the
        event loop's clock.
        """
        answer: asyncio.Future[Facts | None] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(answer, deadline, bearer, asked))
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read_for_all())
        return answer

    def close(self) -> None:
        self._link.close()

    async def _read_for_all(self) -> None:
        while self._waiting:
            for _ in range(GATHERING_TURNS):
                await asyncio.sleep(0)
            batch, self._waiting = self._waiting[:MOST_AT_ONCE], self._waiting[MOST_AT_ONCE:]
            soonest = asyncio.get_running_loop().time() + LEAST_SECONDS
            try:
                async with asyncio.timeout_at(max(min(w.deadline for w in batch), soonest)):
                    found = await self._read(batch)
            except (TimeoutError, psycopg.Error) as error:
                cause = str(error) or "it did not answer in time"
                logger.warning("The access check cannot read the database: %s", cause)
                found = None
            for number, each in enumerate(batch):
                if each.answer.done():  # Its request has been cancelled.
                    continue
                if found is None:
                    each.answer.set_exception(DatabaseUnavailableError())
                else:
                    each.answer.set_result(found.get(number))

    async def _read(self, batch: list[_Waiting]) -> dict[int, Facts]:
        questions = [
            _Question(number, b.user_id, b.sign_in_id, b.kid, b.subject, b.session_id, *asked[1:])
            for number, (_answer, _deadline, b, asked) in enumerate(batch)
            if b and asked
        ]
        values = [self._snapshot, msgspec.json.encode(questions) if questions else None]
        for _attempt in range(2):
            found, is_read_only = await self._link.ask(_QUERY, values + self._constants)
            if found and is_read_only == b"f":
                return self._take(_decode(found))
            self._link.close()  # A standby may lag. A new connection may find the primary.
        raise psycopg.OperationalError("The database is read-only.")

    def _take(self, news: _News) -> dict[int, Facts]:
        """Bring the memory up to date, and return the facts by the number of their question.

        Everything is forgotten if the server is another one or has restarted, since it may have
        lost or gained anything.
        """
        is_same = news.server and news.server == self._server
        self.memory.catch_up(news.now, news.changed if is_same else None)
        self._server, self._snapshot = news.server, news.snapshot.encode()
        for facts in news.facts:
            facts.read_at = news.now
        return {facts.number: facts for facts in news.facts}
