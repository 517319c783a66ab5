"""An uploaded file, read as the manager has chosen so far."""

import io
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import msgspec
from django.utils.text import Truncator

from memberships.errors import Refusal
from memberships.importing import bad_rows, meanings, memory, staff_file
from memberships.lib import names, positions
from memberships.models import ImportMemory, ImportRow, StaffImport
from memberships.spreadsheets import cells, layout, pasted, reading, table
from memberships.spreadsheets.choices import Choices, Column
from memberships.spreadsheets.formats.grid import Sheet

SHORT_ROWS, SHORT_COLUMNS, SHORT_CELLS = 2000, 50, 20_000
_QUICK_FILE_BYTES, _QUICK_PASTED_BYTES = reading.MB, 100_000
_SHOWN_ROWS, _SHOWN_PHRASES, _SHOWN_COLUMNS, _SHOWN_POSITIONS = 5, 200, 500, 100


class Phrase(msgspec.Struct, frozen=True):
    text: str
    role: str
    count: int
    meaning: str | None = None
    """The meaning that was chosen, remembered or guessed, or None if it is unknown."""


class Outline(msgspec.Struct, frozen=True):
    """Everything that the pages show of a file, except its rows. It is stored on the import."""

    sheets: list[str]
    sheet: str
    header_row: int
    top_rows: list[tuple[int, str]]
    """The number and the text of each row that may be the header."""
    headings: list[str]
    columns: list[tuple[int, str]]
    """The index and the role of each column that is read or holds anything."""
    first_rows: list[list[str]]
    hidden_rows: int
    doubt: str
    fault: str = ""
    """Why no row can be read with these choices."""
    unused: list[str] = []
    phrases: list[Phrase] = []
    positions: list[str] = []
    bad_row_headings: list[str] = []
    date_order: str = ""
    reads_hidden: bool = False
    lone_titles: int = 0
    has_groups: bool = False
    is_chosen: bool = False
    """Whether a manager has chosen its columns, for this file or for one like it."""

    @property
    def is_settled(self) -> bool:
        """Whether a new file can go straight to the preview, with no questions for the manager."""
        return self.is_chosen and not self.fault and all(each.meaning for each in self.phrases)

    def asks_more_than(self, earlier: "Outline") -> bool:
        """Whether it has words of unknown meaning that the earlier one did not show."""
        shown = {phrase.text for phrase in earlier.phrases}
        return any(p.text not in shown and not p.meaning for p in self.phrases)


def sheets_of(content: bytes, *, is_pasted: bool) -> list[Sheet]:
    if is_pasted:
        return [pasted.sheet(content.decode(), staff_file.LIMITS)]
    return reading.sheets(io.BytesIO(content), staff_file.LIMITS)


def is_long(content: bytes, *, is_pasted: bool) -> bool:
    """Return whether the file is too large to read during a web request.

    A file is refused at once if the quick checks here show that it is bad.
    """
    if is_pasted:
        pasted.check_size(content.decode(), staff_file.LIMITS)
        is_quick = len(content) <= _QUICK_PASTED_BYTES
    else:
        is_quick = reading.check_size(content, staff_file.LIMITS) <= _QUICK_FILE_BYTES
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
        sheets = sheets_of(bytes(job.content or b""), is_pasted=job.is_pasted)
        # If the columns are chosen, the form has already offered the remembered choices.
        chosen = choices_of(job)
        return cls(
            sheets, chosen if chosen.columns else memory.recall(job.company_id, sheets, chosen)
        )

    @cached_property
    def layout(self) -> layout.Layout:
        return layout.find(self.sheets, staff_file.COLUMNS, self.choices)

    @cached_property
    def table(self) -> table.Table:
        return table.of(self.layout, staff_file.LIMITS, self.choices)

    def rows(self) -> list[ImportRow]:
        return staff_file.rows(self.table, self.choices)

    def outline(self) -> Outline:
        found = self.layout
        filled = (at for at in range(len(found.headings)) if at in found.roles or found.sample(at))
        places = list(filled)[:_SHOWN_COLUMNS]
        unread = Column.SKIP.value, Column.OTHER_DATE.value
        laid_out = Outline(
            sheets=[sheet.name for sheet in self.sheets],
            sheet=found.sheet.name,
            header_row=found.header_row,
            top_rows=[
                (number, short(" ".join(map(cells.text, row)), 60))
                for number, row in found.sheet.rows[: reading.ROWS_ABOVE_DATA]
            ],
            headings=found.headings,
            columns=[(at, found.roles.get(at, unread[at in found.other_dates])) for at in places],
            first_rows=[
                [short(cells.as_typed(row[at]), 60) if at < len(row) else "" for at in places]
                for _number, row in found.body[:_SHOWN_ROWS]
            ],
            hidden_rows=len(found.sheet.hidden),
            doubt=found.doubt,
            date_order=self.choices.date_order,
            reads_hidden=self.choices.hidden_rows,
            is_chosen=bool(self.choices.columns) and not found.doubt,
        )
        try:
            return msgspec.structs.replace(
                laid_out,
                unused=self.table.unused,
                lone_titles=self.table.lone_titles,
                has_groups=found.has_groups,
                phrases=self._phrases(),
                positions=self._positions(),
                bad_row_headings=bad_rows.Layout(self.table, self.choices).headings(),
            )
        except Refusal as refusal:
            return msgspec.structs.replace(laid_out, fault=str(refusal))

    def _phrases(self) -> list[Phrase]:
        """Return the most frequent phrases that decide the rows' meanings."""
        found: dict[str, Phrase] = {}
        for (role, text), count in meanings.phrases(self.table).most_common(_SHOWN_PHRASES):
            meaning = self.choices.meaning_of(text) or meanings.guess(role, text)
            found.setdefault(text, Phrase(text, role, count, meaning and str(meaning)))
        return list(found.values())

    def _positions(self) -> list[str]:
        """Return the most frequent positions, each in one of its spellings."""
        at, rows = self.table.columns.get("position"), self.table.rows
        held = Counter(cells.text(row[at]) for _n, row in rows if at is not None and at < len(row))
        spelt = {names.key(each): each for each, _count in held.most_common(_SHOWN_POSITIONS)}
        return sorted(each for key, each in spelt.items() if key and len(each) <= positions.LONGEST)

    def lesson(self, outline: Outline) -> Callable[[ImportMemory], None]:
        """Return a function that adds these choices to an agency's `ImportMemory`.

        Meanings that would be guessed anyway are left out.
        """
        meant = {}
        for each in outline.phrases:
            is_plain = each.meaning == meanings.guess(each.role, each.text)
            meant[each.text] = None if is_plain else each.meaning
        return lambda known: memory.learn(known, self.sheets, self.layout, self.choices, meant)


def short(text: str, length: int) -> str:
    return Truncator(text).chars(length)
