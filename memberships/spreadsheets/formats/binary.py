"""XLS, as Excel wrote it until 2007 and as accounting programs still do."""

import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import xlrd

from memberships.spreadsheets.formats.grid import Grid, Unreadable, as_shown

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
        grid.counts_from_1904 = book.datemode == 1
        for number, cells in enumerate(sheet.get_rows(), 1):
            for column, cell in enumerate(cells):
                if cell.value != "":
                    grid.put(number, column, _value(cell, book))
                    if _is_struck(cell, book):
                        grid.strike(number, column)
        for first, after_last, column, _after in sheet.merged_cells:
            grid.merge_down(first + 1, after_last, column)
        yield grid


def _value(cell: Any, book: Any) -> Any:
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code.get(cell.value, "#N/A")
    if cell.ctype == xlrd.XL_CELL_DATE and 0 < cell.value < 1_000_000:
        return xlrd.xldate_as_datetime(cell.value, book.datemode)
    if cell.ctype == xlrd.XL_CELL_NUMBER:
        with suppress(LookupError):
            shown_by = book.format_map[book.xf_list[cell.xf_index].format_key]
            return as_shown(cell.value, shown_by.format_str or "")
    return cell.value


def _is_struck(cell: Any, book: Any) -> bool:
    with suppress(LookupError):  # Some programs refer to styles that they have not written.
        return bool(book.font_list[book.xf_list[cell.xf_index].font_index].struck_out)
    return False
