"""Applies migrations to a real database, and tells what would stop the release before them.

It watches what PostgreSQL does, so it judges `RunSQL` and `RunPython` like any other operation.
"""

from django.core.exceptions import ValidationError
from django.db import InternalError, connection, transaction
from django.db.models import CheckConstraint

from outbox import db

LAST_THAT_NEED_A_STOP = {
    "access": 2,
    "consumers": 4,
    "crm": 5,
    "memberships": 29,
    "messenger": 1,
    "notifications": 4,
    "outbox": 5,
    "rewards": 4,
    "webhooks": 4,
}
"""Each app's last migration from before the rule. These numbers never rise."""

_STOP_READERS = {"AccessExclusiveLock"}
_STOP_WRITERS = {*_STOP_READERS, "ExclusiveLock", "ShareRowExclusiveLock", "ShareLock"}
_CHANGE_ROWS = {"RowExclusiveLock"}
_NEEDS_NO_TRANSACTION = "25001"

_SCANS = "SELECT relid, seq_scan FROM pg_stat_xact_user_tables"
_LOCKS = "SELECT relation, mode FROM pg_locks WHERE pid = pg_backend_pid()"
_COLUMNS = """
    SELECT table_name::text, column_name::text, is_nullable = 'YES',
        column_default IS NOT NULL OR is_identity = 'YES' OR is_generated <> 'NEVER'
    FROM information_schema.columns WHERE table_schema = current_schema()"""
_FUNCTIONS = """
    SELECT oid::regprocedure::text, pg_get_function_result(oid) FROM pg_proc
    WHERE pronamespace = current_schema()::regnamespace AND prorettype <> 'trigger'::regtype"""


def faults(released, migrations):
    """`released` is the release's project state, which the database must be in."""
    tables = dict(db.query("SELECT relid, relname::text FROM pg_stat_user_tables"))
    functions, state, found = set(db.query(_FUNCTIONS)), released.clone(), []
    columns = _stored_columns()
    db.query("SET enable_seqscan = off")  # A scan that remains is one that no index could spare.
    for migration in migrations:
        watch = _Watch(tables)
        with (
            connection.execute_wrapper(watch),
            connection.schema_editor(atomic=migration.atomic) as editor,
        ):
            state = migration.apply(state, editor)
        seen = [*sorted(watch.found), *_columns(released, columns), *_values(released, state)]
        seen += [f"takes away {name}" for name, _ in functions - set(db.query(_FUNCTIONS))]
        if not migration.atomic and watch.stops_writers:
            seen.append("locks a table, and is not atomic, so it cannot be tried again")
        found += [f"{migration} {each}" for each in seen]
    return found


class _Watch:
    """Sees each statement's scans, and the locks that its transaction then holds."""

    def __init__(self, tables):
        self._tables, self.found, self.stops_writers = tables, set(), False

    def __call__(self, execute, *statement):
        if connection.in_atomic_block:
            return self._look_at(execute, *statement)
        try:
            with transaction.atomic():
                return self._look_at(execute, *statement)
        except InternalError as error:
            if db.sqlstate(error) != _NEEDS_NO_TRANSACTION:
                raise
        return execute(*statement)  # It works concurrently.

    def _look_at(self, execute, *statement):
        ask = connection.connection.execute
        before, result = dict(ask(_SCANS)), execute(*statement)
        scanned = self._names(t for t, count in ask(_SCANS) if count > before.get(t, count))
        locks = ask(_LOCKS).fetchall()

        def held(modes):
            return self._names(table for table, mode in locks if mode in modes)

        self.stops_writers |= bool(held(_STOP_WRITERS))
        if scanned and (locked := held(_STOP_WRITERS | _CHANGE_ROWS)):
            self.found.add(f"reads all of {scanned} while it holds up writes to {locked}")
        if "," in (locked := held(_STOP_READERS)):
            self.found.add(f"holds up the readers of several tables at once: {locked}")
        return result

    def _names(self, tables):
        return ", ".join(sorted({self._tables[t] for t in tables if t in self._tables}))


def _stored_columns():
    return {(table, column): rest for table, column, *rest in db.query(_COLUMNS)}


def _columns(released, before):
    """A column that the release's models lack may go: the release before stopped using it."""
    now, models = _stored_columns(), released.apps.get_models(include_auto_created=True)
    used = {(m._meta.db_table, f.column) for m in models for f in m._meta.local_concrete_fields}
    for place in sorted(used & before.keys()):
        name, (could_be_null, had_default) = ".".join(place), before[place]
        if place not in now:
            yield f"takes away {name}"
        elif now[place][0] != could_be_null:
            yield f"changes whether {name} may be null"
        elif had_default and not now[place][1]:
            yield f"takes away the default of {name}"
    tables = {table for table, _column in used}
    for place, (may_be_null, has_default) in now.items():
        if place[0] in tables and place not in used and not (may_be_null or has_default):
            yield f"needs a value for {'.'.join(place)}, which the release does not give"


def _values(released, state):
    for key in released.models.keys() & state.models.keys():
        fields = state.models[key].fields
        for name, old in released.models[key].fields.items():
            if old.choices and name in fields:
                added = dict(fields[name].flatchoices).keys() - dict(old.flatchoices).keys()
                model = state.apps.get_model(*key)
                for value in sorted(added):
                    if _may_store(model, name, value):
                        yield f"lets {model._meta.db_table}.{name} hold {value!r}, a new value"


def _may_store(model, name, value):
    """Unless a check constraint on that column alone refuses it."""
    others = {field.name for field in model._meta.fields} - {name}
    try:
        for constraint in model._meta.constraints:
            if isinstance(constraint, CheckConstraint):
                constraint.validate(model, model(**{name: value}), exclude=others)
    except ValidationError:
        return False
    return True
