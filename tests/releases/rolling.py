"""Applies migrations to a real database, and tells what would stop the release before them.

It watches what PostgreSQL does, so it judges `RunSQL` and `RunPython` like any other operation.
"""

from django.db import InternalError, connection, transaction

from outbox import db
from tests.releases.needs import Needs

NEED_A_STOP = set()
"""The migrations since the last release that break the rule. The changelog must ask for a stop."""

_STOP_READERS = {"AccessExclusiveLock"}
_STOP_WRITERS = {*_STOP_READERS, "ExclusiveLock", "ShareRowExclusiveLock", "ShareLock"}
_CHANGE_ROWS = {"RowExclusiveLock"}
_NEEDS_NO_TRANSACTION = "25001"

_SCANS = "SELECT relid, seq_scan, coalesce(idx_scan, 0) FROM pg_stat_xact_user_tables"
_LOCKS = "SELECT relation, mode FROM pg_locks WHERE pid = pg_backend_pid()"


def faults(released, migrations):
    """`released` is the release's project state, which the database must be in."""
    tables = dict(db.query("SELECT relid, relname::text FROM pg_stat_user_tables"))
    needs, state, found = Needs(released), released.clone(), []
    db.query("SET enable_seqscan = off")  # A scan that remains is one that no index could spare.
    for migration in migrations:
        watch = _Watch(tables, migration.atomic)
        with (
            connection.execute_wrapper(watch),
            connection.schema_editor(atomic=migration.atomic) as editor,
        ):
            state = migration.apply(state, editor)
        found += [f"{migration} {each}" for each in [*sorted(watch.found), *needs.unmet(state)]]
    return found


class _Watch:
    """Sees each statement's scans, and the locks that its transaction then holds."""

    def __init__(self, tables, is_atomic):
        self._tables, self._is_atomic, self._has_built, self.found = tables, is_atomic, False, set()

    def __call__(self, execute, sql, *rest):
        if connection.in_atomic_block:
            return self._look_at(execute, sql, *rest)
        try:
            with transaction.atomic():
                return self._look_at(execute, sql, *rest)
        except InternalError as error:
            if db.sqlstate(error) != _NEEDS_NO_TRANSACTION:
                raise
        if "CONCURRENTLY" not in sql.upper():
            self.found.add("runs a statement that takes no transaction, and is not concurrent")
        elif self._has_built:
            self.found.add("changes several indexes, so it cannot go on after an interruption")
        self._has_built = True
        return execute(sql, *rest)

    def _look_at(self, execute, *statement):
        ask = connection.connection.execute
        before, result = {table: rest for table, *rest in ask(_SCANS)}, execute(*statement)
        scans = [(table, now, before.get(table, now)) for table, *now in ask(_SCANS)]
        read = self._names(table for table, now, was in scans if now != was)
        read_whole = self._names(table for table, now, was in scans if now[0] > was[0])
        locks = ask(_LOCKS).fetchall()

        def held(modes):
            return self._names(table for table, mode in locks if mode in modes)

        locked, changed = held(_STOP_WRITERS), held(_CHANGE_ROWS)
        if read and locked:
            self.found.add(f"reads {read} while it holds up writes to {locked}")
        if locked and not self._is_atomic:
            self.found.add(f"locks {locked}, and is not atomic, so it cannot be tried again")
        if changed and self._is_atomic:
            self.found.add(f"changes rows of {changed} in one transaction")
        if changed and read_whole:
            self.found.add(f"reads all of {read_whole} to change rows of {changed}")
        if "," in (closed := held(_STOP_READERS)):
            self.found.add(f"holds up the readers of several tables at once: {closed}")
        return result

    def _names(self, tables):
        return ", ".join(sorted({self._tables[t] for t in tables if t in self._tables}))
