"""An agency's staff history: one row for each period of work."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import IO
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from memberships.operations.import_history import Period
from memberships.spreadsheets import cells, table
from memberships.spreadsheets.reading import MB, Limits, unreadable
from memberships.spreadsheets.table import NAME_COLUMNS, Record

LIMITS = Limits(rows=200_000, file_bytes=64 * MB, unpacked_bytes=400 * MB)

_COLUMNS = ["phone", "joined_at", "left_at", "reason", "joined_exactly", "left_exactly"]


@dataclass(frozen=True)
class History:
    periods: list[Period]
    errors: list[tuple[int, str]]
    unused_columns: list[str]


def read(file: IO[bytes], zone: ZoneInfo) -> History:
    found = table.read(file, LIMITS, [*_COLUMNS, *NAME_COLUMNS])
    if "joined_at" not in found.columns:
        raise unreadable(_("No column of start dates was found. Head it “Joined”."))
    if "left_at" not in found.columns and "reason" in found.columns:
        raise unreadable(_("No column of end dates was found. Head it “Left”."))
    periods, errors = [], []
    named: dict[str, Period] = {}
    for record in found:
        try:
            period = _period(record, zone)
        except ValidationError as error:
            errors.append((record.row, error.messages[0]))
            continue
        periods.append(period)
        first = named.setdefault(period.phone, period) if period.full_name else period
        if cells.letters(first.full_name) != cells.letters(period.full_name):
            message = _("Row %(row)d gives this number another name. Is it the same person?")
            errors.append((record.row, message % {"row": first.row}))
    return History(periods, errors, found.unused)


def _period(record: Record, zone: ZoneInfo) -> Period:
    phone, reason = record.phone(), record.values.get("reason", "")
    joined_at, left_at = _moment(record, "joined", zone), _moment(record, "left", zone)
    if joined_at is None:
        raise ValidationError(_("There is no start date."))
    if left_at is None and not cells.is_blank(reason):
        raise ValidationError(_("There is a reason for leaving, but no end date."))
    if left_at and "reason" not in record.values:
        raise ValidationError(_("An end date needs a reason. Add a column headed “Reason”."))
    if left_at is None:
        _check_still_there(record, joined_at, zone)
    return Period(
        record.row,
        phone,
        record.name(),
        joined_at,
        left_at,
        cells.reason(reason) if left_at else None,
    )


def _check_still_there(record: Record, joined_at: datetime, zone: ZoneInfo) -> None:
    """A leaver imported as Active would get the agency's clients back."""
    for cell in record.unread:
        is_hint = False
        with suppress(ValidationError):
            is_hint = bool(cells.reason(cell))
        with suppress(ValidationError):
            is_hint = "left_at" not in record.values and cells.moment(cell, zone) > joined_at
        if is_hint:
            message = _("“%s” may mean that this person has left. Give any end date under “Left”.")
            raise ValidationError(message % cells.text(cell))


def _moment(record: Record, which: str, zone: ZoneInfo) -> datetime | None:
    """An export's exact column counts, unless someone has since changed the date beside it."""
    shown = record.values.get(f"{which}_at", "")
    exact = record.values.get(f"{which}_exactly", "")
    if cells.is_blank(shown):
        return None
    if not cells.is_blank(exact):
        one, other = (cells.wall_clock(cell).replace(tzinfo=None) for cell in (shown, exact))
        if abs(one - other) < timedelta(minutes=1):
            return cells.moment(exact, zone)
    return cells.moment(shown, zone)
