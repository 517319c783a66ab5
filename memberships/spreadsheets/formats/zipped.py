"""The reader for XLSX and ODS.

Calamine reads the values, and is lenient with other programs' files. But it does not report hidden
rows or styles, reads an error cell as empty, and allocates a sheet's whole rectangle at once. So
the XML is scanned first, for those facts and to check the sheet's size.
"""

import io
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any
from zipfile import ZipFile

from lxml import etree
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from memberships.spreadsheets.formats.grid import Grid, Unreadable, as_shown, pads, place

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_YES = ("1", "true")
_OTHERS = {"word/document.xml": "Word", "xl/workbook.bin": "XLSB", "index/document.iwa": "Numbers"}

Part = Callable[[str], IO[bytes]]


@dataclass
class _Survey:
    grid: Grid
    merges: list[tuple[int, int, int]] = field(default_factory=list)
    padded: dict[tuple[int, int], str] = field(default_factory=dict)
    """The format of each number that is shown with leading zeros, by row and column."""


@dataclass
class _Styles:
    """The styles and shared strings that are struck through or pad numbers, by index as text."""

    struck: set[str] = field(default_factory=set)
    struck_strings: set[str] = field(default_factory=set)
    padded: dict[str, str] = field(default_factory=dict)


def read(content: bytes, new_grid: Callable[[str], Grid]) -> Iterator[Grid]:
    archive = ZipFile(io.BytesIO(content))
    names = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    for mark in _OTHERS.keys() & names.keys():
        raise Unreadable("other format", _OTHERS[mark])
    survey = _survey_ods if "content.xml" in names else _survey_xlsx
    surveyed = list(survey(lambda path: archive.open(names[path.lower()]), new_grid))
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    shown = {s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible}
    for found in surveyed:
        if (grid := found.grid).name not in shown:
            continue
        sheet = workbook.get_sheet_by_name(grid.name)
        left = sheet.start[1] if sheet.start else 0
        for number, cells in enumerate(sheet.iter_rows() if sheet.height else (), 1):
            if cells.count("") < len(cells):
                for column, value in enumerate(cells, left):
                    pattern = found.padded.get((number, column))
                    grid.put(number, column, as_shown(value, pattern) if pattern else value)
        for merge in found.merges:
            grid.merge_down(*merge)
        yield grid


def _each(file: IO[bytes], *tags: str) -> Iterator[Any]:
    """Yield each element with one of these tags, then free it, so that memory use stays low."""
    for _event, element in etree.iterparse(file, tag=tags, resolve_entities=False):
        yield element
        element.clear()
        while element.getprevious() is not None:
            del element.getparent()[0]


def _split(address: str) -> tuple[int, int]:
    letters = address.rstrip("0123456789")
    return int(address[len(letters) :]), place(letters.upper())


def _survey_xlsx(part: Part, new_grid: Callable[[str], Grid]) -> Iterator[_Survey]:
    links = _each(part("xl/_rels/workbook.xml.rels"), "{*}Relationship")
    paths = {link.get("Id"): posixpath.join("/xl", link.get("Target"))[1:] for link in links}
    options = _each(part("xl/workbook.xml"), "{*}workbookPr")
    from_1904, styles = any(each.get("date1904") in _YES for each in options), _xlsx_styles(part)
    for listed in _each(part("xl/workbook.xml"), "{*}sheet"):
        if listed.get("state", "visible") != "visible":
            continue
        link = next(value for name, value in listed.items() if name.endswith("}id"))
        found, row = _Survey(new_grid(listed.get("name"))), 0
        found.grid.counts_from_1904 = from_1904
        for element in _each(part(paths[link]), "{*}row", "{*}mergeCell"):
            if span := element.get("ref"):
                (first, column), last = _split(span.split(":")[0]), _split(span.split(":")[-1])[0]
                found.merges.append((first, last, column))
            else:
                _survey_xlsx_row(found, element, row := int(element.get("r", row + 1)), styles)
        yield found


def _xlsx_styles(part: Part) -> _Styles:
    def is_struck(element: Any) -> bool:
        return any(mark.get("val", "1") in _YES for mark in element.iter("{*}strike"))

    styles, formats, fonts = _Styles(), {}, set()
    with suppress(KeyError):  # Either part may be missing.
        for group in _each(part("xl/styles.xml"), "{*}numFmts", "{*}fonts", "{*}cellXfs"):
            for number, each in enumerate(group):
                if group.tag.endswith("}numFmts"):
                    formats[each.get("numFmtId")] = each.get("formatCode", "")
                elif group.tag.endswith("}fonts"):
                    fonts |= {str(number)} if is_struck(each) else set()
                else:
                    styles.struck |= {str(number)} if each.get("fontId") in fonts else set()
                    if pads(pattern := formats.get(each.get("numFmtId"), "")):
                        styles.padded[str(number)] = pattern
    with suppress(KeyError):
        texts = enumerate(_each(part("xl/sharedStrings.xml"), "{*}si"))
        styles.struck_strings = {str(number) for number, each in texts if is_struck(each)}
    return styles


def _survey_xlsx_row(found: _Survey, element: Any, row: int, styles: _Styles) -> None:
    grid = found.grid
    if element.get("hidden") in _YES:
        grid.hidden.add(row)
    for position, cell in enumerate(element):
        if len(cell):
            column = _split(address)[1] if (address := cell.get("r")) else position
            grid.reach(row, column)
            style, kind = cell.get("s"), cell.get("t")
            if style in styles.struck or (kind == "s" and cell[-1].text in styles.struck_strings):
                grid.strike(row, column)
            if style in styles.padded and kind in (None, "n"):
                found.padded[row, column] = styles.padded[style]
            if kind == "e":
                grid.put(row, column, cell.findtext("{*}v") or "#N/A")
            elif cell[0].tag.endswith("}f") and kind != "str" and not cell.findtext("{*}v"):
                grid.put(row, column, f"#={cell[0].text}")  # a formula that was never calculated


def _survey_ods(part: Part, new_grid: Callable[[str], Grid]) -> Iterator[_Survey]:
    found, row, struck, from_1904 = _Survey(new_grid("")), 1, set[str](), False
    tags = f"{_STYLE}style", f"{_TABLE}null-date", f"{_TABLE}table", f"{_TABLE}table-row"
    for element in _each(part("content.xml"), *tags):
        if element.tag == f"{_STYLE}style":
            lines = (each.get(f"{_STYLE}text-line-through-style", "none") for each in element)
            struck |= {element.get(f"{_STYLE}name")} if set(lines) - {"none"} else set()
        elif element.tag == f"{_TABLE}null-date":
            from_1904 = element.get(f"{_TABLE}date-value", "").startswith("1904")
        elif element.tag == f"{_TABLE}table":
            found.grid.counts_from_1904 = from_1904
            yield found
            found, row = _Survey(new_grid("")), 1
        else:
            found.grid.name = next(element.iterancestors(f"{_TABLE}table")).get(f"{_TABLE}name")
            row += _survey_ods_row(found, element, row, struck)


def _survey_ods_row(found: _Survey, element: Any, row: int, struck: set[str]) -> int:
    """Scan one row element, and return the number of rows that it stands for."""
    grid, column, height = found.grid, 0, int(element.get(f"{_TABLE}number-rows-repeated", 1))
    for cell in element:
        width = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        if len(cell):
            grid.reach(row + height - 1, column + width - 1)
            if element.get(f"{_TABLE}visibility", "visible") != "visible":
                grid.hidden.update(range(row, row + height))
            if spanned := cell.get(f"{_TABLE}number-rows-spanned"):
                found.merges.append((row, row + int(spanned) - 1, column))
            spans = (span.get(f"{_TEXT}style-name") for span in cell.iter(f"{_TEXT}span"))
            if struck and not struck.isdisjoint([cell.get(f"{_TABLE}style-name"), *spans]):
                grid.strike(row, column)
            if (shown := cell[-1].text or "").startswith("0"):
                found.padded[row, column] = re.sub(r"\d", "0", shown)
        if cell.get(f"{_CALC}value-type") == "error":
            for offset in range(width * height):
                grid.put(row + offset // width, column + offset % width, "#N/A")
        column += width
    return height
