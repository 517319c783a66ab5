"""Decides whether a row is about a leaver. A doubtful row is an error, and never current staff."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from memberships.lib.formats import day
from memberships.spreadsheets import cells, grounds
from memberships.spreadsheets.choices import Choices, Meaning, phrase
from memberships.spreadsheets.headings import is_switched_off, sounds_gone
from memberships.spreadsheets.layout import YES_OR_NO_COLUMNS, YOUNGEST
from memberships.spreadsheets.table import Record

CONTRADICTION = "contradiction"
"""The error code for a row that says both that the person works here and that they have left."""
_STILL_HERE = re.compile(
    r"(по)?(наст(оящее)?(вр|время)|нв|сейдень)|работает|работаю|вштате|действующий|вкоманде"
    r"|актив(ен|на|ный)|в?декрете?|в?отпуске?|стажер|active|current|working|present|ontheteam"
    r"|paused|доступприостановлен|yettostart|ещенеприступил|onnotice|duetoleave|позаявлению"
    r"|скороуходит"
)
_SET_ASIDE = re.compile(
    r"enteredbymistake|(exit|termination)undone|внесенопоошибке|уходотменен|увольнениеотменено"
)
"""What PIN's own export calls a period that does not count."""
# What 1C and its like call the states of someone who is still employed.
_EMPLOYED = re.compile(
    r"работа|.*(отпуск|болезн|больничн|командировк|простой|отсутстви|прогул|неявк|испытательн).*"
    r"|.*(onleave|vacation|holiday|sick|businesstrip|probation).*|employed"
)
_PERIOD = re.compile(
    r"\b(19|20)\d\d ?(г\.? ?)?([-–—]|по|до|to) ?(\d\d?\.\d\d?\.)?(19|20)\d\d\b(?!-)"
)


def guess(role: str, cell: Any) -> str | None:
    """Return the `Meaning` of a cell in a column with this role, or None if it is unclear."""
    if _STILL_HERE.fullmatch(cells.letters(cell)):
        return Meaning.ACTIVE
    if role == "status" and _SET_ASIDE.fullmatch(cells.letters(cell)):
        return Meaning.SKIP
    if role == "reason":
        return Meaning.LEFT if cells.is_blank(cell) else grounds.of(cell)
    if role in ("status", "mark") and sounds_gone(cell):
        return Meaning.LEFT
    return Meaning.ACTIVE if role == "status" and _EMPLOYED.fullmatch(cells.letters(cell)) else None


def phrases(records: Iterable[Record]) -> Counter[tuple[str, str]]:
    """Count the phrases that decide the rows' meanings, by column role and phrase."""
    return Counter((role, phrase(cell)) for record in records for role, cell in _telling(record))


def of(record: Record, choices: Choices, *, any_status: bool = False) -> str:
    """Return the row's `Meaning`. A reason outranks a status, which outranks a remark.

    `any_status` allows unknown statuses, for a list of contacts, where they need not be about work.
    """
    found: dict[str, str] = {}
    for role, cell in _telling(record):
        meaning = choices.meaning_of(phrase(cell)) or guess(role, cell)
        if meaning is None and (has_end(record) or (role in ("status", "empty") and any_status)):
            continue
        if meaning is None:
            raise ValidationError(_unknown(role, cell))
        found[role] = found.get(role, meaning) if meaning == Meaning.ACTIVE else meaning
    if Meaning.SKIP in found.values():
        return Meaning.SKIP
    said = [*found.values(), *_by_yes_or_no(record)]
    exits = [meaning for meaning in said if meaning != Meaning.ACTIVE]
    has_reason = not cells.is_blank(record.values.get("reason", ""))
    is_at_work = Meaning.ACTIVE in said or (record.is_end_of_contract and not has_reason)
    if is_at_work and found.get("status", Meaning.ACTIVE) == Meaning.ACTIVE:
        _check_not_over(record, choices)
    told = [meaning for meaning in exits if meaning != Meaning.LEFT]
    return next(iter(told + exits), Meaning.LEFT if has_end(record) else Meaning.ACTIVE)


def _by_yes_or_no(record: Record) -> Iterator[str]:
    for role, means_gone in zip(YES_OR_NO_COLUMNS, (False, True), strict=True):
        if (answer := cells.yes_or_no(record.values.get(role, ""))) is not None:
            yield Meaning.LEFT if answer == means_gone else Meaning.ACTIVE


def is_flagged_as_gone(record: Record) -> bool:
    return Meaning.LEFT in _by_yes_or_no(record)


def _check_not_over(record: Record, choices: Choices) -> None:
    """Refuse a row that says that the person is at work, if its last day has passed.

    The date may be the end of a contract that has since been renewed.
    """
    if has_end(record) and not is_flagged_as_gone(record):
        last = cells.wall_clock(record.values["left_at"], choices.date_order).date()
        if last < timezone.localdate():
            message = _(
                "The row says both that this person works here, and that their last day was %s. "
                "Correct it, or say that this column is another date."
            )
            raise ValidationError(message % day(last), code=CONTRADICTION)


def has_unknown_reason(record: Record, choices: Choices) -> bool:
    cells.check_no_error(cell := record.values.get("reason", ""))
    return not (choices.meaning_of(phrase(cell)) or guess("reason", cell))


def has_end(record: Record) -> bool:
    """Return whether the row has an end date, even one that cannot be parsed."""
    cell = record.values.get("left_at", "")
    return not (cells.is_blank(cell) or _STILL_HERE.fullmatch(cells.letters(cell)))


def check_no_later_date(record: Record, joined: date | None, choices: Choices) -> None:
    """Refuse a row whose unread cells may hold a last day, if the file has no column for one.

    Such a cell holds a range of years, or a date after the first day. If the row has no first day,
    its earliest unread date that cannot be a birthday is used as one. A lone date then counts only
    if its column is empty in some other rows, as a column of last days would be.
    """
    unread = () if "left_at" in record.values else record.unread
    doubtful, days = [cell for cell in unread if _PERIOD.search(cells.text(cell))], {}
    for cell in unread:
        if not cells.text(cell).isdecimal():
            with suppress(ValidationError):
                days[cells.wall_clock(cell, choices.date_order or cells.DAY_FIRST).date()] = cell
    if last := max(days, default=None):
        is_later = last > (joined or min(day for day in days if last - day < YOUNGEST))
        is_alone = (
            not joined and days[last] in record.rare and timezone.localdate() - last < YOUNGEST
        )
        doubtful += [days[last]] * (is_later or is_alone)
    if doubtful:
        message = _(
            "“%s” may mean that this person has left. Say whether its column is the last day or "
            "another date."
        )
        raise ValidationError(message % cells.as_typed(doubtful[0])[:100])


def _telling(record: Record) -> Iterator[tuple[str, Any]]:
    for role in ("reason", "status"):
        cell = record.values.get(role, "")
        if not cells.is_blank(cell) or (role == "reason" and has_end(record)):
            yield role, cell
    for role in YES_OR_NO_COLUMNS:
        cell = record.values.get(role, "")
        if cells.yes_or_no(cell) is None and not cells.is_blank(cell):
            yield "status", cell
        elif cells.yes_or_no(cell) is None and role == "is_active" and role in record.values:
            yield "empty", _("an empty cell under “Works here”")
    if not has_end(record):
        marks = record.marks
        yield from (("mark", mark) for mark in marks if sounds_gone(mark))
        remarks = [
            *record.context,
            *record.unread,
            record.values.get("note", ""),
            "" if marks else record.values.get("full_name", ""),
        ]
        yield from (("", cell) for cell in remarks if sounds_gone(cell) or is_switched_off(cell))


def _unknown(role: str, cell: Any) -> str:
    cells.check_no_error(cell)
    if role:
        message = _("It is not known what “%s” means. Choose its meaning.")
    else:
        message = _(
            "“%s” may mean that this person has left. Give an end date, or choose its meaning."
        )
    return message % cells.text(cell)[:100]
