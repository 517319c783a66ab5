"""What `migrate` does before and after the migrations. PIN may live in any schema."""

from typing import Any

from django.core.management.base import CommandError
from django.db import connections
from pgtrigger.compiler import UpsertTriggerSql
from pgtrigger.migrations import AddTrigger

_SWITCH = "_pgtrigger_should_ignore"
"""The function by which django-pgtrigger lets a session switch triggers off."""

_SITUATION = """
    SELECT current_schema(), has_schema_privilege(current_schema(), 'CREATE'),
        has_database_privilege(current_database(), 'CREATE'), to_regproc('show_trgm') IS NOT NULL,
        (SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'pg_trgm')
"""


def prepare(using: str, plan: list[tuple[Any, bool]] | None = None, **kwargs: Any) -> None:
    """Check that the database role can migrate, and point the triggers at its schema.

    The error names whatever the role lacks. The triggers would otherwise look for `_SWITCH` in
    `public`.
    """
    if not plan:
        return
    with connections[using].cursor() as cursor:
        cursor.execute(_SITUATION)
        schema, may_create, may_extend, has_trigrams, trigrams_schema = cursor.fetchone()
    schema = connections[using].ops.quote_name(schema or "")
    if not may_create:
        raise CommandError(
            "The database role cannot create tables in the first schema of its search_path. Give "
            "it a schema of its own: CREATE SCHEMA AUTHORIZATION its_name."
        )
    if trigrams_schema and not has_trigrams:
        raise CommandError(
            f"The extension pg_trgm is in the schema {trigrams_schema}. Add that to the role's "
            "search_path, and grant the role USAGE on it."
        )
    if not (has_trigrams or may_extend):
        raise CommandError(
            f"Have the database's owner run: CREATE EXTENSION pg_trgm SCHEMA {schema}."
        )
    for step in (step for migration, _backwards in plan for step in migration.operations):
        if isinstance(step, AddTrigger):
            trigger: Any = step.trigger
            options = trigger.sql.kwargs | {"ignore_func_name": f"{schema}.{_SWITCH}"}
            trigger.sql = UpsertTriggerSql(**options, hash=trigger.sql.hash)


def make_triggers_unconditional(using: str, **kwargs: Any) -> None:
    """Replace django-pgtrigger's switch function, so that no invariant can be switched off.

    The library's version also catches an exception on every call, and each of those walks all the
    deferred triggers, which makes a large import quadratic. Any migration that installs a trigger
    puts that version back, so this runs after all of them.
    """
    with connections[using].cursor() as cursor:
        cursor.execute(
            "SELECT pronamespace::regnamespace::text FROM pg_proc"
            " WHERE proname = %s AND pg_has_role(proowner, 'USAGE')",
            [_SWITCH],
        )
        for (schema,) in cursor.fetchall():
            cursor.execute(
                f"CREATE OR REPLACE FUNCTION {schema}.{_SWITCH}(trigger_name name)"
                " RETURNS boolean LANGUAGE sql IMMUTABLE AS 'SELECT false'"
            )
