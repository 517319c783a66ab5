"""Formats times and money for display. Times are shown in the current time zone."""

from datetime import date, datetime
from decimal import Decimal

from babel.numbers import get_currency_symbol
from django.conf import settings
from django.utils import formats, timezone, translation

from memberships.lib import zones

NOTHING = "—"


class Whole(str):
    """Text that a table keeps on one line."""


class Amount(Whole):
    """Text that a table aligns to the right, along with its column's heading."""


def moment(at: datetime | None) -> str:
    """Format a moment with no zone, for a page that names its zone, as the back-office's do."""
    if at is None:
        return NOTHING
    return Whole(formats.date_format(timezone.localtime(at), "SHORT_DATETIME_FORMAT"))


def exact_moment(at: datetime) -> str:
    """Format a moment to the second."""
    return Whole(f"{day(at)} {timezone.localtime(at):%H:%M:%S}")


def zoned_moment(at: datetime) -> str:
    return f"{moment(at)} ({zones.current()})"


def day(at: date | None) -> str:
    local = timezone.localtime(at) if isinstance(at, datetime) else at
    return Whole(formats.date_format(local, "SHORT_DATE_FORMAT")) if local else NOTHING


def currency() -> str:
    return get_currency_symbol(settings.PIN_CURRENCY, translation.get_language() or "en")


def money(amount: Decimal) -> str:
    number = formats.number_format(amount, 2, force_grouping=True)
    return Amount(f"{number}\N{NO-BREAK SPACE}{currency()}")
