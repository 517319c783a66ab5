"""An uploaded file, read as the manager has chosen so far."""

import io
from dataclasses import dataclass
from functools import cached_property

import msgspec
from django.utils.text import Truncator

from memberships.errors import Refusal
from memberships.models import ImportRow, StaffImport
from memberships.spreadsheets import cells, layout, meanings, pasted, reading, staff, table
from memberships.spreadsheets.choices import Choices, Column
from memberships.spreadsheets.formats.grid import Sheet

SHORT_ROWS, SHORT_COLUMNS, SHORT_CELLS = 2000, 50, 20_000
_QUICK_FILE_BYTES, _QUICK_PASTED_BYTES = reading.MB, 100_000
_SHOWN_ROWS, _SHOWN_PHRASES, _SHOWN_COLUMNS = 5, 200, 500


class Phrase(msgspec.Struct, frozen=True):
    text: str
    role: str
    count: int


class Outline(msgspec.Struct, frozen=True):
    """All that the pages show of a file, but for its rows. A long file's is stored."""

    sheets: list[str]
    sheet: str
    header_row: int
    top_rows: list[tuple[int, str]]
    """Those that may be the header, each with its number."""
    headings: list[str]
    columns: list[tuple[int, str]]
    """The place and the role of each that holds anything."""
    first_rows: list[list[str]]
    hidden_rows: int
    doubt: str
    fault: str = ""
    """Why no row can be read with these choices."""
    unused: list[str] = []
    phrases: list[Phrase] = []

    def asks_more_than(self, earlier: "Outline") -> bool:
        """Whether it has words of unknown meaning that the earlier one did not show."""
        shown = {phrase.text for phrase in earlier.phrases}
        return any(p.text not in shown and not meanings.guess(p.role, p.text) for p in self.phrases)


def sheets_of(content: bytes, *, is_pasted: bool) -> list[Sheet]:
    if is_pasted:
        return [pasted.sheet(content.decode(), staff.LIMITS)]
    return reading.sheets(io.BytesIO(content), staff.LIMITS)


def is_long(content: bytes, *, is_pasted: bool) -> bool:
    """Whether it is too much for a page to read. It refuses what is quickly seen to be bad."""
    if is_pasted:
        pasted.check_size(content.decode(), staff.LIMITS)
        is_quick = len(content) <= _QUICK_PASTED_BYTES
    else:
        is_quick = reading.check_size(content, staff.LIMITS) <= _QUICK_FILE_BYTES
    if not is_quick:
        return True
    sheets = sheets_of(content, is_pasted=is_pasted)
    widths = [len(row) for sheet in sheets for _number, row in sheet.rows]
    is_wide = max(widths, default=0) > SHORT_COLUMNS
    return is_wide or len(widths) > SHORT_ROWS or sum(widths) > SHORT_CELLS


def choices_of(job: StaffImport) -> Choices:
    return msgspec.convert(job.choices, Choices, strict=False, str_keys=True)


@dataclass
class Draft:
    sheets: list[Sheet]
    choices: Choices

    @classmethod
    def of(cls, job: StaffImport) -> "Draft":
        return cls(sheets_of(bytes(job.content or b""), is_pasted=job.is_pasted), choices_of(job))

    @cached_property
    def layout(self) -> layout.Layout:
        return layout.find(self.sheets, staff.COLUMNS, self.choices)

    @cached_property
    def table(self) -> table.Table:
        return table.of(self.layout, staff.LIMITS, self.choices)

    def rows(self) -> list[ImportRow]:
        rows = staff.rows(self.table, self.choices)
        for row in rows:
            if self.choices.office and not row.outcome and not row.card.get("office"):
                row.card = {**row.card, "office": self.choices.office}
        return rows

    def outline(self) -> Outline:
        found = self.layout
        filled = (at for at in range(len(found.headings)) if at in found.roles or found.sample(at))
        places = list(filled)[:_SHOWN_COLUMNS]
        laid_out = Outline(
            sheets=[sheet.name for sheet in self.sheets],
            sheet=found.sheet.name,
            header_row=found.header_row,
            top_rows=[
                (number, short(" ".join(map(cells.text, row)), 60))
                for number, row in found.sheet.rows[: reading.ROWS_ABOVE_DATA]
            ],
            headings=found.headings,
            columns=[(at, found.roles.get(at, Column.SKIP.value)) for at in places],
            first_rows=[
                [short(staff.as_typed(row[at]), 60) if at < len(row) else "" for at in places]
                for _number, row in found.body[:_SHOWN_ROWS]
            ],
            hidden_rows=len(found.sheet.hidden),
            doubt=found.doubt,
        )
        try:
            return msgspec.structs.replace(
                laid_out, unused=self.table.unused, phrases=self._phrases()
            )
        except Refusal as refusal:
            return msgspec.structs.replace(laid_out, fault=str(refusal))

    def _phrases(self) -> list[Phrase]:
        """The most frequent."""
        found: dict[str, Phrase] = {}
        for (role, text), count in meanings.phrases(self.table).most_common(_SHOWN_PHRASES):
            found.setdefault(text, Phrase(text, role, count))
        return list(found.values())


def short(text: str, length: int) -> str:
    return Truncator(text).chars(length)
