"""The front's own connection to the database.

It speaks libpq through psycopg's `pq`, since a cursor costs several times as much as its query.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from psycopg import pq

from pin_identity.connections import SERVER_KEEPALIVES, try_first

Row = list[bytes | None]


class Link:
    """A connection that runs one query at a time, and reconnects after any fault."""

    def __init__(self) -> None:
        self._connection: psycopg.AsyncConnection | None = None
        self._connecting: asyncio.Task[psycopg.AsyncConnection] | None = None
        self._socket = -1
        self._answer: asyncio.Future[Row] | None = None
        self._result: pq.abc.PGresult | None = None

    async def ask(self, query: bytes, values: Sequence[bytes | None]) -> Row:
        """Run a query and return its one row.

        Cancelling the call drops the connection, without waiting for the server.
        """
        with suppress(psycopg.OperationalError):  # The server may have gone, or come back, since.
            if self._connection or (self._connecting and self._connecting.done()):
                return await self._ask_once(query, values)
        return await self._ask_once(query, values)

    def close(self) -> None:
        if self._connection:
            asyncio.get_running_loop().remove_reader(self._socket)
            asyncio.get_running_loop().remove_writer(self._socket)
            self._connection.pgconn.finish()
        self._connection = self._result = None

    async def _ask_once(self, query: bytes, values: Sequence[bytes | None]) -> Row:
        driver = (self._connection or await self._connect()).pgconn
        loop = asyncio.get_running_loop()
        try:
            driver.send_query_params(query, values)
            if driver.flush():
                loop.add_writer(self._socket, self._write)
            self._answer = loop.create_future()
            return await self._answer
        except BaseException:
            self.close()
            raise

    async def _connect(self) -> psycopg.AsyncConnection:
        """Connect, or wait for the attempt that is already under way.

        An attempt outlives the checks that began it, since getting past a silent host takes longer
        than they can wait.
        """
        attempt = self._connecting = self._connecting or asyncio.create_task(_connect())
        await asyncio.wait([attempt])
        self._connecting = None
        self._connection = attempt.result()
        self._socket = self._connection.fileno()
        asyncio.get_running_loop().add_reader(self._socket, self._read)
        return self._connection

    def _write(self) -> None:
        assert self._connection
        try:
            if not self._connection.pgconn.flush():
                asyncio.get_running_loop().remove_writer(self._socket)
        except psycopg.Error as error:
            self._fail(error)

    def _read(self) -> None:
        assert self._connection
        driver = self._connection.pgconn
        try:
            driver.consume_input()
            while self._answer and not self._answer.done() and not driver.is_busy():
                if result := driver.get_result():
                    self._result = result
                else:
                    self._answer.set_result(_row_of(self._result))
        except psycopg.Error as error:
            self._fail(error)

    def _fail(self, error: psycopg.Error) -> None:
        self.close()
        if self._answer and not self._answer.done():
            self._answer.set_exception(error)


def _row_of(result: pq.abc.PGresult | None) -> Row:
    assert result
    if result.status != pq.ExecStatus.TUPLES_OK:
        raise psycopg.OperationalError(result.get_error_message())
    return [result.get_value(0, column) for column in range(result.nfields)]


async def _connect() -> psycopg.AsyncConnection:
    parameters = connections[DEFAULT_DB_ALIAS].get_connection_params()
    del parameters["cursor_factory"], parameters["context"]
    connection = await psycopg.AsyncConnection.connect(**parameters, autocommit=True)
    try_first(connection.info)
    await connection.execute(SERVER_KEEPALIVES, prepare=False)
    return connection
