"""Lays out an import's bad rows for download.

The download includes everything that was chosen or detected about each row, so that the row means
the same when it is sent back, whichever way it is sent.
"""

from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from memberships.spreadsheets import cells, headings
from memberships.spreadsheets.choices import Choices, Column
from memberships.spreadsheets.table import CONTEXT_SEPARATOR, DATE_COLUMNS, Record, Table


class Layout:
    def __init__(self, found: Table, choices: Choices) -> None:
        self._found, self._choices = found, choices
        own = found.own_columns()
        self._places = [at for at in range(len(found.layout.headings)) if at not in own]
        self._added = [Column.OFFICE] * bool(found.groups)
        is_default_new = choices.office and Column.DEFAULT_OFFICE not in found.columns
        self._added += [Column.DEFAULT_OFFICE] * bool(is_default_new)

    def headings(self) -> list[str]:
        added = [str(role.label) for role in self._added]
        return [*map(self._heading, self._places), *added, _("Part of the file")]

    def cells(self, record: Record, row: list[Any]) -> list[str]:
        shown = [self._cell(record, at, row[at] if at < len(row) else "") for at in self._places]
        values = {Column.DEFAULT_OFFICE: self._choices.office, Column.OFFICE: "", **record.values}
        context = CONTEXT_SEPARATOR.join(filter(headings.sounds_gone, record.context))
        return [*shown, *(values[role] for role in self._added), context]

    def _heading(self, at: int) -> str:
        """Return the column's heading, with its role in front if that would not be guessed."""
        layout = self._found.layout
        own, role = layout.headings[at], layout.roles.get(at)
        guessed = headings.role(own)
        if role is None:
            role = Column.OTHER_DATE if at in layout.other_dates else guessed and Column.SKIP
        if role is None or role == guessed:
            return own
        return f"{Column(role).label} ({own[:60]})" if own else str(Column(role).label)

    def _cell(self, record: Record, at: int, cell: Any) -> str:
        """Return the cell as text. A date becomes DD.MM.YYYY, which needs no other row to read."""
        role = self._found.layout.roles.get(at)
        if role in DATE_COLUMNS and cell != "":
            with suppress(ValidationError):
                cell = cells.wall_clock(record.values[role], self._choices.date_order)
        return cells.as_typed(cell)
