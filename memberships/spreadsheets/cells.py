"""What a cell means. Each reader returns a value or says why it cannot; none guesses."""

import re
from datetime import UTC, date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from memberships import phones
from memberships.vocabulary import YEARS, LeaveReason

MAX_NAME_LENGTH = 200

_DAY_FIRST = re.compile(r"(\d\d?)\.(\d\d?)\.(\d{4})(?: ?г\.?)?(?:,? (\d\d?):(\d\d)(?::(\d\d))?)?")
_REASONS = {
    LeaveReason.SELF_LEAVE: re.compile(
        r"selfleave|left(bychoice)?|resigned|quit|(сам|сама)?(ушел|ушла)(сам|сама)?"
        r"|уволил(ся|ась)(сам|сама)?|(уволена?|уход|ушел|ушла)?пособственному(желанию)?"
    ),
    LeaveReason.EXCLUDED: re.compile(
        r"excluded(byagency)?|terminated|dismissed|fired|(исключена?|уволена?)(агентством)?"
        r"|исключение|поинициативе(агентства|работодателя)"
    ),
}


def text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return " ".join(str(cell).replace("\0", " ").split())


def letters(cell: Any) -> str:
    """For comparing words whatever their case, spacing, punctuation and ё."""
    return re.sub(r"[\W_\d]", "", text(cell).lower().replace("ё", "е"))


def phone(cell: Any) -> str:
    return phones.normalise(text(cell))


def name(*parts: Any) -> str:
    # The apostrophe is how an export keeps such a name from becoming a formula.
    full = re.sub(r"^'(?=[=+@'-])", "", " ".join(filter(None, map(text, parts))))
    if len(full) > MAX_NAME_LENGTH:
        message = _("The name is longer than %(limit)d characters.")
        raise ValidationError(message % {"limit": MAX_NAME_LENGTH})
    return full


def is_blank(cell: Any) -> bool:
    return text(cell) in ("", "-", "–", "—")


def moment(cell: Any, zone: ZoneInfo) -> datetime:
    """In the agency's zone unless it has an offset. A date alone is the start of that day."""
    written = wall_clock(cell)
    return (written if written.tzinfo else written.replace(tzinfo=zone)).astimezone(UTC)


def wall_clock(cell: Any) -> datetime:
    typed, found = text(cell), None
    try:
        if isinstance(cell, date):
            found = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        elif day_first := _DAY_FIRST.fullmatch(typed):
            day, month, year, *clock = (int(part or 0) for part in day_first.groups())
            found = datetime.combine(date(year, month, day), time(*clock))  # type: ignore[arg-type]
        elif re.match(r"\d{4}[-/.]\d\d[-/.]\d\d", typed):
            found = datetime.fromisoformat(re.sub("[/.]", "-", typed[:10]) + typed[10:])
    except ValueError:
        raise ValidationError(_("There is no such date as “%s”.") % typed) from None
    if found and found.year in YEARS:
        return found
    if re.match(r"\d\d?[/-]\d\d?[/-]\d", typed):
        message = _("“%s” does not say which is the day and which the month. Write DD.MM.YYYY.")
    else:
        message = _("“%s” is not a date that can be read for sure. Write DD.MM.YYYY.")
    raise ValidationError(message % typed[:50])


def reason(cell: Any) -> str:
    for value, words in _REASONS.items():
        if words.fullmatch(letters(cell)):
            return value.value
    known = {"own": LeaveReason.SELF_LEAVE.label, "agency": LeaveReason.EXCLUDED.label}
    raise ValidationError(_("Give the reason for leaving as “%(own)s” or “%(agency)s”.") % known)
