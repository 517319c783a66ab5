"""A list of people to invite, from a file or pasted as text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from memberships.errors import Refusal
from memberships.models import User
from memberships.operations.invite import invite_many
from memberships.spreadsheets import table
from memberships.spreadsheets.reading import MB, Limits
from memberships.spreadsheets.table import NAME_COLUMNS, Record

LIMITS = Limits(rows=5000, file_bytes=5 * MB, unpacked_bytes=50 * MB)

_NUMBER = re.compile(r"[+(]*\d[\d ()+\xa0\u2010-\u2015.-]{5,}\d")


@dataclass
class Invitee:
    row: int
    phone: str | None = None
    full_name: str = ""
    error: str | None = None
    already_invited: bool = False


def from_file(file: IO[bytes]) -> list[Invitee]:
    return _checked(table.read(file, LIMITS, ["phone", *NAME_COLUMNS]))


def from_text(text: str) -> list[Invitee]:
    """A line holds a number with a name before or after it, or just numbers."""
    records = []
    for row, line in enumerate(text.splitlines(), 1):
        line = re.sub(r"^\s*\d{1,4}([.)] |\t)", "", line)  # a list's own numbering
        numbers = _NUMBER.findall(line)
        name = re.sub(r"[,;\t]", " ", _NUMBER.sub(" ", line)).strip(" -–—:")
        if name:
            numbers = [", ".join(numbers) or name]
        records += [Record(row, {"phone": number, "full_name": name}) for number in numbers]
        if len(records) > LIMITS.rows:
            raise LIMITS.too_many_rows()
    return _checked(records)


def send(*, actor: User, company_id: UUID, rows: list[Invitee]) -> None:
    """Invite the good rows, and note on each what came of it."""
    good = {row.phone: row for row in rows if row.phone and not row.error}
    people = {phone: row.full_name for phone, row in good.items()}
    for phone, outcome in invite_many(actor=actor, company_id=company_id, people=people).items():
        if isinstance(outcome, Refusal):
            good[phone].error = str(outcome)
        else:
            good[phone].already_invited = not outcome.is_new


def preview(*, actor: User, company_id: UUID, rows: list[Invitee]) -> None:
    """The real thing, rolled back, so that a preview cannot disagree with it."""
    with transaction.atomic():
        send(actor=actor, company_id=company_id, rows=rows)
        transaction.set_rollback(True)


def _checked(records: Iterable[Record]) -> list[Invitee]:
    invitees, first_rows = [], dict[str, int]()
    for record in records:
        invitees.append(invitee := Invitee(record.row))
        try:
            invitee.full_name = record.name()
            invitee.phone = record.phone()
        except ValidationError as error:
            invitee.error = error.messages[0]
            continue
        if invitee.phone in first_rows:
            message = _("This is the same number as in row %(row)d.")
            invitee.error = message % {"row": first_rows[invitee.phone]}
        first_rows.setdefault(invitee.phone, record.row)
    return invitees
