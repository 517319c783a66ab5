"""Reads a workbook from stdin and writes its sheets to stdout, as a process of its own.

A file that makes a parser run out of memory or time then ends this process, and not a web worker.
"""

import pickle
import resource
import sys
from functools import partial

from python_calamine import CalamineError

from memberships.spreadsheets.formats import binary, markup, zipped
from memberships.spreadsheets.formats.grid import Grid, Unreadable

TOO_MANY_ROWS, TOO_LARGE, DAMAGED, REFUSED = 3, 4, 5, 6
ZIP, OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_CPU_SECONDS = 120


def main(max_rows: int, max_memory: int, max_cells: int = 4_000_000) -> int:
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (max_memory, max_memory))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS))
    content = sys.stdin.buffer.read()
    read = {ZIP: zipped.read, OLE: binary.read}.get(content[:4], markup.read)
    try:
        grids = read(content, partial(Grid, max_rows=max_rows, max_cells=max_cells))
        pickle.dump([grid.sheet() for grid in grids], sys.stdout.buffer)
    except Unreadable as cause:
        pickle.dump(cause.args, sys.stdout.buffer)
        return TOO_MANY_ROWS if cause.args == ("too many rows",) else REFUSED
    except CalamineError as error:
        return TOO_LARGE if "limit exceeded" in str(error) else DAMAGED
    except MemoryError:
        return TOO_LARGE
    return 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
