"""XLS, as Excel wrote it until 2007 and as accounting programs still do."""

import io
from collections.abc import Callable, Iterator
from typing import Any

import xlrd

from memberships.spreadsheets.formats.grid import Grid, Unreadable

_EXCEL_97 = 80


def read(content: bytes, new_grid: Callable[[str], Grid]) -> Iterator[Grid]:
    book = xlrd.open_workbook(
        file_contents=content,
        logfile=io.StringIO(),
        formatting_info=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
    )
    if book.biff_version < _EXCEL_97 and book.codepage is None:
        raise Unreadable("other format", "Excel 95")
    for sheet in book.sheets():
        if sheet.visibility:
            continue
        grid = new_grid(sheet.name)
        grid.hidden = {row + 1 for row, about in sheet.rowinfo_map.items() if about.hidden}
        for number, cells in enumerate(sheet.get_rows(), 1):
            for column, cell in enumerate(cells):
                grid.put(number, column, _value(cell, book.datemode))
        for first, after_last, column, _after in sheet.merged_cells:
            grid.merge_down(first + 1, after_last, column)
        yield grid


def _value(cell: Any, datemode: int) -> Any:
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code.get(cell.value, "#N/A")
    if cell.ctype == xlrd.XL_CELL_DATE and 0 < cell.value < 1_000_000:
        return xlrd.xldate_as_datetime(cell.value, datemode)
    return cell.value
