"""A log of changes to the facts behind access checks, which invalidates cached results.

Triggers write the log, so it covers raw SQL too. Writers only add rows, so none waits for another.
"""

from typing import Any
from uuid import UUID

import pgtrigger
from django.db import models

EVERYONE = UUID(int=0)


def noted_as(subject: str) -> list[pgtrigger.Trigger]:
    """Return the triggers that log changes to a table that the SQL function `access_facts` reads.

    `subject` is an SQL expression for the id of whoever a row is about, with `{row}` in place of
    the row. Nothing is logged where it is null.
    """
    old, new = (subject.format(row=row) for row in ("OLD", "NEW"))
    each_row = pgtrigger.Trigger(
        name="note_change",
        when=pgtrigger.After,
        operation=pgtrigger.Insert | pgtrigger.Update | pgtrigger.Delete,
        declare=[("was", "uuid"), ("becomes", "uuid")],
        func=f"""
            was := {old};
            becomes := {new};
            IF becomes IS NOT NULL THEN {_note("becomes")} END IF;
            IF was IS NOT NULL AND was IS DISTINCT FROM becomes THEN {_note("was")} END IF;
            RETURN NULL;
        """,
    )
    return [each_row, _noted_for_everyone(pgtrigger.Truncate)]


def _noted_for_everyone(operation: Any) -> pgtrigger.Trigger:
    return pgtrigger.Trigger(
        name="note_for_everyone",
        when=pgtrigger.After,
        operation=operation,
        level=pgtrigger.Statement,
        func=_note(f"'{EVERYONE}'") + " RETURN NULL;",
    )


def _note(subject: str) -> str:
    return (
        "INSERT INTO access_changes (xid, subject)"
        f" VALUES (pg_current_xact_id()::text::bigint, {subject}) ON CONFLICT DO NOTHING;"
    )


class AccessChange(models.Model):
    """A record that a transaction changed the access facts of one subject, such as a user.

    Deleting any of these rows is logged as a change for everyone, so no reader can miss a change.
    """

    pk = models.CompositePrimaryKey("xid", "subject")
    xid = models.BigIntegerField(help_text="PostgreSQL's id of the transaction that made it.")
    subject = models.UUIDField(help_text="A user, an agency, a sign-in or a session, or zero.")

    class Meta:
        db_table = "access_changes"
        triggers = [_noted_for_everyone(pgtrigger.Delete | pgtrigger.Truncate)]

    def __str__(self) -> str:
        return str(self.subject)
