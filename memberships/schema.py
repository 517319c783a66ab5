"""Building blocks for the rules that PostgreSQL itself enforces."""

from collections.abc import Iterable
from typing import Any

import pgtrigger
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Collate, Lower, Replace

from memberships.vocabulary import MAX_EXTERNAL_ID_LENGTH


class LongNameIndex(models.Index):
    """Django caps index names at Oracle's 30 characters. PostgreSQL allows 63."""

    max_name_length = 63


def one_of(field: str, values: Iterable[str], *, name: str) -> models.CheckConstraint:
    return models.CheckConstraint(
        condition=models.Q(**{f"{field}__in": [str(value) for value in values]}), name=name
    )


def folded(field: str | models.Func) -> models.Func:
    """Return an expression for the text in lower case, with ё replaced by е.

    It uses ICU, which lowers Cyrillic whatever the database's locale is.
    """
    return Replace(Lower(Collate(field, "und-x-icu")), models.Value("ё"), models.Value("е"))


class AgencyTrigrams(models.Func):
    """The trigrams of a text, each hashed together with an agency's id.

    Its arguments are the id and the text. An index of plain trigrams would hold every agency's
    «Ольга» under the same keys.
    """

    function = "agency_trigrams"
    output_field = ArrayField(models.IntegerField())


def refuse(rule: str, message: str) -> str:
    """PL/pgSQL that fails as a check constraint named `rule` would."""
    return f"RAISE check_violation USING CONSTRAINT = '{rule}', MESSAGE = '{rule}: {message}';"


def forbid(name: str, operation: Any, rule: str, message: str, **options: Any) -> pgtrigger.Trigger:
    return pgtrigger.Trigger(
        name=name, when=pgtrigger.Before, operation=operation, func=refuse(rule, message), **options
    )


def changed(*columns: str, also: str = "") -> pgtrigger.Condition:
    """The condition that an update touches any of `columns`, or that `also` holds."""
    tests = [f"OLD.{column} IS DISTINCT FROM NEW.{column}" for column in columns]
    return pgtrigger.Condition(" OR ".join([*tests, also] if also else tests))


def append_only(rule: str, *, erasable: bool = False) -> pgtrigger.Trigger:
    """Return a trigger that forbids deleting, truncating or updating a table's rows.

    With `erasable` it allows updates, which `only_update` must then restrict.
    """
    refused = pgtrigger.Delete | pgtrigger.Truncate
    return forbid(
        "append_only",
        refused if erasable else pgtrigger.Update | refused,
        rule,
        "entries are never changed or removed",
        level=pgtrigger.Statement,
    )


def only_update(rule: str, column: str, allowed: str) -> pgtrigger.Trigger:
    """Return a trigger that allows an update only of `column`, and only if `allowed` holds.

    `allowed` is an SQL condition.
    """
    return pgtrigger.Trigger(
        name="only_blanking",
        when=pgtrigger.Before,
        operation=pgtrigger.Update,
        func=f"""
            IF to_jsonb(NEW) - '{column}' = to_jsonb(OLD) - '{column}' AND {allowed} THEN
                RETURN NEW;
            END IF;
            {refuse(rule, "only personal data can be blanked")}
        """,
    )


def about_field(**options: Any) -> ArrayField:
    """Return a field for what `identifiers.found_in` finds in the row. Give it a `GinIndex`."""
    return ArrayField(models.TextField(), **options)


def external_id_field() -> models.CharField:
    return models.CharField(
        max_length=MAX_EXTERNAL_ID_LENGTH, null=True, help_text="The platform's own id for it."
    )


def unique_external_id(name: str) -> models.UniqueConstraint:
    is_set = models.Q(external_id__isnull=False)
    return models.UniqueConstraint(fields=["external_id"], condition=is_set, name=name)
