"""Parsers for single cells. Each returns a value or says why it cannot, and none guesses."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils.translation import gettext as _

from memberships.lib import phones
from memberships.text import line
from memberships.vocabulary import YEARS

MAX_NAME_LENGTH, MAX_EMAIL_LENGTH = 200, 254

DAY_FIRST, MONTH_FIRST = "dmy", "mdy"

_EXCEL_EPOCH = date(1899, 12, 30)
_DAY_NUMBER = r"[2-5]\d{4}"
_NUMERIC = re.compile(
    r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?: ?г(?:ода|\.)?)?"
    r"(?:,? (\d\d?):(\d\d)(?::(\d\d))?(?: ?([ap]m))?)?"
)
_WORDED = re.compile(r"(?:(\d\d?)[ .-]*([^\W\d]{3,})|([a-z]{3,})\.? (\d\d?))[ .,-]+(\d{4})\D{0,5}")
_MONTHS = "янв|jan фев|feb мар|mar апр|apr ма[йя]|may июн|jun июл|jul авг|aug сен|sep окт|oct"
_MONTHS += " ноя|nov дек|dec"
_CONTENT = re.compile(r"[^\W_]|###")
_ERROR = re.compile(r"#{3,}|#=.*|#[^\W\d][\w/]*[!?]|#(n/a|н/д)|err:\d+", re.IGNORECASE)
_NO_DATE = re.compile(
    r"(0?[01][./-]0?[01][./-](000[01]|1753|1900|1970)|0?0[./-]0?0[./-]0+|3[01][./-]12[./-]1899"
    r"|(000[01]|1753|1900|1970)-0[01]-0[01]|1899-12-3[01]|0|00:00(:00)?|01\.01\.01|00010101"
    r"|\d\d?[./-]\d\d?[./-]([2-9]999|2099|2100)|([2-9]999|2099|2100)-\d\d-\d\d)"
    r"([ t][\d:.+z]+( am)?)?"
    r"|<?пуст(о|ая дата)>?|null|none|n/a|нет|не (заполнен|указан)[ао]?|бессрочно"
)
"""The placeholders that programs write for no date: their minimum or maximum date, or a word."""
_YES = re.compile(r"да|д|истина|yes|y|true|1|\+|[✓✔]")
_NO = re.compile(r"нет|н|ложь|no|n|false|0")
_MARK = re.compile(
    r"\s*[(\[](осн|(вн(утр|еш)?[а-я]*[. ]*)?совм|подраб|ув\b|уволен|гпх|[а-я]{,3}\d)"
    r"[а-я\d.,/ -]{,25}[)\]]",
    re.IGNORECASE,
)
"""The bracketed marks that 1C adds to a name: main or second job, dismissed, or which namesake."""


def text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return line(str(cell).replace("\0", " ")) if cell != "" else ""


def as_typed(cell: Any) -> str:
    return f"{cell:%d.%m.%Y}" if isinstance(cell, date) else text(cell)


def letters(cell: Any) -> str:
    """Return only the cell's letters, in lower case and with ё as е, for comparing words."""
    return re.sub(r"[\W_\d]", "", text(cell).lower().replace("ё", "е"))


def phone(cell: Any) -> str:
    return phones.normalise(text(cell))


def check_no_error(cell: Any) -> None:
    if _ERROR.fullmatch(text(cell)):
        message = _("A cell shows the error %s in place of its value.")
        raise ValidationError(message % text(cell)[:50])


def name(*parts: Any) -> str:
    for part in parts:
        check_no_error(part)
    parts = tuple(part for part in parts if not is_blank(part))
    # The apostrophe is how an export keeps such a name from becoming a formula.
    full = re.sub(r"^'(?=[=+@'-])", "", " ".join(filter(None, map(text, parts))))
    full = unmarked(full)
    if len(full) > MAX_NAME_LENGTH:
        message = _("The name is longer than %(limit)d characters.")
        raise ValidationError(message % {"limit": MAX_NAME_LENGTH})
    return full


def unmarked(name: str) -> str:
    return _MARK.sub("", name).strip() if "(" in name or "[" in name else name


def marks(name: Any) -> list[str]:
    return [found[0].strip() for found in _MARK.finditer(text(name))]


def yes_or_no(cell: Any) -> bool | None:
    typed = text(cell).lower().rstrip(".")
    return True if _YES.fullmatch(typed) else False if _NO.fullmatch(typed) else None


def is_no_date(cell: Any) -> bool:
    return cell != "" and bool(_NO_DATE.fullmatch(text(cell).lower()))


def emails(cell: Any) -> list[str]:
    """Return the valid e-mail addresses in the cell."""
    found = []
    for each in re.split(r"[\s,;<>]+|^mailto:", text(cell)):
        with suppress(ValidationError):
            validate_email(each)
            found += [each] if len(each) <= MAX_EMAIL_LENGTH else []
    return found


def is_blank(cell: Any) -> bool:
    """Return whether the cell is empty or holds only punctuation.

    `###` is not blank, since it stands for a value that did not fit its column.
    """
    return cell == "" or not _CONTENT.search(text(cell))


def moment(cell: Any, zone: ZoneInfo, order: str = "") -> datetime:
    """Parse the cell as a moment, and return it in UTC.

    It is read in `zone` unless it has an offset. A date with no time means the start of that day.
    """
    written = wall_clock(cell, order)
    return (written if written.tzinfo else written.replace(tzinfo=zone)).astimezone(UTC)


def wall_clock(cell: Any, order: str = "") -> datetime:
    """Parse the cell as a date and time, as it is written, or raise ValidationError.

    With no `order`, DD.MM.YYYY is read day first, and forms such as 01/02/2024 or 01.02.24 are
    refused as ambiguous.
    """
    check_no_error(cell)
    typed = text(cell)
    try:
        found = _date(cell, typed, order)
    except ValueError:
        raise ValidationError(_("There is no such date as “%s”.") % typed[:50]) from None
    if found and found.year in YEARS:
        return found
    if re.match(r"\d\d?[/-]\d\d?[/-]\d", typed):
        message = _(
            "“%s” does not say which is the day and which the month. Choose their order, "
            "or write DD.MM.YYYY."
        )
    else:
        message = _("“%s” is not a date that can be read for sure. Write DD.MM.YYYY.")
    raise ValidationError(message % typed[:50])


def from_1904(cell: Any) -> Any:
    """Convert a day number to a date, for a workbook that counts its days from 1904.

    A date cell that has lost its format shows such a number. Any other cell is returned unchanged.
    """
    if re.fullmatch(_DAY_NUMBER, typed := text(cell)):
        return date(1904, 1, 1) + timedelta(days=int(typed))
    return cell


def order_of(dates: Iterable[Any]) -> str:
    """Return the order of day and month that these dates prove, by having a day above 12.

    Return "" if they prove neither order, or disagree.
    """
    orders = set()
    for parts in filter(
        None, (_NUMERIC.match(cell.strip()) for cell in dates if type(cell) is str)
    ):
        if int(parts[1]) > 12:
            orders.add(DAY_FIRST)
        if int(parts[3]) > 12 and parts[2] != ".":
            orders.add(MONTH_FIRST)
    return orders.pop() if len(orders) == 1 else ""


def _date(cell: Any, typed: str, order: str) -> datetime | None:
    if isinstance(cell, date):
        return cell if isinstance(cell, datetime) else datetime.combine(cell, time())
    if parts := _NUMERIC.fullmatch(typed.lower()):
        first, mark, second, year, hour, minute, seconds, half = parts.groups("0")
        if not (order or (mark == "." and len(year) == 4)):
            return None
        day, month = (second, first) if order == MONTH_FIRST else (first, second)
        hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half == "pm")
        form = f"%d.%m.%{'Y' if len(year) == 4 else 'y'} %H:%M:%S"
        return datetime.strptime(f"{day}.{month}.{year} {hours}:{minute}:{seconds}", form)  # noqa: DTZ007
    if re.fullmatch(_DAY_NUMBER, typed):  # a date cell that has lost its format
        return datetime.combine(_EXCEL_EPOCH + timedelta(days=int(typed)), time())
    if parts := _WORDED.fullmatch(typed.lower()):
        for number, names in enumerate(_MONTHS.split(), 1):
            if re.match(names, parts[2] or parts[3]):
                return datetime.combine(
                    date(int(parts[5]), number, int(parts[1] or parts[4])), time()
                )
    if parts := re.match(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", typed):
        return datetime.fromisoformat(
            "{}-{:0>2}-{:0>2}".format(*parts.groups()) + typed[parts.end() :]
        )
    return None
