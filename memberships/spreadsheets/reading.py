"""Turns a file into numbered rows of cells, within stated limits."""

import csv
import io
import pickle
import signal
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import charset_normalizer
from django.utils.translation import gettext as _

from memberships.errors import TooLarge, ValidationFailed
from memberships.spreadsheets import workbook

MB = 1024 * 1024
ROWS_ABOVE_DATA = 30
"""How far down a title and the header may reach."""

Row = tuple[int, list[Any]]
"""The number that the spreadsheet shows, and the cells. Blank rows are left out."""

_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1251"]
_SEPARATORS = ";\t,|"


@dataclass(frozen=True)
class Limits:
    rows: int
    file_bytes: int
    unpacked_bytes: int

    def too_many_rows(self) -> TooLarge:
        return TooLarge(
            _("The file has more than %(limit)d rows. Split it.") % {"limit": self.rows}
        )


def unreadable(message: str) -> ValidationFailed:
    return ValidationFailed.on("file", message)


def read(file: IO[bytes], limits: Limits) -> list[tuple[str, list[Row]]]:
    """Each visible sheet's name and rows. The file's content decides its format, not its name."""
    if file.seek(0, io.SEEK_END) > limits.file_bytes:
        message = _("The file is larger than %(limit)d MB.")
        raise TooLarge(message % {"limit": limits.file_bytes // MB})
    file.seek(0)
    content = file.read()
    if content.startswith((_ZIP, _OLE)):
        return _read_workbook(content, limits)
    text = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=0.5).best()
    if text is None or "\0" in str(text):
        raise unreadable(_("This is not a spreadsheet. Save it as XLSX, or as CSV in UTF-8."))
    rows = list(islice(_read_text(str(text)), limits.rows + ROWS_ABOVE_DATA + 1))
    if len(rows) > limits.rows + ROWS_ABOVE_DATA:
        raise limits.too_many_rows()
    return [("", rows)]


def _read_workbook(content: bytes, limits: Limits) -> list[tuple[str, list[Row]]]:
    damaged = unreadable(_("The workbook is damaged or has a password. Save it again as XLSX."))
    too_large = TooLarge(
        _("The workbook is too large once unpacked. Copy just the table into a new file.")
    )
    if content.startswith(_ZIP):
        try:
            parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise damaged from None
        if sum(part.file_size for part in parts) > limits.unpacked_bytes:
            raise too_large
    bounds = [str(limits.rows + ROWS_ABOVE_DATA), str(200 * MB + 4 * limits.unpacked_bytes)]
    command = [sys.executable, "-P", workbook.__file__, *bounds]
    reader = subprocess.run(command, input=content, capture_output=True)
    if reader.returncode == workbook.TOO_MANY_ROWS:
        raise limits.too_many_rows()
    if reader.returncode in (workbook.TOO_LARGE, -signal.SIGABRT):  # how Rust runs out of memory
        raise too_large
    if reader.returncode:
        raise damaged
    return pickle.loads(reader.stdout)


def _read_text(text: str) -> Iterator[Row]:
    if text[:4].lower() == "sep=" and text[4:5] in tuple(_SEPARATORS):  # Excel hides this line.
        separator, text = text[4], text[5:].removeprefix("\r").removeprefix("\n")
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(text[:20_000], candidate))
    number = 0
    try:
        for number, cells in enumerate(_records(text, separator, strict=True), 1):
            if any(cell.strip() for cell in cells):
                yield number, cells
    except csv.Error as error:
        if "field limit" in str(error):
            message = _("Row %(row)d has a cell that is too long, or an unclosed quotation mark.")
        else:
            message = _("Row %(row)d has a quotation mark that is not closed, or text after one.")
        raise unreadable(message % {"row": number + 1}) from None


def _records(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _fit(sample: str, separator: str) -> int:
    """How many of the first rows this separator splits. A tie goes to the less ambiguous one."""
    return sum(len(cells) > 1 for cells in islice(_records(sample, separator, strict=False), 100))
