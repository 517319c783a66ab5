"""An agency's own list of its people, present and past, as rows for `operations.comparison`."""

from contextlib import suppress
from datetime import date

import msgspec
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from memberships.importing import bad_rows, meanings
from memberships.lib import phones
from memberships.models import CardFields, ImportRow
from memberships.models.imports import Outcome
from memberships.spreadsheets import cells, table
from memberships.spreadsheets.choices import Choices, Column, Meaning
from memberships.spreadsheets.reading import MB, Limits
from memberships.spreadsheets.table import DATE_COLUMNS, Record, Table
from memberships.vocabulary import MAX_NOTE_LENGTH

LIMITS = Limits(rows=20_000, file_bytes=5 * MB, unpacked_bytes=50 * MB, cells=2_000_000)
COLUMNS = [role for role in Column.values if not role.endswith("exactly")]

_LONGEST = {"personnel_number": 50, "position": 100, "office": 100, "note": MAX_NOTE_LENGTH}


def rows(found: Table, choices: Choices, *, any_status: bool = False) -> list[ImportRow]:
    """Yet to be saved. One with no outcome is sound, as far as it can tell by itself."""
    choices, read = with_date_order(found, choices), []
    laid_out = bad_rows.Layout(found, choices)
    for record, (_number, typed) in zip(found, found.rows, strict=True):
        read.append(row := _row(record, choices, any_status))
        row.cells = laid_out.cells(record, typed)
    read += [
        ImportRow(number=number, outcome=Outcome.PASSED_OVER, message=why)
        for number, why in passed_over(found)
    ]
    return sorted(read, key=lambda row: row.number)


def passed_over(found: Table) -> list[tuple[int, str]]:
    return [*found.passed_over, *((number, table.is_hidden()) for number, _row in found.hidden)]


def is_skipped() -> str:
    return _("You chose to pass over such rows.")


def with_date_order(found: Table, choices: Choices) -> Choices:
    places = [found.columns[role] for role in DATE_COLUMNS if role in found.columns]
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


def check_ending(record: Record, meaning: str, joined: date | None, choices: Choices) -> None:
    if meaning != Meaning.ACTIVE and not meanings.has_end(record):
        raise ValidationError(_("The row says that this person has left, but has no end date."))
    if meaning == Meaning.ACTIVE:
        meanings.check_no_later_date(record, joined, choices)


def _row(record: Record, choices: Choices, any_status: bool) -> ImportRow:
    """Even a bad row says whom it is about if it can, so that they do not count as absent."""
    row = ImportRow(number=record.row, has_left=meanings.has_end(record))
    row.is_returned, row.is_history = record.is_returned, record.is_also_at_work
    with suppress(ValidationError):
        row.card = dict(labels_of(record))
    with suppress(ValidationError):
        row.phone = record.phone()
        row.region = phones.region_of(row.phone)
    try:
        row.full_name = record.name()
        if (meaning := meanings.of(record, choices, any_status=any_status)) == Meaning.SKIP:
            row.settle(Outcome.PASSED_OVER, is_skipped())
            return row
        row.has_left = meaning != Meaning.ACTIVE
        # Only an invitation needs a number. A former agent's is often lost.
        is_known = row.full_name or row.personnel_number
        is_left_blank = cells.is_blank(record.values["phone"]) and not record.is_ragged
        if not (row.phone or (is_known and is_left_blank)):
            record.phone()
        row.card = msgspec.to_builtins(_card(record, meaning, choices))
    except ValidationError as error:
        row.refuse(error.messages[0])
    return row


def _card(record: Record, meaning: str, choices: Choices) -> CardFields:
    """A leaver may lack either date, since one who still works here needs none to be found."""
    card = labels_of(record)
    if choices.office:
        card.setdefault("office", choices.office)
    if not cells.is_blank(cell := record.values.get("joined_at", "")):
        card["started_on"] = cells.wall_clock(cell, choices.date_order).date()
    first = card.get("started_on")
    if meaning == Meaning.ACTIVE:
        meanings.check_no_later_date(record, first, choices)
        return card
    card["end_reason"] = "" if meaning == Meaning.LEFT else str(meaning)
    if meanings.has_end(record):
        card["ended_on"] = last = cells.wall_clock(
            record.values["left_at"], choices.date_order
        ).date()
        if first and last < first:
            raise ValidationError(_("The period would end before it starts."))
        if last > timezone.localdate():
            raise ValidationError(
                _("A date is in the future. Schedule a termination after the import.")
            )
    return card
