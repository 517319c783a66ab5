"""Times, in the current time zone, and money, as pages show them."""

from datetime import date, datetime
from decimal import Decimal

from django.utils import formats, timezone

NOTHING = "—"


def moment(at: datetime | None) -> str:
    return formats.date_format(timezone.localtime(at), "SHORT_DATETIME_FORMAT") if at else NOTHING


def day(at: date | None) -> str:
    local = timezone.localtime(at) if isinstance(at, datetime) else at
    return formats.date_format(local, "SHORT_DATE_FORMAT") if local else NOTHING


def money(amount: Decimal) -> str:
    return formats.number_format(amount, 2, force_grouping=True)
