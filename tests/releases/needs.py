"""What a release needs of the database for as long as it runs."""

from typing import NamedTuple

from outbox import db

_COLUMNS = """
    SELECT relname::text, attname::text, format_type(atttypid, atttypmod), NOT attnotnull,
        atthasdef OR attidentity <> ''
    FROM pg_attribute JOIN pg_stat_user_tables ON relid = attrelid
    WHERE attnum > 0 AND NOT attisdropped"""
_UNIQUE_KEYS = """
    SELECT indexrelid::regclass::text, relname::text, pg_get_indexdef(indexrelid, 1, true), indnatts
    FROM pg_index JOIN pg_stat_user_tables ON relid = indrelid WHERE indisunique"""
_FUNCTIONS = """
    SELECT oid::regprocedure::text, pg_get_function_result(oid) FROM pg_proc
    WHERE pronamespace = current_schema()::regnamespace AND prorettype <> 'trigger'::regtype"""
_CHECKS_OF_A_COLUMN = """
    SELECT pg_get_expr(conbin, conrelid) FROM pg_constraint
    JOIN pg_attribute ON attrelid = conrelid AND conkey = ARRAY[attnum]
    WHERE contype = 'c' AND conrelid = %s::regclass AND attname = %s"""


class Column(NamedTuple):
    type: str
    may_be_null: bool
    has_default: bool


class Needs:
    """Make it while the database is as the release left it.

    What the release's models lack may go: the release before that stopped using it.
    """

    def __init__(self, released):
        models = released.apps.get_models(include_auto_created=True)
        self._fields = {
            (model._meta.db_table, field.column): field
            for model in models
            for field in model._meta.local_concrete_fields
        }
        named = {each.name for model in models for each in model._meta.constraints}
        unique = {place for place, field in self._fields.items() if field.unique}
        self._keys = {
            name
            for name, table, column, width in db.query(_UNIQUE_KEYS)
            if name in named or (width == 1 and (table, column.strip('"')) in unique)
        }
        self._columns, self._functions = _columns(), set(db.query(_FUNCTIONS))
        self._readable = {
            place: {None, *dict(field.flatchoices), *_stored(*place)}
            for place, field in self._fields.items()
            if field.choices and place in self._columns
        }

    def unmet(self, state):
        """`state` is the project state that the database is now in."""
        gone = self._keys - {name for name, *_rest in db.query(_UNIQUE_KEYS)}
        gone |= {name for name, _result in self._functions - set(db.query(_FUNCTIONS))}
        yield from (f"takes away {name}" for name in sorted(gone))
        yield from self._of_columns(now := _columns())
        for model in state.apps.get_models():
            for field in model._meta.local_concrete_fields:
                if (
                    place := (model._meta.db_table, field.column)
                ) in self._readable and place in now:
                    yield from self._of_values(place, field)

    def _of_columns(self, now):
        for place in sorted(self._fields.keys() & self._columns.keys()):
            name, was = ".".join(place), self._columns[place]
            if place not in now:
                yield f"takes away {name}"
            elif now[place].type != was.type:
                yield f"changes the type of {name}"
            elif now[place].may_be_null != was.may_be_null:
                yield f"changes whether {name} may be null"
            elif was.has_default and not now[place].has_default:
                yield f"takes away the default of {name}"
        tables = {table for table, _column in self._fields}
        for place in sorted(now.keys() - self._fields.keys()):
            if place[0] in tables and not (now[place].may_be_null or now[place].has_default):
                yield f"needs a value for {'.'.join(place)}, which the release does not give"

    def _of_values(self, place, field):
        name, readable = ".".join(place), self._readable[place]
        if not field.choices:
            yield f"lets {name} hold anything"
        allowed = {v for v in dict(field.flatchoices).keys() - readable if _admits(*place, v)}
        for value in sorted(allowed | _stored(*place) - readable):
            yield f"lets {name} hold {value!r}, a new value"


def _columns():
    return {(table, name): Column(*rest) for table, name, *rest in db.query(_COLUMNS)}


def _stored(table, column):
    return {value for (value,) in db.query(f'SELECT DISTINCT "{column}" FROM {table}')}


def _admits(table, column, value):
    """Unless a check constraint on that column alone refuses it."""
    return all(
        db.query(f'SELECT {check} FROM (SELECT %s AS "{column}") given', [value])[0][0]
        for (check,) in db.query(_CHECKS_OF_A_COLUMN, [table, column])
    )
