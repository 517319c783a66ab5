"""What the ORM does not offer: the clock, named locks, and quick writes of a whole batch."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from functools import cache
from typing import Any, TypeVar
from uuid import UUID

import msgspec
from django.conf import settings
from django.contrib.postgres.expressions import ArraySubquery
from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import BooleanField, Expression, F, Func, Lookup, Model, QuerySet

from outbox import waits

PRUNE_BATCH = 5000
INSERT_BATCH = 1000
"""The batch size for a long `bulk_create` of a model that has an array or binary field.

Django then sends each value as a separate parameter, and a prepared statement takes at most 65,535.
"""
IS_READ_ONLY = "current_setting('transaction_read_only')::boolean"
NO_AGENCY = UUID(int=0)
"""The `company_id` under which rows that belong to no agency take their turn in `next_in_turn`."""

M = TypeVar("M", bound=Model)

_TRANSIENT = (
    "08",  # the connection failed
    "25006",  # the server is a standby now
    "25P03",  # the transaction was idle too long
    "40",  # a deadlock, or a serialisation failure
    "53",  # out of disk, memory or connections
    "55P03",  # a lock was not had in time
    "57",  # cancelled, or shutting down
    "58",  # the server's own input or output failed
)


def query(sql: str, params: Sequence[Any] | Mapping[str, Any] = ()) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return cursor.fetchall() if cursor.description is not None else []


def rows(model: type[M], clause: str, params: Sequence[Any]) -> list[M]:
    """Return the instances that a literal SQL `clause` selects. It is what follows WHERE.

    Use it for the few reads that every step makes, where the ORM takes longer to list the columns
    than PostgreSQL takes to answer.
    """
    return list(model._default_manager.raw(f"{_select_from(model)} WHERE {clause}", params))


@cache
def _select_from(model: type[Model]) -> str:
    """Return a SELECT that names every column, since a new one would break a prepared `*`."""
    columns = ", ".join(f'"{field.column}"' for field in model._meta.concrete_fields)
    return f"SELECT {columns} FROM {model._meta.db_table}"


def lock_by_id(model: type[M], id_: UUID, *, shared: bool = False) -> list[M]:
    """Lock and return the row with this id, as `waits.lock_row` does.

    It uses literal SQL, since the ORM has no shared lock.
    """
    take = f"id = %s FOR {'SHARE' if shared else 'NO KEY UPDATE'}"
    free = rows(model, f"{take} SKIP LOCKED", [id_])
    return free or waits.for_lock(lambda: rows(model, take, [id_]))


def now() -> datetime:
    """Return the current time by the database's clock, so that hosts cannot disagree about it."""
    return query("SELECT clock_timestamp()")[0][0]


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def as_array(values: Iterable[UUID | int]) -> str:
    """An array literal, for `%s::uuid[]`. It is much quicker to send than a long list."""
    return "{" + as_json(list(values))[1:-1] + "}"


class _IsAmong(Lookup):
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, params = self.process_lhs(compiler, connection)
        return f"{column} = ANY(%s::uuid[])", [*params, self.rhs]


def among(field: str, ids: Iterable[UUID]) -> Lookup:
    """A filter like `field__in=ids`, for thousands of ids, which it sends as one value."""
    return _IsAmong(F(field), as_array(ids))


def among_few(field: str, rows: QuerySet) -> Func:
    """Return a filter like `field__in=rows` that makes PostgreSQL read `rows` first.

    It then looks each one up. Left to choose, it may scan the outer table, which is slow if few of
    its rows match.
    """
    template = "(%(expressions)s))"
    return Func(
        F(field),
        ArraySubquery(rows),
        template=template,
        arg_joiner=" = ANY(",
        output_field=BooleanField(),
    )


def insert(
    model: type[Model], rows: Sequence[Mapping[str, Any]], then: str = ""
) -> list[tuple[Any, ...]]:
    """Insert any number of rows, keyed by column, in order and in one statement.

    For rows that can come in thousands, where it spares `bulk_create`'s work on every value. It
    writes only the columns named, and no Python default, so name every column that has one.
    `then` is literal SQL, such as an ON CONFLICT or RETURNING clause.
    """
    if not rows:
        return []
    table = model._meta.db_table
    columns = ", ".join(f'"{column}"' for column in rows[0])
    return query(
        f"INSERT INTO {table} ({columns}) "
        f"SELECT {columns} FROM json_populate_recordset(NULL::{table}, %s) {then}",
        [as_json(rows)],
    )


def insert_objects(objects: Sequence[M]) -> Sequence[M]:
    """Insert model instances, as a quicker `bulk_create` for an import's thousands of rows.

    Each must already have its id, and all must leave the same columns to the database. Nothing is
    read back.
    """
    if objects:
        names = {
            str(field.column): field.attname
            for field in objects[0]._meta.concrete_fields
            if not field.generated
            and not isinstance(getattr(objects[0], field.attname), Expression)
        }
        rows = [{column: getattr(each, name) for column, name in names.items()} for each in objects]
        insert(type(objects[0]), rows)
        for each in objects:
            each._state.adding, each._state.db = False, connection.alias
    return objects


def upsert(model: type[Model], rows: Sequence[Mapping[str, Any]], *, key: Sequence[str]) -> None:
    """Insert or overwrite. Of several rows with one key, the last wins."""
    if not rows:
        return
    latest = {tuple(row[column] for column in key): row for row in rows}
    changes = ", ".join(f'"{name}" = excluded."{name}"' for name in rows[0] if name not in key)
    insert(model, list(latest.values()), f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {changes}")


def prune(rows: QuerySet) -> int:
    """Delete one bounded batch of `rows`, so that retention never holds long locks.

    The batch is read first. As a subquery it may be run again for every row, when the statistics
    say that the table is empty.
    """
    batch = list(rows.values_list("pk", flat=True)[:PRUNE_BATCH])
    return rows.filter(pk__in=batch).delete()[0] if batch else 0


def next_in_turn(rows: QuerySet[M], last_turn: UUID, *order: str) -> M | None:
    """Return the first row of the next agency after `last_turn`, in round-robin order of id.

    With an index that begins with `company_id` and `order`, the cost does not grow with the queue.
    """
    in_turns = rows.order_by("company_id", *order)
    return in_turns.filter(company_id__gt=last_turn).first() or in_turns.first()


@contextmanager
def worker_transaction(**options: str) -> Iterator[None]:
    """A transaction that PostgreSQL ends, freeing its locks, if this process freezes in it.

    A request that does a worker's job at once keeps its own limits.
    """
    limit = f"{settings.PIN_FROZEN_WORKER_SECONDS}s"
    options |= {"idle_in_transaction_session_timeout": limit, "lock_timeout": limit, "jit": "off"}
    with transaction.atomic():
        if not waits.is_in_request():
            calls = ", ".join(f"set_config('{name}', %({name})s, true)" for name in options)
            query(f"SELECT {calls}", options)
        yield


def apart(work: Callable[[], object]) -> None:
    """Run `work` on a separate connection, so that its writes survive a rollback of this one."""

    def run() -> None:
        try:
            work()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as thread:  # Django gives each thread its own connection.
        thread.submit(run).result()


def unprepared() -> AbstractContextManager[None]:
    """Return a context manager in which no statement is prepared, whatever the settings say.

    A prepared one settles on a single plan. That suits finding a row by its key, but is many times
    slower for a large agency's list, or for a queue that was empty when the plan was made.
    """
    return connection.execute_wrapper(_without_preparing)


def _without_preparing(
    execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any
) -> Any:
    driver = context["connection"].connection
    threshold, driver.prepare_threshold = driver.prepare_threshold, None
    try:
        return execute(sql, params, many, context)
    finally:
        driver.prepare_threshold = threshold


def lock(name: str, *, shared: bool = False) -> None:
    """Hold a named lock until the transaction ends. Such a lock is safe behind PgBouncer."""
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    waits.for_lock(lambda: query(f"SELECT {function}(hashtextextended(%s, 0))", [name]))


def try_lock(name: str) -> bool:
    return query("SELECT pg_try_advisory_xact_lock(hashtextextended(%s, 0))", [name])[0][0]


def sqlstate(error: BaseException) -> str:
    return getattr(error.__cause__, "sqlstate", None) or ""


def constraint_name(error: BaseException) -> str:
    return getattr(getattr(error.__cause__, "diag", None), "constraint_name", None) or ""


def is_transient(error: BaseException) -> bool:
    """Whether the same work may succeed later: an outage, a deadlock or a time-out."""
    if state := sqlstate(error):
        return state.startswith(_TRANSIENT)
    return isinstance(error, OperationalError | InterfaceError)  # The server never answered.
