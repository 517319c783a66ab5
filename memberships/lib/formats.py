"""Times, in the current time zone, and money, as people read them."""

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
    """A table aligns it, and its column's heading, to the right."""


def moment(at: datetime | None) -> str:
    """For a page that names its zone, as every page of the back-office does."""
    if at is None:
        return NOTHING
    return Whole(formats.date_format(timezone.localtime(at), "SHORT_DATETIME_FORMAT"))


def exact_moment(at: datetime) -> str:
    """To the second."""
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
