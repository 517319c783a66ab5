"""Making and reading lists of people to invite."""

import io
from pathlib import Path

import xlsxwriter

from memberships.importing import invitation_file as lists
from memberships.importing.draft import Draft, sheets_of
from memberships.spreadsheets.choices import Choices

SAMPLES = Path(__file__).parents[1] / "samples" / "invitations"
ONE = [("+79990001002", "Образцов Пётр")]


def read(content):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return lists.read(file, Choices()).invitees


def paste(text):
    """As the import page reads it, in the shape of a file's rows."""
    rows = Draft(sheets_of(text.encode(), is_pasted=True), Choices()).rows()
    return list(map(lists.Invitee, rows))


def people(rows):
    assert [row.error for row in rows] == [None] * len(rows)
    return [(row.phone, row.full_name) for row in rows]


def workbook(*sheets):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        for cells in sheets:
            sheet = book.add_worksheet()
            for place, value in cells.items():
                sheet.write(place, value)
    return file.getvalue()
