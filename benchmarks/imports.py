"""The time and peak memory of a history import, as its file grows tenfold."""

import time
from contextlib import suppress

import xlsxwriter

from benchmarks import common
from memberships.models import Membership
from tests.factories import AgencyFactory
from tests.support.waiting import until


def measure(servers):
    for rows in (2000, 20_000, 200_000):
        common.start_afresh()
        _import(servers, rows)
    return {}


def _import(servers, rows):
    path, agency, peaks = servers.folder / "history.xlsx", AgencyFactory(), []
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["Phone", "Name", "Joined", "Left", "Reason"])
        for n in range(1, rows + 1):
            ending = ["01.06.2024", "SelfLeave"] if n % 2 else []
            sheet.write_row(n, 0, [f"+7996{n:07}", f"Agent {n}", "01.02.2020", *ending])
    with servers.processes() as processes:
        started = time.perf_counter()
        process = processes.start(
            "import_memberships", path, "--company", str(agency.id), "--no-input"
        )

        def finished():
            with suppress(IndexError):
                peaks.append(common.peak_megabytes(process))
            return process.poll() is not None

        until(finished, seconds=1200, pause=0.1)
        seconds = time.perf_counter() - started
    if Membership.objects.count() != rows:
        raise AssertionError(process.log.read_text()[-2000:])
    common.report(f"import of {rows:,} rows", f"{seconds:.1f} s, peak {peaks[-1]} MB")
