"""A list of people to invite, from a file that was sent to the API."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import IO
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from memberships import access
from memberships.access import Actor
from memberships.errors import Refusal
from memberships.models import CardFields
from memberships.operations.invite import invite_many
from memberships.spreadsheets import meanings, staff, table
from memberships.spreadsheets.choices import Choices, Meaning, phrase
from memberships.spreadsheets.reading import MB, Limits
from memberships.spreadsheets.table import NAME_COLUMNS, Record, Table

LIMITS = Limits(rows=5000, file_bytes=5 * MB, unpacked_bytes=50 * MB, cells=2_000_000)

_COLUMNS = ["phone", "left_at", "status", *NAME_COLUMNS]


@dataclass
class Invitee:
    row: int
    phone: str | None = None
    full_name: str = ""
    error: str | None = None
    already_invited: bool = False
    card: CardFields = field(default_factory=CardFields)


def read(file: IO[bytes], choices: Choices) -> tuple[list[Invitee], Table]:
    """A card's columns are read only where they are chosen. A hidden row is reported."""
    found = table.read(file, LIMITS, _COLUMNS, choices)
    hidden = [replace(each, error=table.is_hidden()) for each in found.records(found.hidden)]
    return _checked(sorted([*found, *hidden], key=lambda record: record.row), choices), found


def send(*, actor: Actor, company_id: UUID, rows: list[Invitee]) -> None:
    """Invite the good rows, and note on each what came of it."""
    access.require(actor, company_id, access.MANAGE_USERS)
    good = {row.phone: row for row in rows if row.phone and not row.error}
    people = {phone: row.full_name for phone, row in good.items()}
    cards = {phone: row.card for phone, row in good.items()}
    outcomes = invite_many(actor=actor, company_id=company_id, people=people, cards=cards)
    for phone, outcome in outcomes.items():
        if isinstance(outcome, Refusal):
            good[phone].error = str(outcome)
        else:
            good[phone].already_invited = not outcome.is_new


def preview(*, actor: Actor, company_id: UUID, rows: list[Invitee]) -> None:
    """The real thing, rolled back, so that a preview cannot disagree with it."""
    with transaction.atomic():
        send(actor=actor, company_id=company_id, rows=rows)
        transaction.set_rollback(True)


def _checked(records: Iterable[Record], choices: Choices) -> list[Invitee]:
    invitees, first_rows = [], dict[str, int]()
    for record in records:
        invitees.append(invitee := Invitee(record.row))
        try:
            invitee.full_name = record.name()
            invitee.phone = record.phone()
            invitee.card = staff.card_of(record, choices.date_order)
            _check_current(record, choices)
        except ValidationError as error:
            invitee.error = error.messages[0]
            continue
        if invitee.phone in first_rows:
            message = _("This is the same number as in row %(row)d.")
            invitee.error = message % {"row": first_rows[invitee.phone]}
        first_rows.setdefault(invitee.phone, record.row)
    return invitees


def _check_current(record: Record, choices: Choices) -> None:
    """Only an end date or a status counts: in a list of contacts, a remark may be about anyone."""
    status = record.values.get("status", "")
    meaning = choices.meanings.get(phrase(status)) or meanings.guess("status", status)
    if meanings.has_end(record) or meaning not in (None, Meaning.ACTIVE):
        raise ValidationError(
            _("The file says that this person has left, so they are not invited.")
        )
