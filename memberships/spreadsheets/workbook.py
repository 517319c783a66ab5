"""Reads a workbook from stdin and writes its sheets to stdout, as a process of its own.

The reader lays out a sheet as a full rectangle, so one stray cell in a far corner of a 5 kB file
asks for gigabytes. Here that ends this process, and not a web worker.
"""

import pickle
import resource
import sys

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

TOO_MANY_ROWS, TOO_LARGE, DAMAGED = 3, 4, 5


def main(max_rows: int, max_memory: int) -> int:
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (max_memory, max_memory))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sheets = []
    try:
        workbook = CalamineWorkbook.from_filelike(sys.stdin.buffer)
        for about in workbook.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(about.name)
                rows = []
                for number, cells in enumerate(sheet.iter_rows() if sheet.height else (), 1):
                    if any(cell != "" for cell in cells):
                        rows.append((number, cells))
                    if len(rows) > max_rows:
                        return TOO_MANY_ROWS
                sheets.append((about.name, rows))
    except CalamineError as error:
        return TOO_LARGE if "limit exceeded" in str(error) else DAMAGED
    except MemoryError:
        return TOO_LARGE
    pickle.dump(sheets, sys.stdout.buffer)
    return 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
