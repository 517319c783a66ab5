"""A list of people to invite, from a file that was sent to the API."""

from dataclasses import dataclass
from typing import IO
from uuid import UUID

from django.db import transaction
from django.utils.translation import gettext as _

from memberships import access, queries
from memberships.access import Actor
from memberships.errors import AlreadyInAgency
from memberships.importing import comparison, memory, staff_file
from memberships.importing.apply_rows import apply_rows
from memberships.models import ImportRow
from memberships.models.imports import SETTLED, Outcome
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.suspension import check_admits
from memberships.spreadsheets import reading, table
from memberships.spreadsheets.choices import Choices
from memberships.spreadsheets.layout import YES_OR_NO_COLUMNS
from memberships.spreadsheets.reading import MB, Limits
from memberships.spreadsheets.table import NAME_COLUMNS, Table

LIMITS = Limits(rows=5000, file_bytes=5 * MB, unpacked_bytes=50 * MB, cells=2_000_000)

_COLUMNS = ["phone", "left_at", "reason", "status", "personnel_number", "position", *NAME_COLUMNS]
_COLUMNS += YES_OR_NO_COLUMNS
_INVITING = (Outcome.INVITED, Outcome.ALREADY_INVITED)


@dataclass
class Invitee:
    """A row of the file, as the API's response shows it."""

    source: ImportRow

    @property
    def row(self) -> int:
        return self.source.number

    @property
    def phone(self) -> str | None:
        return self.source.phone or None

    @property
    def full_name(self) -> str:
        return self.source.full_name

    @property
    def already_invited(self) -> bool:
        return self.source.outcome == Outcome.ALREADY_INVITED

    @property
    def error(self) -> str | None:
        """The reason why this row invites nobody, or None if there is none."""
        row = self.source
        if row.is_leaver:
            return _("The file says that this person has left, so they are not invited.")
        if row.outcome in SETTLED:
            return row.message
        if row.outcome in ("", *_INVITING):
            return None if row.phone else _("There is no phone number.")
        return str(AlreadyInAgency.title)


@dataclass
class List:
    invitees: list[Invitee]
    table: Table
    choices: Choices
    new_offices: list[str]


def read(file: IO[bytes], choices: Choices, company_id: UUID | None = None) -> List:
    """Read the list. With `company_id`, that agency's remembered choices fill in `choices`."""
    sheets = reading.sheets(file, LIMITS)
    choices = memory.recall(company_id, sheets, choices) if company_id else choices
    found = table.read(sheets, LIMITS, _COLUMNS, choices)
    about_nobody = {number for number, _why in found.passed_over}
    rows = staff_file.rows(found, choices, only_to_invite=True)
    return List(
        [Invitee(row) for row in rows if row.number not in about_nobody], found, choices, []
    )


@operation()
def send(*, actor: Actor, company_id: UUID, listed: List) -> None:
    """Invite the people in the valid rows, and set each row's outcome. No card is changed.

    An invitation carries a personnel number or a position only if that column was chosen, and not
    guessed.
    """
    rights = access.require(actor, company_id, access.MANAGE_USERS)
    check_admits(company := queries.company(company_id))
    rows, again = [each.source for each in listed.invitees], listed.choices.invite_again
    comparison.compare(
        rights=rights, company=company, rows=rows, invite_again=again, only_to_invite=True
    )
    inviting = [row for row in rows if row.outcome in _INVITING]
    listed.new_offices = comparison.new_offices(company_id, inviting)
    guessed = {"personnel_number", "position"} - set(listed.choices.columns.values())
    for row in inviting:
        row.card = {name: value for name, value in row.card.items() if name not in guessed}
    apply_rows(actor=actor, company_id=company_id, rows=inviting, only_to_invite=True)


def preview(*, actor: Actor, company_id: UUID, listed: List) -> None:
    """Run `send` and roll it back, so that a preview cannot disagree with the real result."""
    with transaction.atomic():
        send(actor=actor, company_id=company_id, listed=listed)
        transaction.set_rollback(True)
