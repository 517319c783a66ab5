"""The time and peak memory of each import, as its files grow tenfold."""

import csv
import time
from contextlib import suppress
from itertools import chain
from uuid import uuid4

import xlsxwriter
from django.db import connection

from benchmarks import common
from benchmarks.rounds import Figure, report
from memberships.models import AuditEntry, Card, Company, Decision, Membership, RoleAssignment, User
from outbox.models import Message
from tests.support.factories import AgencyFactory
from tests.support.servers import triggers_off
from tests.support.waiting import until


def measure(servers):
    for rows in (2000, 20_000):
        common.start_afresh()
        _import(servers, rows)
    for agencies in (30, 300):
        common.start_afresh()
        seconds = import_platform(servers, agencies)
    return {"import_vs_copy": Figure([seconds / _copy_again()])}


def _copy_again():
    """The seconds that COPY takes to load the same rows, with every index and no trigger."""
    tables = {
        model._meta.db_table: ", ".join(
            f'"{field.column}"' for field in model._meta.concrete_fields if not field.generated
        )
        for model in (
            Company,
            User,
            RoleAssignment,
            Membership,
            Card,
            Decision,
            AuditEntry,
            Message,
        )
    }
    rows = {}
    with connection.cursor() as cursor:
        for table, columns in tables.items():
            with cursor.copy(f"COPY {table} ({columns}) TO STDOUT") as copy:
                rows[table] = b"".join(copy)
    common.start_afresh()
    started = time.perf_counter()
    with triggers_off(), connection.cursor() as cursor:
        for table, columns in tables.items():
            with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                copy.write(rows[table])
    report("COPY of the same rows", f"{(seconds := time.perf_counter() - started):.1f} s")
    return seconds


def _import(servers, rows):
    path, agency = servers.folder / "history.xlsx", AgencyFactory()
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["Phone", "Name", "Joined", "Left", "Reason"])
        for n in range(1, rows + 1):
            ending = ["01.06.2024", "SelfLeave"] if n % 2 else []
            sheet.write_row(n, 0, [f"+7996{n:07}", f"Agent {n}", "01.02.2020", *ending])
    _time(servers, rows, "import_memberships", path, "--company", str(agency.id))


def import_platform(servers, agencies):
    """For each 3 agencies, 200 agents. Each has four past periods and an Active one."""
    agents = agencies * 200 // 3
    companies, users = [uuid4() for _ in range(agencies)], [uuid4() for _ in range(agents)]

    def periods():
        for n, user in enumerate(users):
            for k in range(5):
                ending = [f"{2020 + k}-12-01T09:00Z", "SelfLeave"] if k < 4 else ["", ""]
                company = companies[(n + k * 7) % agencies]
                yield [uuid4(), user, company, f"{2020 + k}-02-01T09:00Z", *ending]

    for name, header, rows in [
        (
            "companies",
            "id,name,type,status,time_zone",
            ([c, "A", "Agency", "Active", ""] for c in companies),
        ),
        (
            "users",
            "id,phone,full_name,type,email",
            ([u, f"+7996{n:07}", f"Agent {n}", "Agent", ""] for n, u in enumerate(users)),
        ),
        (
            "managers",
            "company_id,user_id,role",
            ([c, u, "agency_head"] for c, u in zip(companies, users, strict=False)),
        ),
        ("memberships", "id,agent_user_id,company_id,joined_at,left_at,leave_reason", periods()),
    ]:
        with (servers.folder / f"{name}.csv").open("w") as file:
            csv.writer(file).writerows(chain([header.split(",")], rows))
    return _time(servers, agents * 5, "import_platform", servers.folder)


def _time(servers, rows, command, *arguments):
    peaks = []
    with servers.processes() as processes:
        started = time.perf_counter()
        process = processes.start(command, *arguments, "--no-input")

        def finished():
            with suppress(IndexError):
                peaks.append(common.peak_megabytes(process))
            return process.poll() is not None

        until(finished, seconds=2400, pause=0.1)
        seconds = time.perf_counter() - started
    if Membership.objects.count() != rows:
        raise AssertionError(process.log.read_text()[-2000:])
    report(f"{command} of {rows:,} rows", f"{seconds:.1f} s, peak {peaks[-1]} MB")
    return seconds
