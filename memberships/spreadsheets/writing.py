"""Tables as XLSX, or as the CSV that a Russian Excel opens with a double click."""

import csv
import io
import re
import tempfile
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import IO

import xlsxwriter

Cell = str | datetime | date | Decimal | int | None
"""A value to write. A datetime is written as the local time in its own zone."""

FORMATS = ("xlsx", "csv")


def write(file_format: str, headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> IO[bytes]:
    """Write the table to a temporary file and return it, so a large export is never in memory."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 - the response closes it
    (_write_csv if file_format == "csv" else _write_xlsx)(file, headings, rows)
    file.seek(0)
    return file


def _write_xlsx(file: IO[bytes], headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    with xlsxwriter.Workbook(file, {"constant_memory": True, "remove_timezone": True}) as book:
        sheet = book.add_worksheet()
        as_text = book.add_format({"num_format": "@"})
        as_date = book.add_format({"num_format": "dd.mm.yyyy hh:mm", "align": "left"})
        as_day = book.add_format({"num_format": "dd.mm.yyyy", "align": "left"})
        as_money = book.add_format({"num_format": "#,##0.00"})
        as_count = book.add_format({"num_format": "0"})
        sheet.set_column(0, len(headings) - 1, 32, as_text)
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, headings, book.add_format({"bold": True}))
        for number, row in enumerate(rows, 1):
            for column, cell in enumerate(row):
                if isinstance(cell, datetime):
                    sheet.write_datetime(number, column, cell.replace(microsecond=0), as_date)
                elif isinstance(cell, date):
                    sheet.write_datetime(number, column, cell, as_day)
                elif isinstance(cell, Decimal):
                    sheet.write_number(number, column, cell, as_money)
                elif isinstance(cell, int):
                    sheet.write_number(number, column, cell, as_count)
                elif cell and cell.startswith("<r>") and cell.endswith("</r>"):
                    # The library would take this for its own markup, and write it unescaped.
                    sheet.write_rich_string(number, column, cell[:1], cell[1:2], cell[2:], as_text)
                elif cell:
                    sheet.write_string(number, column, cell, as_text)


def _write_csv(file: IO[bytes], headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    writer = csv.writer(text, delimiter=";")
    writer.writerow(headings)
    writer.writerows(map(_csv_cell, row) for row in rows)
    text.detach()


def _csv_cell(cell: Cell) -> str:
    if isinstance(cell, datetime):
        return f"{cell:%d.%m.%Y %H:%M:%S}"
    if isinstance(cell, date):
        return f"{cell:%d.%m.%Y}"
    if isinstance(cell, Decimal):
        return f"{cell:.2f}".replace(".", ",")
    if isinstance(cell, int):
        return str(cell)
    # Excel takes a leading plus for a formula; a bracket leaves a phone as readable text.
    text = re.sub(r"^(\+\d+) (?=[\d -]+$)", r"(\1) ", cell or "")
    return f"'{text}" if re.match(r"\s*[=+@'-]", text) else text
