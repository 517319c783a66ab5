"""An agency's own list of its people, present and past, as rows for `operations.move_in`."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from itertools import pairwise

import msgspec
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from memberships import phones
from memberships.models import CardFields, ImportRow
from memberships.models.imports import Outcome
from memberships.spreadsheets import cells, meanings, table
from memberships.spreadsheets.choices import Choices, Column, Meaning
from memberships.spreadsheets.reading import MB, Limits
from memberships.spreadsheets.table import Record, Table
from memberships.vocabulary import MAX_NOTE_LENGTH

LIMITS = Limits(rows=20_000, file_bytes=5 * MB, unpacked_bytes=50 * MB, cells=2_000_000)
COLUMNS = [role for role in Column.values if not role.endswith("exactly")]

_LONGEST = {"personnel_number": 50, "office": 100, "note": MAX_NOTE_LENGTH}


def rows(found: Table, choices: Choices) -> list[ImportRow]:
    """Yet to be saved. One with no outcome is sound, as far as the file can tell."""
    choices = with_date_order(found, choices)
    read = [_row(record, choices) for record in found]
    _check_repeats([row for row in read if not row.outcome])
    read += [
        ImportRow(number=number, outcome=Outcome.PASSED_OVER, message=why)
        for number, why in passed_over(found)
    ]
    typed = dict(found.rows)
    for row in read:
        row.cells = [as_typed(cell) for cell in typed.get(row.number, ())]
    return sorted(read, key=lambda row: row.number)


def passed_over(found: Table) -> list[tuple[int, str]]:
    return [*found.passed_over, *((number, table.is_hidden()) for number, _row in found.hidden)]


def is_skipped() -> str:
    return _("You chose to pass over such rows.")


def with_date_order(found: Table, choices: Choices) -> Choices:
    places = [found.columns[role] for role in ("joined_at", "left_at") if role in found.columns]
    dates = (row[at] for _number, row in found.rows for at in places if at < len(row))
    return msgspec.structs.replace(choices, date_order=choices.date_order or cells.order_of(dates))


def labels_of(record: Record) -> CardFields:
    found = {}
    for name, longest in _LONGEST.items():
        if not cells.is_blank(cell := record.values.get(name, "")):
            found[name] = cells.text(cell)
            cells.check_no_error(cell)
            if len(found[name]) > longest:
                message = _("“%(column)s” is longer than %(limit)d characters.")
                raise ValidationError(message % {"column": Column(name).label, "limit": longest})
    return CardFields(**found)  # type: ignore[typeddict-item]


def card_of(record: Record, order: str) -> CardFields:
    card = labels_of(record)
    if not cells.is_blank(cell := record.values.get("joined_at", "")):
        card["started_on"] = cells.wall_clock(cell, order).date()
    return card


def check_ending(record: Record, meaning: str, joined: date | None, choices: Choices) -> None:
    if meaning != Meaning.ACTIVE and not meanings.has_end(record):
        raise ValidationError(_("The row says that this person has left, but has no end date."))
    if meaning == Meaning.ACTIVE and joined:
        meanings.check_no_later_date(record, joined, choices)


def _row(record: Record, choices: Choices) -> ImportRow:
    row = ImportRow(number=record.row)
    try:
        row.full_name = record.name()
        if (meaning := meanings.of(record, choices)) == Meaning.SKIP:
            row.outcome, row.message = Outcome.PASSED_OVER, is_skipped()
            return row
        # A former agent's number is often lost, and their card needs none.
        has_phone = not cells.is_blank(record.values["phone"])
        if has_phone or record.is_ragged or not (meanings.has_end(record) and row.full_name):
            row.phone = record.phone()
            row.region = phones.region_of(row.phone)
        row.card = msgspec.to_builtins(_card(record, meaning, choices))
    except ValidationError as error:
        row.refuse(error.messages[0])
    return row


def _card(record: Record, meaning: str, choices: Choices) -> CardFields:
    card = card_of(record, choices.date_order)
    first = card.get("started_on")
    check_ending(record, meaning, first, choices)
    if meaning != Meaning.ACTIVE:
        last = cells.wall_clock(record.values["left_at"], choices.date_order).date()
        if first is None:
            raise ValidationError(_("There is no start date."))
        if last < first:
            raise ValidationError(_("The period would end before it starts."))
        if last > timezone.localdate():
            raise ValidationError(
                _("A date is in the future. Schedule a termination after the import.")
            )
        card["ended_on"], card["end_reason"] = last, "" if meaning == Meaning.LEFT else str(meaning)
    return card


def _check_repeats(sound: list[ImportRow]) -> None:
    people = defaultdict(list)
    for row in sound:
        people[row.person].append(row)
    for theirs in people.values():
        for row, message in _repeats(theirs):
            row.refuse(message)


def _repeats(theirs: list[ImportRow]) -> Iterator[tuple[ImportRow, str]]:
    """Of two rows that cannot both be true, the one that would send an invitation is refused."""
    by_start = sorted(theirs, key=lambda row: (row.first_day or date.max, row.last_day or date.max))
    for one, other in pairwise(by_start):
        if not (one.last_day or other.last_day):
            first, second = sorted([one, other], key=lambda row: row.number)
            yield second, _("This is the same number as in row %(row)d.") % {"row": first.number}
        elif not one.last_day:
            yield one, _("This period overlaps the one in row %(row)d.") % {"row": other.number}
        elif other.first_day and (other.first_day < one.last_day or other.card == one.card):
            yield other, _("This period overlaps the one in row %(row)d.") % {"row": one.number}


def as_typed(cell: object) -> str:
    return f"{cell:%d.%m.%Y}" if isinstance(cell, date) else cells.text(cell)
