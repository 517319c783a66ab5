"""XLSX and ODS.

Calamine reads the values, and is lenient with other programs' files. But it shows no hidden row,
gives an error cell as empty, and lays out a whole rectangle first. So the XML is surveyed before.
"""

import io
import posixpath
from collections.abc import Callable, Iterator
from typing import IO, Any
from zipfile import ZipFile

from lxml import etree
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from memberships.spreadsheets.formats.grid import Grid, Unreadable, place

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"
_OTHERS = {"word/document.xml": "Word", "xl/workbook.bin": "XLSB", "index/document.iwa": "Numbers"}

Merge = tuple[int, int, int]
Surveyed = Iterator[tuple[Grid, list[Merge]]]


def read(content: bytes, new_grid: Callable[[str], Grid]) -> Iterator[Grid]:
    archive = ZipFile(io.BytesIO(content))
    names = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    for mark in _OTHERS.keys() & names.keys():
        raise Unreadable("other format", _OTHERS[mark])
    survey = _survey_ods if "content.xml" in names else _survey_xlsx
    surveyed = list(survey(lambda path: archive.open(names[path.lower()]), new_grid))
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    shown = {s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible}
    for grid, merges in surveyed:
        if grid.name not in shown:
            continue
        sheet = workbook.get_sheet_by_name(grid.name)
        left = sheet.start[1] if sheet.start else 0
        for number, cells in enumerate(sheet.iter_rows() if sheet.height else (), 1):
            if cells.count("") < len(cells):
                for column, value in enumerate(cells, left):
                    grid.put(number, column, value)
        for merge in merges:
            grid.merge_down(*merge)
        yield grid


def _each(file: IO[bytes], *tags: str) -> Iterator[Any]:
    """Each element as it closes. It is then dropped, so a large part never sits in memory."""
    for _event, element in etree.iterparse(file, tag=tags, resolve_entities=False):
        yield element
        element.clear()
        while element.getprevious() is not None:
            del element.getparent()[0]


def _split(address: str) -> tuple[int, int]:
    letters = address.rstrip("0123456789")
    return int(address[len(letters) :]), place(letters.upper())


def _survey_xlsx(part: Callable[[str], IO[bytes]], new_grid: Callable[[str], Grid]) -> Surveyed:
    links = _each(part("xl/_rels/workbook.xml.rels"), "{*}Relationship")
    paths = {link.get("Id"): posixpath.join("/xl", link.get("Target"))[1:] for link in links}
    for listed in _each(part("xl/workbook.xml"), "{*}sheet"):
        if listed.get("state", "visible") != "visible":
            continue
        link = next(value for name, value in listed.items() if name.endswith("}id"))
        grid, merges, row = new_grid(listed.get("name")), [], 0
        for element in _each(part(paths[link]), "{*}row", "{*}mergeCell"):
            if span := element.get("ref"):
                (first, column), last = _split(span.split(":")[0]), _split(span.split(":")[-1])[0]
                merges.append((first, last, column))
            else:
                _survey_xlsx_row(grid, element, row := int(element.get("r", row + 1)))
        yield grid, merges


def _survey_xlsx_row(grid: Grid, element: Any, row: int) -> None:
    if element.get("hidden") in ("1", "true"):
        grid.hidden.add(row)
    for position, cell in enumerate(element):
        if len(cell):
            column = _split(address)[1] if (address := cell.get("r")) else position
            grid.reach(row, column)
            if cell.get("t") == "e":
                grid.put(row, column, cell.findtext("{*}v") or "#N/A")
            elif (
                cell[0].tag.endswith("}f") and cell.get("t") != "str" and not cell.findtext("{*}v")
            ):
                grid.put(row, column, f"#={cell[0].text}")  # a formula that was never calculated


def _survey_ods(part: Callable[[str], IO[bytes]], new_grid: Callable[[str], Grid]) -> Surveyed:
    grid, merges, row = new_grid(""), list[Merge](), 1
    for element in _each(part("content.xml"), f"{_TABLE}table", f"{_TABLE}table-row"):
        if element.tag == f"{_TABLE}table":
            yield grid, merges
            grid, merges, row = new_grid(""), [], 1
            continue
        grid.name = next(element.iterancestors(f"{_TABLE}table")).get(f"{_TABLE}name")
        column, height = 0, int(element.get(f"{_TABLE}number-rows-repeated", 1))
        for cell in element:
            width = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            if len(cell):
                grid.reach(row + height - 1, column + width - 1)
                if element.get(f"{_TABLE}visibility", "visible") != "visible":
                    grid.hidden.update(range(row, row + height))
                if spanned := cell.get(f"{_TABLE}number-rows-spanned"):
                    merges.append((row, row + int(spanned) - 1, column))
            if cell.get(f"{_CALC}value-type") == "error":
                for offset in range(width * height):
                    grid.put(row + offset // width, column + offset % width, "#N/A")
            column += width
        row += height
