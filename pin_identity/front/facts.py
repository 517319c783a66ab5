"""Reads the facts for every check that is waiting, in one query on a connection of its own.

A check joins only a query that has yet to be sent, so its answer is never older than its request.
"""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime
from uuid import UUID

import msgspec
import psycopg
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections

from memberships.lib import encryption
from memberships.models import User
from outbox import db
from pin_identity.connections import SERVER_KEEPALIVES, try_first
from pin_identity.front.bearers import Bearer

logger = logging.getLogger(__name__)

QUERY_SECONDS = 2
"""A connection that has not answered by then is given up."""
MOST_AT_ONCE = 1000
GATHERING_TURNS = 3
"""Of the event loop, in which requests that have already arrived are parsed and join the query."""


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
    first_seen_at: datetime | None
    roles: list[str]
    office_id: UUID | None
    requires_second_factor: bool | None

    def user(self) -> User:
        values = [getattr(self, name) for name in _OF_USER]
        return User.from_db(DEFAULT_DB_ALIAS, _OF_USER, values)


_OF_USER = [f.attname for f in User._meta.concrete_fields if f.attname in Facts.__struct_fields__]
_decode = msgspec.json.Decoder(list[Facts]).decode
_Waiting = tuple[Bearer, UUID | None, asyncio.Future[Facts | None]]


class Reader:
    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []
        self._connection: psycopg.AsyncConnection | None = None
        self._connecting: asyncio.Task[psycopg.AsyncConnection] | None = None
        self._reading: asyncio.Task[None] | None = None
        self._abandoned: set[asyncio.Task[list[Facts]]] = set()
        self._key_fingerprint = encryption.fingerprint()

    def ask(self, bearer: Bearer, company_id: UUID | None) -> asyncio.Future[Facts | None]:
        """None for nobody's token, an ended sign-in, or a database that the gate would refuse."""
        answer: asyncio.Future[Facts | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((bearer, company_id, answer))
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read_for_all())
        return answer

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()

    async def _read_for_all(self) -> None:
        while self._waiting:
            for _ in range(GATHERING_TURNS):
                await asyncio.sleep(0)
            batch, self._waiting = self._waiting[:MOST_AT_ONCE], self._waiting[MOST_AT_ONCE:]
            if batch := [each for each in batch if not each[2].done()]:
                found = await self._read_in_time(batch)
                for number, (_bearer, _company_id, answer) in enumerate(batch):
                    if answer.done():  # Its deadline has passed.
                        continue
                    if found is None:
                        answer.set_exception(DatabaseUnavailableError())
                    else:
                        answer.set_result(found.get(number))

    async def _read_in_time(self, batch: list[_Waiting]) -> dict[int, Facts] | None:
        """A late query is not waited for: cancelling it may itself hang, on a frozen server."""
        questions = [
            _Question(number, b.user_id, b.sign_in_id, b.kid, b.subject, b.session_id, company_id)
            for number, (b, company_id, _answer) in enumerate(batch)
        ]
        query = asyncio.create_task(self._read(db.as_json(questions)))
        await asyncio.wait([query], timeout=QUERY_SECONDS)
        if query.done() and not query.exception():
            return {facts.number: facts for facts in query.result()}
        cause = query.exception() if query.done() else "it did not answer in time"
        logger.warning("The access check cannot read the database: %s", cause)
        self._abandoned.add(query)
        query.add_done_callback(self._abandoned.discard)
        query.cancel()
        return None

    async def _read(self, questions: str) -> list[Facts]:
        with suppress(psycopg.OperationalError):  # The server may have gone, or come back, since.
            if self._connection:
                return await self._query(self._connection, questions)
            if self._connecting and self._connecting.done():
                return await self._query(await self._new_connection(), questions)
        return await self._query(await self._new_connection(), questions)

    async def _new_connection(self) -> psycopg.AsyncConnection:
        """An attempt outlives the checks that began it: passing a silent host takes longer."""
        attempt = self._connecting = self._connecting or asyncio.create_task(_connect())
        await asyncio.wait([attempt])
        self._connecting = None
        await attempt.result().execute(SERVER_KEEPALIVES, prepare=False)
        return attempt.result()

    async def _query(self, connection: psycopg.AsyncConnection, questions: str) -> list[Facts]:
        """The connection is kept only if it has answered, and its server is not read-only."""
        self._connection = None
        try:
            cursor = await connection.execute(
                f"SELECT access_facts(%s, %s, %s)::text, {db.IS_READ_ONLY}",
                [questions, settings.PIN_OIDC_ISSUER, self._key_fingerprint],
            )
            [(found, is_read_only)] = await cursor.fetchall()
        except BaseException:
            await connection.close()
            raise
        if is_read_only:  # A standby may lag. A new connection may find the primary.
            await connection.close()
            raise psycopg.OperationalError("The database is read-only.")
        self._connection = connection
        return _decode(found)


async def _connect() -> psycopg.AsyncConnection:
    """With Django's own parameters, which say whether statements are prepared."""
    parameters = connections[DEFAULT_DB_ALIAS].get_connection_params()
    del parameters["cursor_factory"], parameters["context"]
    connection = await psycopg.AsyncConnection.connect(**parameters, autocommit=True)
    try_first(connection.info)
    return connection
