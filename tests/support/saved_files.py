"""Files as people save and retype them."""

import io
from pathlib import Path

import xlsxwriter

from memberships.importing.draft import Draft, sheets_of
from memberships.spreadsheets.choices import Choices

SAMPLES = Path(__file__).parents[1] / "samples"
ZOYA, FYODOR = "+79995550101", "+79995550102"


def as_workbook(text, name="Лист1"):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet(name)
        for number, line in enumerate(text.splitlines()):
            sheet.write_row(number, 0, line.split(";"))
    return file.getvalue()


SAVED_AS = {
    "as it is": str.encode,
    "Windows": lambda text: text.replace("\n", "\r\n").encode("cp1251"),
    "Unicode text": lambda text: text.replace(";", "\t").replace("\n", "\r\n").encode("utf-16"),
    "XLSX": as_workbook,
}


def rows_of(content, is_pasted=False, **choices):
    content = content.encode() if isinstance(content, str) else content
    return Draft(sheets_of(content, is_pasted=is_pasted), Choices(**choices)).rows()


def bad_rows(tab):
    return tab.client.get(f"{tab.address.partition('?')[0]}?bad=1").getvalue()


def retyped(workbook, old, new):
    """As a person mends it."""
    [sheet] = sheets_of(workbook, is_pasted=False)
    lines = (";".join(map(str, row)) for _number, row in sheet.rows)
    return as_workbook("\n".join(lines).replace(old, new))
