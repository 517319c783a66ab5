"""The CPU time of each page that takes the largest input that it allows."""

import io
import resource
import time
from contextlib import contextmanager
from uuid import uuid4

import xlsxwriter
from django.core.files.uploadedfile import SimpleUploadedFile

from benchmarks.rounds import report
from consumers.crm.models import Participant, Process, Task
from memberships.backoffice.base.components import url
from memberships.importing import draft
from memberships.models import Card, Invitation, StaffImport
from outbox import db
from tests.support.api import Api, ok
from tests.support.factories import AgencyFactory, hire, membership_of
from tests.support.forms import Tab
from tests.support.jobs import run_next
from tests.support.sign_in import signed_in

ROWS, WIDE_ROWS, WIDE_COLUMNS, LIVE_ITEMS = 20_000, 19_900, 100, 5000


def measure(servers):
    _handover(AgencyFactory())
    _largest_short_import(AgencyFactory())
    _longest_import(AgencyFactory())
    _widest_import(AgencyFactory())
    return {}


@contextmanager
def _cpu(name):
    """This process's and a workbook reader's. PostgreSQL's shows only in the elapsed time."""

    def spent():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, started = spent(), time.perf_counter()
    yield
    report(name, f"{spent() - before:.1f} s of CPU, {time.perf_counter() - started:.1f} s in all")


def _handover(agency):
    agent, at = hire(agency), db.now()
    ids, seat = [uuid4() for _ in range(LIVE_ITEMS)], membership_of(agent, agency).id
    origin = {"origin_agency_company_id": agency.id, "origin_agent_user_id": agent.id}
    deal = {"kind": "Deal", "title": "Flat", "status": "Active", "created_at": at, **origin}
    executor = {"agent_user_id": agent.id, "role": "Executor", "added_at": at}
    task = {"type": "Meeting", "due_at": at, "assignee_user_id": agent.id, "assigned_at": at}
    with db.worker_transaction():
        Process.objects.bulk_create(Process(id=i, participants_changed_at=at, **deal) for i in ids)
        for model, values in [(Participant, executor), (Task, task)]:
            model.objects.bulk_create(
                model(process_id=i, membership_id=seat, **values) for i in ids
            )
    with _cpu("the page that terminates, 5,000 live items"):
        tab = Tab(signed_in(agency.head), url("terminate", agency.id, seat))
    with _cpu("the termination, with their handover"):
        said = tab.press(successor=agency.head.id)
    if "has been terminated" not in said:
        raise AssertionError(said)


def _largest_short_import(agency):
    """With no header, and a phone in every cell, so that each must be looked at."""
    width, numbers = draft.SHORT_COLUMNS, range(draft.SHORT_CELLS)
    cells = [f"+7996{n:07}" + (";" if (n + 1) % width else "\n") for n in numbers]
    tab = Tab(signed_in(agency.head), url("invite_list", agency.id))
    tab.press(file=SimpleUploadedFile("a", "".join(cells).encode()))
    with _cpu("400 by 50, read by the page: asking for the preview"):
        tab.send()


def _longest_import(agency):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["Phone", "Name", "Joined", "Office"])
        for n in range(1, ROWS + 1):
            sheet.write_row(n, 0, [f"+7996{n:07}", f"Агент {n}", "01.02.2020", "Центр"])
    tab = _import(agency, "20,000 rows", file.getvalue())
    with _cpu("20,000 rows: the worker invites them"):
        while run_next("ApplyImport"):
            pass
    job = StaffImport.objects.get(company=agency)
    with _cpu("20,000 rows: the result"):
        Tab(tab.client, tab.address)
    with _cpu("20,000 rows: cancelling the invitations"):
        Tab(tab.client, url("import_cancel", agency.id, job.id)).press()
    with _cpu("20,000 rows: the worker revokes them"):
        while run_next("ApplyImport"):
            pass
    if Invitation.objects.filter(company=agency, status="Revoked").count() != ROWS:
        raise AssertionError("Not every row was invited, and then revoked.")


def _widest_import(agency):
    header = ["Phone", "Name", "Joined", "Left", *(f"c{n}" for n in range(4, WIDE_COLUMNS))]
    rest = ";x" * (WIDE_COLUMNS - 4)
    lines = [f"+7995{n:07};Agent {n};01.02.2020;01.02.2021{rest}" for n in range(WIDE_ROWS)]
    content = "\n".join([";".join(header), *lines]).encode()
    tab = _import(agency, "19,900 by 100", content)
    while run_next("ApplyImport"):
        pass
    if Card.objects.filter(company=agency).count() != WIDE_ROWS:
        raise AssertionError("Not every row became a card.")
    with _cpu("exporting 19,900 cards"):
        tab = Tab(tab.client, url("team", agency.id, status="All", export="xlsx"))
    with _cpu("the worker writes them"):
        run_next("Export")
    tab.client.get(f"{tab.address}?download=1").getvalue()
    path, lines = f"companies/{agency.id}/agent-invitations/import", ["Phone;Name"]
    lines += [f"+7994{n:07};Agent {n}" for n in range(5000)]
    with _cpu("5,000 rows through the API"):
        ok(Api(agency.head).upload(path, SimpleUploadedFile("a", "\n".join(lines).encode())))


def _import(agency, size, content):
    tab = Tab(signed_in(agency.head), url("invite_list", agency.id))
    presses = [("the columns", {"file": SimpleUploadedFile("a", content)}), ("the preview", {})]
    for step, typed in presses:
        with _cpu(f"{size}: asking for {step}"):
            tab.press(**typed)
        with _cpu(f"{size}: the worker reads the file"):
            run_next("ReadImport")
        with _cpu(f"{size}: {step}"):
            tab = Tab(tab.client, tab.address)
    with _cpu(f"{size}: confirming"):
        tab.press(texts_agents="on")
    return tab
