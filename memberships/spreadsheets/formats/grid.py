"""The structures that every format's reader fills in, and the size limits that they share."""

import re
from dataclasses import dataclass, field
from typing import Any

MAX_COLUMNS = 1000

Row = tuple[int, list[Any]]
"""A row's number, as the spreadsheet shows it, and its cells. Blank rows are left out."""


class Unreadable(Exception):
    """A refused file. Its arguments are a cause and details, which `reading` puts into words."""


@dataclass
class Sheet:
    name: str
    rows: list[Row]
    hidden: set[int] = field(default_factory=set)
    errors: dict[int, str] = field(default_factory=dict)
    """The error of each pasted line that cannot be read, by row number."""
    struck: dict[int, set[int]] = field(default_factory=dict)
    """The column indexes of the cells whose text is struck through, by row number."""
    counts_from_1904: bool = False
    """Whether day numbers count from 1904, as in the old Excel for Mac."""


def letter(column: int) -> str:
    """Return a column's letters from its index, where 0 is A."""
    return (letter(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def place(letters: str) -> int:
    return (place(letters[:-1]) + 1 if letters[:-1] else 0) * 26 + ord(letters[-1]) - ord("A")


def _padding(number_format: str) -> tuple[str, str]:
    """Split a number format that pads with zeros into its prefix and its pattern of digits.

    Both are empty for any other format.
    """
    found = re.fullmatch(r'("[^"]*"|)\\?(-?)(00+(?:["\\]?-"?0+)*)(;.*)?', number_format)
    return (found[1].strip('"') + found[2], re.sub(r'[\\"]', "", found[3])) if found else ("", "")


def pads(number_format: str) -> bool:
    return bool(_padding(number_format)[1])


def as_shown(value: Any, number_format: str) -> Any:
    """Pad a whole number with leading zeros, as a format like `00000` or `0000-00000` does.

    Any other value is returned unchanged.
    """
    prefix, pattern = _padding(number_format)
    if not (pattern and re.fullmatch(r"\d+(\.0)?", str(value))):
        return value
    digits = list(str(value).removesuffix(".0").zfill(pattern.count("0")))
    shown = [digits.pop() if mark == "0" else mark for mark in reversed(pattern)]
    return "".join([prefix, *digits, *reversed(shown)])


class Grid:
    """A sheet that is being read. Only cells with a value take room."""

    def __init__(self, name: str, max_rows: int, max_cells: int) -> None:
        self.name, self.max_rows, self.max_cells = name, max_rows, max_cells
        self.rows: dict[int, list[Any]] = {}
        self.hidden: set[int] = set()
        self.struck: dict[int, set[int]] = {}
        self.counts_from_1904 = False
        self._height = self._width = 0

    def reach(self, row: int, column: int) -> None:
        """Refuse a value so far out that the sheet, as a rectangle, would be too large."""
        if row > self._height or column >= self._width:
            self._height, self._width = max(row, self._height), max(column + 1, self._width)
            if self._width > MAX_COLUMNS or self._height * self._width > self.max_cells:
                raise Unreadable("far cell", self.name, f"{letter(column)}{row}")

    def put(self, row: int, column: int, value: Any) -> None:
        if value is None or (isinstance(value, str) and not value.strip()):
            return
        self.reach(row, column)
        cells = self.rows.setdefault(row, [])
        cells += [""] * (column + 1 - len(cells))
        cells[column] = value
        if len(self.rows) > self.max_rows:
            raise Unreadable("too many rows")

    def strike(self, row: int, column: int) -> None:
        self.struck.setdefault(row, set()).add(column)

    def merge_down(self, first: int, last: int, column: int) -> None:
        """Copy a merged cell's value into each of its other rows that is not empty."""
        for value in self.rows.get(first, [])[column : column + 1]:
            for row in range(first + 1, min(last, self._height) + 1):
                if row in self.rows:
                    self.put(row, column, value)

    def sheet(self) -> Sheet:
        rows, hidden = sorted(self.rows.items()), self.hidden & self.rows.keys()
        return Sheet(self.name, rows, hidden, {}, self.struck, self.counts_from_1904)
