"""Serializer bases and fields. Python names are snake_case, and the JSON's are camelCase."""

import re
from collections.abc import Mapping
from datetime import date, datetime
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from typing import Any
from uuid import UUID

import msgspec
from django.utils.dateparse import parse_datetime
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from memberships import text
from memberships.lib import phones
from memberships.vocabulary import (
    MAX_EXTERNAL_ID_LENGTH,
    MAX_METADATA_BYTES,
    MAX_NOTE_LENGTH,
    YEARS,
)

_EXACTLY = Context(MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)


class Output(serializers.Serializer):
    def implied_fields(self) -> dict[str, serializers.Field]:
        """Return extra fields that are built in code. A declared field of the same name wins."""
        return {}

    def get_fields(self) -> dict[str, serializers.Field]:
        renamed = {}
        for name, field in (self.implied_fields() | super().get_fields()).items():
            camel = re.sub("_(.)", lambda match: match[1].upper(), name)
            if camel != name and field.source is None:
                field.source = name
            renamed[camel] = field
        return renamed


class Input(Output):
    repeatable: tuple[str, ...] = ()
    """The query parameters that may be repeated, and are read as lists."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := [n for n in data if n not in self.fields]):
            errors = {name[:100]: [_("There is no such field.")] for name in unknown[:20]}
            raise serializers.ValidationError(errors)
        return super().to_internal_value(data)


class Nothing(Input):
    pass


class Text(serializers.CharField):
    """Text that is normalised to one line.

    With `trim_whitespace=False`, as for a password, it is left unchanged.
    """

    cleaned = staticmethod(text.line)

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            self.fail("invalid")
        value = self.cleaned(data) if self.trim_whitespace else data
        if not (value or self.allow_blank):
            self.fail("blank")
        return value


class Note(Text):
    cleaned = staticmethod(text.paragraphs)

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=MAX_NOTE_LENGTH, **options)


@extend_schema_field({"type": "string", "maxLength": 64, "example": "+7 999 123-45-67"})
class Phone(Text):
    def to_internal_value(self, data: Any) -> str:
        typed = super().to_internal_value(data)
        return typed and phones.normalise(typed)


class ExternalId(Text):
    """An id from another system, compared exactly. An integer is accepted, and read as text."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=MAX_EXTERNAL_ID_LENGTH, trim_whitespace=False, **options)

    def to_internal_value(self, data: Any) -> str:
        if (value := self.read(data)) is None:
            raise serializers.ValidationError(self.fault())
        return value

    @staticmethod
    def read(data: Any) -> str | None:
        """Return `data` as an external id, or None if it is not a valid one."""
        value = str(data) if type(data) is int else data
        is_text = isinstance(value, str) and 0 < len(value) <= MAX_EXTERNAL_ID_LENGTH
        return value if is_text and value.isprintable() and value == value.strip() else None

    @staticmethod
    def fault() -> str:
        message = _("Give up to %d printable characters, with no space at either end.")
        return message % MAX_EXTERNAL_ID_LENGTH


class Id(serializers.UUIDField):
    def to_internal_value(self, data: Any) -> UUID:
        if not isinstance(data, str):
            self.fail("invalid")
        return super().to_internal_value(data)


class Moment(serializers.DateTimeField):
    def to_internal_value(self, value: Any) -> datetime:
        try:
            # In a query string, the plus of an offset arrives as a space unless it was escaped.
            moment = parse_datetime(re.sub(r"(T\S+) (\d\d:?\d\d)$", r"\1+\2", value))
        except (TypeError, ValueError):
            moment = None
        if moment is None or moment.tzinfo is None:
            raise serializers.ValidationError(
                _("Give a date and time with an offset, like 2027-03-01T18:00:00+03:00.")
            )
        _check_year(moment)
        return self.enforce_timezone(moment)


class Day(serializers.DateField):
    def to_internal_value(self, value: Any) -> date:
        day = super().to_internal_value(value)
        _check_year(day)
        return day


def _check_year(value: date) -> None:
    if value.year not in YEARS:
        message = _("The year must be from %(first)d to %(last)d.")
        raise serializers.ValidationError(message % {"first": YEARS[0], "last": YEARS[-1]})


class Email(Text, serializers.EmailField):
    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=254, **options)


@extend_schema_field({"type": "object", "additionalProperties": True})
class Metadata(serializers.Field):
    """A small JSON object that holds only values that PostgreSQL can store."""

    _DEEPEST = 20
    _encode = msgspec.json.Encoder(decimal_format="number").encode

    def to_representation(self, value: Any) -> Any:
        return value

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise serializers.ValidationError(_("Give a JSON object."))
        self._check(data, self._DEEPEST)
        if len(encoded := self._encode(data)) > MAX_METADATA_BYTES:
            raise serializers.ValidationError(
                _("It may have at most %d bytes.") % MAX_METADATA_BYTES
            )
        try:
            return msgspec.json.decode(encoded)
        except msgspec.ValidationError:
            raise serializers.ValidationError(_("A number in it is too large.")) from None

    def _check(self, value: Any, levels: int) -> None:
        if isinstance(value, str) and "\0" in value:
            raise serializers.ValidationError(_("It cannot hold a null character."))
        if isinstance(value, dict | list):
            if not levels:
                raise serializers.ValidationError(_("The body is nested too deeply."))
            for each in [*value, *value.values()] if isinstance(value, dict) else value:
                self._check(each, levels - 1)


class Money(serializers.DecimalField):
    def __init__(self, max_digits: int = 14, **options: Any) -> None:
        super().__init__(max_digits=max_digits, decimal_places=2, **options)

    def validate_precision(self, value: Decimal) -> Decimal:
        """Check the precision without trailing zeros, since many databases write four places."""
        return super().validate_precision(value.normalize(_EXACTLY))
