"""An HTML table, and Excel 2003's XML. Programs export both under the name `.xls`."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from lxml import etree, html

from memberships.spreadsheets.formats.grid import MAX_COLUMNS, Grid, Unreadable, as_shown

_EXCEL = "{urn:schemas-microsoft-com:office:spreadsheet}"


def read(content: bytes, new_grid: Callable[[str], Grid]) -> Iterator[Grid]:
    """Yield a grid for each sheet or table. `content` is UTF-8, whatever encoding it declares."""
    if b"<Workbook" in content[:2000] or b":Workbook" in content[:2000]:
        parser = etree.XMLParser(encoding="utf-8", resolve_entities=False)
        book = etree.fromstring(content, parser)
        styles = {style.get(f"{_EXCEL}ID"): style for style in book.iter(f"{_EXCEL}Style")}
        for sheet in book.iter(f"{_EXCEL}Worksheet"):
            grid = new_grid(sheet.get(f"{_EXCEL}Name", ""))
            grid.counts_from_1904 = book.find("{*}ExcelWorkbook/{*}Date1904") is not None
            yield _excel_sheet(sheet, grid, styles)
        return
    page = html.document_fromstring(content, html.HTMLParser(encoding="utf-8"))
    if not (tables := page.xpath("//table[not(.//table)]")):
        raise Unreadable("other format", "HTML/XML")
    for element in page.iter("br", "p", "div"):
        element.tail = f" {element.tail or ''}"
    struck = _struck_in(page)
    for number, table in enumerate(tables, 1):
        yield _html_table(table, new_grid(str(number)), struck)


def _struck_in(page: Any) -> set[Any]:
    """The cells and rows that are struck through, or hold something that is."""
    rules = " ".join(page.xpath("//style//text()"))
    blocks = (block.partition("{") for block in rules.split("}") if "line-through" in block)
    classes = {name for selector, *_ in blocks for name in re.findall(r"\.([\w-]+)", selector)}
    marked = page.xpath("//s | //strike | //del | //*[contains(@style, 'line-through')]")
    marked += [each for name in classes for each in page.find_class(name)]
    return {cell for each in marked for cell in (each, *each.iterancestors("td"))}


def _html_table(table: Any, grid: Grid, struck: set[Any]) -> Grid:
    merges, taken_until = [], dict[int, int]()
    for row, element in enumerate(table.iter("tr"), 1):
        if "display:none" in element.get("style", "").replace(" ", ""):
            grid.hidden.add(row)
        column = 0
        for cell in element.iterchildren("td", "th"):
            while taken_until.get(column, 0) >= row:
                column += 1
            grid.put(row, column, str(cell.text_content()))
            if cell in struck or element in struck:
                grid.strike(row, column)
            width, last = _span(cell, "colspan"), row + _span(cell, "rowspan") - 1
            if last > row:
                merges.append((row, last, column))
                taken_until |= dict.fromkeys(range(column, column + width), last)
            column += width
    for merge in merges:
        grid.merge_down(*merge)
    return grid


def _span(cell: Any, name: str) -> int:
    given = cell.get(name, "")
    return min(int(given) or 1, MAX_COLUMNS) if given.isdecimal() else 1


def _excel_sheet(sheet: Any, grid: Grid, styles: dict[str, Any]) -> Grid:
    def styled(style_id: str, tag: str, name: str) -> str:
        found = styles[style_id].find(f"{_EXCEL}{tag}") if style_id in styles else None
        return "" if found is None else found.get(f"{_EXCEL}{name}", "")

    merges, row = [], 0
    for element in sheet.iter(f"{_EXCEL}Row"):
        row, column = int(element.get(f"{_EXCEL}Index", row + 1)), 0
        if element.get(f"{_EXCEL}Hidden") == "1":
            grid.hidden.add(row)
        for cell in element.iter(f"{_EXCEL}Cell"):
            column = int(cell.get(f"{_EXCEL}Index", column + 1))
            for data in cell.iterchildren(f"{_EXCEL}Data"):
                style = cell.get(f"{_EXCEL}StyleID") or element.get(f"{_EXCEL}StyleID")
                number_format = styled(style, "NumberFormat", "Format")
                grid.put(row, column - 1, as_shown("".join(data.itertext()), number_format))
                if styled(style, "Font", "StrikeThrough") == "1":
                    grid.strike(row, column - 1)
            if down := cell.get(f"{_EXCEL}MergeDown"):
                merges.append((row, row + int(down), column - 1))
            column += int(cell.get(f"{_EXCEL}MergeAcross", 0))
        row += int(element.get(f"{_EXCEL}Span", 0))
    for merge in merges:
        grid.merge_down(*merge)
    return grid
