"""Turns an agency's list of its present and past staff into rows for `comparison`."""

import re
from contextlib import suppress
from datetime import date
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from memberships.importing import bad_rows, meanings
from memberships.lib import phones, reasons
from memberships.lib.formats import day
from memberships.models import CardFields, ImportRow
from memberships.models.imports import Outcome
from memberships.spreadsheets import cells, table
from memberships.spreadsheets.choices import Choices, Column, Meaning
from memberships.spreadsheets.reading import MB, Limits
from memberships.spreadsheets.table import DATE_COLUMNS, Record, Table
from memberships.vocabulary import MAX_NOTE_LENGTH, MAX_REASON_LENGTH, ExitGround

LIMITS = Limits(rows=20_000, file_bytes=5 * MB, unpacked_bytes=50 * MB, cells=2_000_000)
COLUMNS = [role for role in Column.values if not role.endswith("exactly")]

_RUSSIAN = re.compile(r"(?<!\d)\+?[78](?:\D{,2}\d){10}(?!\d)")
_LONGEST = {"personnel_number": 50, "position": 100, "office": 100, "note": MAX_NOTE_LENGTH}


def rows(found: Table, choices: Choices, *, only_to_invite: bool = False) -> list[ImportRow]:
    """Return an unsaved `ImportRow` for each row of the table.

    A row with no outcome is valid by itself, and has yet to be compared with the team.
    `only_to_invite` is for a list of contacts, where any status is allowed and a phone is needed.
    """
    choices, read = with_date_order(found, choices), []
    laid_out = bad_rows.Layout(found, choices)
    for record, (_number, typed) in zip(found, found.rows, strict=True):
        read.append(row := _row(record, choices, only_to_invite))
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


def is_second_job(main_row: int) -> str:
    return _("This is a second job. Their card follows row %d.") % main_row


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


def _row(record: Record, choices: Choices, only_to_invite: bool) -> ImportRow:
    """Build the `ImportRow` for a record.

    Even a bad row keeps what identifies its person, so that they do not count as absent.
    """
    row = ImportRow(number=record.row, has_left=meanings.has_end(record))
    row.is_returned, row.is_history, row.job_rank = (
        record.is_returned,
        record.is_also_at_work,
        record.job,
    )
    with suppress(ValidationError):
        row.card = dict(labels_of(record))
    phone_fault = _read_phone(row, record)
    try:
        row.full_name = record.name()
        if (meaning := meanings.of(record, choices, any_status=only_to_invite)) == Meaning.SKIP:
            row.settle(Outcome.PASSED_OVER, is_skipped())
            return row
        row.has_left = meaning != Meaning.ACTIVE
        # Only an invitation needs a phone, and a former agent's phone is often unknown.
        is_known = (row.full_name or row.personnel_number) and not (
            record.is_ragged or record.error
        )
        if not cells.is_blank(typed := record.values["phone"]) or not is_known:
            if phone_fault and (only_to_invite or not is_known):
                raise ValidationError(phone_fault)
            if phone_fault:
                row.remark = _("“%s” is not one mobile number, and is not kept.") % _short(typed)
        card = _card(record, meaning, choices)
        if not only_to_invite and (card.get("ended_on") or date.min) > timezone.localdate():
            _await_last_day(row, record, card)
        default = cells.text(record.values.get("default_office", ""))[: _LONGEST["office"]]
        if "office" not in card and (default := default or choices.office):
            card["office"], row.office_is_default = default, True
        row.remark = f"{row.remark} {read_email(record, card)}".strip()
        row.card = msgspec.to_builtins(card)
    except ValidationError as error:
        is_conflict = error.code == meanings.CONTRADICTION
        row.settle(Outcome.CONFLICT if is_conflict else Outcome.ERROR, error.messages[0])
    return row


def _await_last_day(row: ImportRow, record: Record, card: CardFields) -> None:
    """Treat a person whose last day is still to come as at work, and keep that day on the row.

    If a yes-or-no column says that they have already left, they stay a leaver, but a doubtful one.
    """
    last = card.pop("ended_on")
    if meanings.is_flagged_as_gone(record):
        row.doubt = _("Their last day is to be %s.") % day(last)
    else:
        row.leaves_on, row.has_left = last, False
        card.pop("end_reason"), card.pop("left_because", None)


def _read_phone(row: ImportRow, record: Record) -> str:
    """Set the row's phone, and return the error message, or "" if the phone is valid."""
    try:
        row.phone = record.phone()
    except ValidationError as error:
        typed = _short(record.values["phone"])
        parts = {*re.split(r"[,;/]|\bи(?:ли)?\b|(?<=\d) (?=\+)", typed), *_RUSSIAN.findall(typed)}
        row.other_phones = tuple(filter(None, set(map(phones.normalise_or_none, parts))))
        return error.messages[0]
    row.region = phones.region_of(row.phone)
    return ""


def read_email(record: Record, card: CardFields) -> str:
    """Put the record's first e-mail address on the card. Return a remark on what is not kept."""
    if cells.is_blank(typed := record.values.get("email", "")):
        return ""
    card["email"], *others = cells.emails(typed) or [""]
    if not card["email"]:
        return _("“%s” is not an e-mail address, and is not kept.") % _short(typed)
    return _("Only the first address in “%s” is kept.") % _short(typed) if others else ""


def _short(cell: Any, length: int = 100) -> str:
    return Truncator(cells.text(cell)).chars(length)


def own_words(record: Record) -> str:
    """Return the reason for leaving in the file's words, or "" if it is only an `ExitGround`."""
    cell = record.values.get("left_because", record.values.get("reason", ""))
    is_empty = cells.is_blank(cell) or cell in ExitGround.values
    return "" if is_empty else reasons.stored(_short(cell, MAX_REASON_LENGTH))


def _card(record: Record, meaning: str, choices: Choices) -> CardFields:
    """Return the card's fields from a record.

    A leaver may lack either date, since no date is needed to find them among the people at work.
    """
    card = labels_of(record)
    if not cells.is_blank(cell := record.values.get("joined_at", "")):
        card["started_on"] = cells.wall_clock(cell, choices.date_order).date()
    first = card.get("started_on")
    if meaning == Meaning.ACTIVE:
        meanings.check_no_later_date(record, first, choices)
        return card
    card["end_reason"] = "" if meaning == Meaning.LEFT else str(meaning)
    if words := own_words(record):
        card["left_because"] = words
    if meanings.has_end(record):
        card["ended_on"] = last = cells.wall_clock(
            record.values["left_at"], choices.date_order
        ).date()
        if first and last < first:
            raise ValidationError(_("The period would end before it starts."))
    return card
