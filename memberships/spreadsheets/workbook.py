"""Reads a workbook from stdin and writes its sheets to stdout, as a process of its own.

A file that makes a parser run out of memory or time then ends this process, and not a web worker.
"""

import resource
import sys
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Any

import msgspec
from python_calamine import CalamineError

from memberships.spreadsheets.formats import binary, markup, zipped
from memberships.spreadsheets.formats.grid import Grid, Sheet, Unreadable

TOO_MANY_ROWS, TOO_LARGE, DAMAGED, REFUSED = 3, 4, 5, 6
ZIPPED, BINARY, MARKUP = "zipped", "binary", "markup"

_READERS = {ZIPPED: zipped.read, BINARY: binary.read, MARKUP: markup.read}
_CPU_SECONDS = 120
_TIMES: dict[str, type] = {each.__name__: each for each in (date, datetime, time, timedelta)}

_Cell = str | bool | int | float | tuple[str, str]
"""An encoded cell. A date or a time is a pair: its type's name, and its value in ISO 8601."""
_Sheets = list[tuple[str, list[tuple[int, list[_Cell]]], set[int], dict[int, set[int]], bool]]


def encode(sheets: Iterable[Sheet]) -> bytes:
    """Encode the sheets as plain data, since a malicious file may have taken over this process."""

    def plain(cell: Any) -> _Cell:
        kind = type(cell).__name__
        return (kind, msgspec.to_builtins(cell)) if kind in _TIMES else cell

    return msgspec.msgpack.encode(
        [
            (
                s.name,
                [(n, list(map(plain, row))) for n, row in s.rows],
                s.hidden,
                s.struck,
                s.counts_from_1904,
            )
            for s in sheets
        ]
    )


def decode(output: bytes) -> list[Sheet]:
    def value(cell: _Cell) -> Any:
        return msgspec.convert(cell[1], _TIMES[cell[0]]) if isinstance(cell, tuple) else cell

    return [
        Sheet(
            name,
            [(number, list(map(value, row))) for number, row in rows],
            hidden,
            {},
            struck,
            from_1904,
        )
        for name, rows, hidden, struck, from_1904 in msgspec.msgpack.decode(output, type=_Sheets)
    ]


def main(kind: str, max_rows: int, max_memory: int, max_cells: int) -> int:
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (max_memory, max_memory))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS))
    content = sys.stdin.buffer.read()
    try:
        grids = _READERS[kind](content, partial(Grid, max_rows=max_rows, max_cells=max_cells))
        sys.stdout.buffer.write(encode(grid.sheet() for grid in grids))
    except Unreadable as cause:
        sys.stdout.buffer.write(msgspec.json.encode(cause.args))
        return TOO_MANY_ROWS if cause.args == ("too many rows",) else REFUSED
    except CalamineError as error:
        return TOO_LARGE if "limit exceeded" in str(error) else DAMAGED
    except MemoryError:
        return TOO_LARGE
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], *map(int, sys.argv[2:])))
