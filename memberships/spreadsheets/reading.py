"""Turns a file into numbered rows of cells, within stated limits."""

import csv
import io
import re
import signal
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import charset_normalizer
import msgspec
import puremagic
from django.utils.translation import gettext as _

from memberships.errors import TooLarge, ValidationFailed
from memberships.spreadsheets import workbook
from memberships.spreadsheets.formats import grid
from memberships.spreadsheets.formats.grid import MAX_COLUMNS, Row, Sheet

MB = 1024 * 1024
ROWS_ABOVE_DATA = 30
"""The most rows that the titles and the header may take at the top of a sheet."""


_WORKBOOKS = {".xlsx": workbook.ZIPPED, ".xls": workbook.BINARY}
"""The reader for each file signature. An ODS file has the same signature as an XLSX."""
_OTHER_FORMATS = {".pdf": "PDF", ".rtf": "RTF", ".vcf": "vCard"}
# puremagic knows neither of these: Excel's single-file web page, and a bare HTML table.
_WEB_ARCHIVE = b"MIME-Version"
_MARKUP = re.compile(r"\s*<(\?xml|!doctype|!--|html|head|meta|style|body|div|table|workbook)", re.I)
_ENCODINGS = ["utf_8", "utf_16", "cp1251"]
_UNMARKED_UTF_16 = ["utf_16_le", "utf_16_be"]
"""The encodings for UTF-16 with no byte order mark, which are tried only if there are zero bytes.

Otherwise a short Russian text could be mistaken for Korean in UTF-16.
"""
_SEPARATORS = ";\t,|"


@dataclass(frozen=True)
class Limits:
    rows: int
    file_bytes: int
    unpacked_bytes: int
    cells: int = 4_000_000
    """The most cells in the rectangle from A1 to a sheet's furthest row and column."""

    def too_many_rows(self) -> TooLarge:
        return TooLarge(
            _("The file has more than %(limit)d rows. Split it.") % {"limit": self.rows}
        )


def unreadable(message: str) -> ValidationFailed:
    return ValidationFailed.on("file", message)


def sheets(file: IO[bytes], limits: Limits) -> list[Sheet]:
    """Return each visible sheet that has rows. The format is detected from the file's content."""
    file.seek(0)
    check_size(content := file.read(limits.file_bytes + 1), limits)
    if not (found := [sheet for sheet in _read(content, limits) if sheet.rows]):
        raise unreadable(_("The file is empty."))
    return found


def check_size(content: bytes, limits: Limits) -> int:
    """Refuse a file that is too large, without parsing it. Return its unpacked size."""
    if len(content) > limits.file_bytes:
        message = _("The file is larger than %(limit)d MB.")
        raise TooLarge(message % {"limit": limits.file_bytes // MB})
    if ".xlsx" not in _possible_types(content):
        return len(content)
    try:
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise _damaged() from None
    if (size := sum(part.file_size for part in parts)) > limits.unpacked_bytes:
        raise _too_large_unpacked()
    return size


def _read(content: bytes, limits: Limits) -> list[Sheet]:
    for kind in _possible_types(content):
        if kind in _WORKBOOKS:
            return _read_workbook(content, _WORKBOOKS[kind], limits)
        if kind in _OTHER_FORMATS:
            raise _other_format(_OTHER_FORMATS[kind])
    if content.startswith(_WEB_ARCHIVE):
        raise _other_format("MHTML")
    encodings = _ENCODINGS + _UNMARKED_UTF_16 * (b"\0" in content)
    text = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=0.5).best()
    if text is None or "\0" in str(text):
        raise unreadable(_("This is not a spreadsheet. Save it as XLSX, or as CSV in UTF-8."))
    if _MARKUP.match(str(text)):
        return _read_workbook(str(text).strip().encode(), workbook.MARKUP, limits)
    rows, size = list[Row](), 0
    for number, cells in text_rows(str(text)):
        rows.append((number, cells))
        size += len(cells)
        if len(rows) > limits.rows + ROWS_ABOVE_DATA:
            raise limits.too_many_rows()
        if size > limits.cells or any(cells[MAX_COLUMNS:]):
            raise _far_cell(limits, "", f"{grid.letter(len(cells) - 1)}{number}")
        del cells[MAX_COLUMNS:]
    return [Sheet("", rows)]


def _possible_types(content: bytes) -> list[str]:
    """Return the extensions of the file types whose signatures match the content.

    Plain text has no signature, so it may match none, or any by chance.
    """
    try:
        return [match.extension for match in puremagic.magic_string(content)]
    except (puremagic.PureError, ValueError):
        return []


def _other_format(name: str) -> ValidationFailed:
    message = _("This file is %s, which is not read. Save its table as XLSX, or paste it.")
    return unreadable(message % name)


def _far_cell(limits: Limits, sheet: str, cell: str) -> TooLarge:
    message = _(
        "The value in %(cell)s takes the sheet past %(columns)d columns or %(cells)d cells. "
        "Delete it, or copy just the table into a new file."
    )
    cell = f"{sheet}!{cell}" if sheet else cell
    return TooLarge(message % {"cell": cell, "columns": MAX_COLUMNS, "cells": limits.cells})


def _damaged() -> ValidationFailed:
    return unreadable(_("The workbook is damaged or has a password. Save it again as XLSX."))


def _too_large_unpacked() -> TooLarge:
    return TooLarge(
        _("The workbook is too large once unpacked. Copy just the table into a new file.")
    )


def _read_workbook(content: bytes, kind: str, limits: Limits) -> list[Sheet]:
    bounds = [limits.rows + ROWS_ABOVE_DATA, 200 * MB + 4 * limits.unpacked_bytes, limits.cells]
    command = [sys.executable, "-m", workbook.__name__, kind, *map(str, bounds)]
    root = Path(workbook.__file__).parents[2]
    reader = subprocess.run(command, input=content, capture_output=True, cwd=root)
    if reader.returncode == workbook.REFUSED:
        cause, *details = msgspec.json.decode(reader.stdout, type=list[str])
        raise _far_cell(limits, *details) if cause == "far cell" else _other_format(*details)
    if reader.returncode == workbook.TOO_MANY_ROWS:
        raise limits.too_many_rows()
    if reader.returncode in (workbook.TOO_LARGE, -signal.SIGABRT):  # how Rust runs out of memory
        raise _too_large_unpacked()
    if reader.returncode:
        raise _damaged()
    return workbook.decode(reader.stdout)


def text_rows(text: str) -> Iterator[Row]:
    return streamed_rows(io.StringIO(text, newline=""))


def streamed_rows(file: IO[str]) -> Iterator[Row]:
    """Lazily yield the non-blank rows of a CSV file, which must be opened with `newline=""`."""
    start = file.read(20_000)
    file.seek(0)
    if start[:4].lower() == "sep=" and start[4:5] in tuple(_SEPARATORS):  # Excel hides this line.
        separator = file.readline()[4]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(start, candidate))
    number = 0
    try:
        for number, cells in enumerate(_records(file, separator, strict=True), 1):
            if any(cell.strip() for cell in cells):
                yield number, cells
    except csv.Error as error:
        if "field limit" in str(error):
            message = _("Row %(row)d has a cell that is too long, or an unclosed quotation mark.")
        else:
            message = _("Row %(row)d has a quotation mark that is not closed, or text after one.")
        raise unreadable(message % {"row": number + 1}) from None


def _records(lines: IO[str], separator: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _fit(sample: str, separator: str) -> int:
    """Count how many of the first rows this separator splits.

    In a tie, the caller takes the one that is earlier in `_SEPARATORS`, as it is less ambiguous.

    `csv.Sniffer` fails on a list of one column, and CleverCSV takes the commas inside the names of
    `Иванов, Иван, агент;89990001002` for the separator.
    """
    records = _records(io.StringIO(sample, newline=""), separator, strict=False)
    return sum(len(cells) > 1 for cells in islice(records, 100))
