"""One agency's large job, beside another agency's small one."""

import time

from django.test import override_settings

from benchmarks.rounds import report
from consumers.notifications import queue
from consumers.notifications.delivery import LEASE
from memberships import access
from memberships.models import Job, Membership, ScheduledTermination
from memberships.operations import closing, companies, invite
from memberships.operations.import_history import Period, import_history
from outbox import db
from tests.support import factories as make
from tests.support.pipeline import Pipeline, is_drained
from tests.support.stack import Http, with_token
from tests.support.waiting import until

DUE, CLOSED, QUEUED = 2000, 5000, 20_000


def measure(servers):
    with override_settings(KAFKA={}):
        _due_exits(servers)
        _closing(servers)
        _choosing_an_sms()
    return {}


def _staffed(size, prefix):
    agency, since = make.AgencyFactory(), db.now()
    periods = [
        Period(n + 1, f"{prefix}{n:07}", f"Agent {n}", since, None, None) for n in range(size)
    ]
    import_history(company_id=agency.id, periods=periods)
    db.query("ANALYZE")
    return agency


def _due_exits(servers):
    large, small = _staffed(DUE, "+7991"), make.AgencyFactory()
    for period in large.memberships.select_related("agent_user"):
        make.schedule(large, period.agent_user)
    last = make.schedule(small, make.hire(small))
    with servers.processes() as processes:
        processes.start("run_timers")
        make.reach(ScheduledTermination.objects.filter(membership__company=large), db.now())
        until(large.memberships.filter(status="Left").exists)
        make.reach(last.terminations.all(), db.now())
        started = time.perf_counter()
        until(Membership.objects.filter(id=last.id, status="Left").exists, pause=0.01)
        report(
            f"an exit behind {DUE:,} of another agency's", f"{time.perf_counter() - started:.2f} s"
        )
    Job.objects.all().delete()


def _closing(servers):
    agency, operator = _staffed(CLOSED, "+7992"), with_token(make.OperatorFactory())
    companies.suspend_company(actor=operator, company_id=agency.id)
    with servers.processes() as processes:
        processes.start("run_timers")
        http, started = Http(processes.serve().url), time.perf_counter()
        http.send("POST", f"/api/v1/companies/{agency.id}/close", operator.token, {})
        answered = time.perf_counter() - started
        if access.live_roles().filter(company=agency).exists():
            raise AssertionError("Someone still has access.")
        until(lambda: not closing.people_of(agency.id).exists(), seconds=600, pause=0.5)
        recorded = time.perf_counter() - started
    report(f"closing {CLOSED:,}", f"answered in {answered:.1f} s, recorded in {recorded:.0f} s")


def _choosing_an_sms():
    db.query("TRUNCATE outbox_messages")
    agency, pipeline, queued = make.AgencyFactory(), Pipeline(), 0
    for size in (QUEUED // 100, QUEUED):
        for start in range(queued, size, 200):
            people = {f"+7993{n:07}": "" for n in range(start, start + 200)}
            invite.invite_many(actor=agency.head, company_id=agency.id, people=people)
        until(lambda: pipeline.step(["notifications"]) or is_drained("notifications"), seconds=600)
        db.query("ANALYZE")
        queued, started = size, time.perf_counter()
        if not all(queue.claim(LEASE) for _ in range(100)):
            raise AssertionError("The queue ran out.")
        report(f"choosing one of {size:,} SMS", f"{10 * (time.perf_counter() - started):.1f} ms")
