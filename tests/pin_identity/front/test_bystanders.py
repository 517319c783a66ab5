"""One slow thing stops nobody else. These wait on answers, and time nothing."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import psycopg
import pytest
from django.db import OperationalError, connection, transaction
from django.db.models.functions import Now
from django.test import Client

from consumers import status
from consumers.notifications.delivery import deliver_next
from consumers.notifications.models import Delivery
from memberships import access
from memberships.backoffice.base.components import url
from memberships.models import User
from memberships.operations import accounts
from memberships.operations.shared.atomic import operation
from memberships.operations.terminate import cancel_termination
from outbox import db, waits
from outbox.models import Heartbeat, Message
from outbox.workers import HEARTBEAT_SECONDS, Worker, liveness_file
from tests.support.api import Api, ok, refused
from tests.support.factories import AgencyFactory, dismiss, hire, invited, schedule
from tests.support.gateway import Gateway
from tests.support.link import Link
from tests.support.sign_in import signed_in
from tests.support.stack import Http
from tests.support.waiting import until

THREADS = 4
ONE_PROCESS = ("--workers", "1", "--threads", str(THREADS))


def answered(calls):
    return [each.result() for each in calls if each.done()]


def test_a_locked_row_does_not_take_every_thread(processes, postgres, agent, head):
    web, token = processes.serve(*ONE_PROCESS, PIN_LOCK_WAIT_SECONDS="25"), Api(agent).token
    with ThreadPoolExecutor(24) as pool, psycopg.connect(postgres.url) as holder:
        holder.execute("SELECT FROM users WHERE id = %s FOR UPDATE", [agent.id])
        calls = [
            pool.submit(Http(web.url).send, "PATCH", "/api/v1/me", token, {"fullName": "x"})
            for _ in range(24)
        ]
        until(lambda: len(calls) - len(answered(calls)) < THREADS)
        renamed = Http(web.url).send("PATCH", "/api/v1/me", Api(head).token, {"fullName": "y"})
        assert renamed.status == 200
        assert {(each.status, "Retry-After" in each.headers) for each in answered(calls)} == {
            (503, True)
        }

    assert User.objects.get(id=agent.id).full_name == "x"  # Those who had a place waited it out.


@pytest.fixture
def no_place_left(settings):
    settings.PIN_WEB_THREADS = THREADS
    with waits.place(), waits.place():
        yield


def test_a_slow_write_that_waits_for_no_lock_needs_no_place(no_place_left, agent, monkeypatch):
    @operation()
    def rename_slowly(*, actor, full_name):
        db.query(
            "UPDATE users SET full_name = %s FROM pg_sleep(1.2) WHERE id = %s",
            [full_name, actor.id],
        )
        return access.lock_actor(actor)[actor.id]

    monkeypatch.setattr(accounts, "change_profile", rename_slowly)
    assert ok(Api(agent).patch("me", {"fullName": "New"}))["fullName"] == "New"


@pytest.mark.parametrize("table", ["users", "audit_log"])
def test_with_no_place_a_locked_table_is_refused(no_place_left, postgres, agent, table):
    """The caller is read from one outside any transaction, and the other is written in passing."""
    client = Client(
        raise_request_exception=False, headers={"Authorization": f"Bearer {Api(agent).token}"}
    )
    with psycopg.connect(postgres.url) as holder:
        holder.execute(f"LOCK TABLE {table}")
        answer = client.patch("/api/v1/me", {"fullName": "x"}, "application/json")
    assert refused(answer) == (503, "SERVICE_UNAVAILABLE")


def test_a_requests_statements_have_a_limit_that_stays_out_of_the_session(monkeypatch):
    monkeypatch.setattr(waits, "STATEMENT_SECONDS", 0.05)
    for block in (nullcontext, transaction.atomic):
        with (
            pytest.raises(OperationalError, match="statement timeout"),
            waits.in_request(),
            block(),
        ):
            db.query("SELECT pg_sleep(5)")
    assert db.query("SHOW statement_timeout") == db.query("SHOW lock_timeout") == [("0",)]


def test_a_worker_that_is_stuck_on_a_frozen_server_stops_looking_alive(processes, postgres, agent):
    with Link(postgres.port) as link:
        through = {"DATABASE_URL": postgres.url.replace(str(postgres.port), str(link.port))}
        worker = processes.start("publish_outbox", **through)
        until(lambda: not Message.objects.filter(position=None).exists())
        link.silence()
        touched = liveness_file("publisher")
        until(lambda: time.time() - touched.stat().st_mtime > HEARTBEAT_SECONDS + 2, pause=0.2)
        assert processes.run("check_worker", "publisher", "--max-age", "5").returncode == 1
        worker.kill()


def test_a_wait_for_a_lock_has_an_end(postgres, agent, settings):
    settings.PIN_LOCK_WAIT_SECONDS, api = 0.2, Api(agent)
    with psycopg.connect(postgres.url) as holder:
        holder.execute("SELECT FROM users WHERE id = %s FOR UPDATE", [agent.id])
        assert api.patch("me", {"fullName": "x"}).status_code == 503


def test_a_request_that_stops_in_a_transaction_loses_its_locks(agent, monkeypatch, settings):
    monkeypatch.setattr(waits, "IDLE_SECONDS", 0.2)
    settings.PIN_EXECUTOR_GUARD_SECONDS, api = 0, Api(agent)

    @operation()
    def freeze(**details):
        access.lock_users(agent.id)
        with ThreadPoolExecutor(1) as other:
            other.submit(rename_elsewhere).result()
        access.lock_users(agent.id)

    def rename_elsewhere():
        User.objects.filter(id=agent.id).update(full_name="Another")
        connection.close()

    monkeypatch.setattr(accounts, "change_profile", freeze)
    client = Client(raise_request_exception=False, headers={"Authorization": f"Bearer {api.token}"})

    assert client.patch("/api/v1/me", {"fullName": "x"}, "application/json").status_code == 503
    connection.close()
    assert User.objects.get(id=agent.id).full_name == "Another"


def test_while_an_outside_crm_hangs_a_head_can_still_pause(processes, agency, head):
    agents, released, token = [hire(agency) for _ in range(16)], threading.Event(), Api(head).token
    with Gateway() as crm, ThreadPoolExecutor(16) as pool:
        crm.answer = lambda path, body: (released.wait(), (500, {}))[1]
        guard = {"PIN_EXECUTOR_GUARD": f"http://{crm.address}", "PIN_EXECUTOR_GUARD_SECONDS": "25"}
        web = processes.serve(*ONE_PROCESS, **guard)

        def send(agent, action):
            return Http(web.url).send(
                "POST", f"/api/v1/companies/{agency.id}/agents/{agent.id}/{action}", token, {}
            )

        calls = [pool.submit(send, each, "terminate") for each in agents]
        try:
            until(lambda: len(calls) - len(answered(calls)) < THREADS)
            assert {send(each, "pause").status for each in agents} == {200}
        finally:
            released.set()
    assert {(each.status, "Retry-After" in each.headers) for each in answered(calls)} == {
        (503, True)
    }


def test_a_dismissal_goes_first_and_agencies_take_turns(agency, agent, pipeline, sms):
    pipeline.deliver()
    for prefix, company, count in (("+7996", agency, 3), ("+7995", AgencyFactory(), 2)):
        for number in range(count):
            invited(company, f"{prefix}000000{number}")
    dismiss(agency, agent)
    sms.requests.clear()

    pipeline.deliver()

    order = [path[1:] for path, _body, _headers in sms.requests]
    assert order[0] == agent.phone[1:]
    assert "".join(phone[3] for phone in order[1:]) in ("56566", "65656")  # Either may begin.


def test_after_an_outage_order_holds_and_what_is_no_longer_true_is_dropped(
    agency, head, agent, operator, pipeline, sms
):
    pipeline.deliver()
    sms.answer = lambda path, body: (500, {})
    schedule(agency, agent)
    pipeline.deliver()
    sms.answer = lambda path, body: (200, {})
    cancel_termination(actor=head, company_id=agency.id, agent_user_id=agent.id)

    pipeline.deliver()
    assert sms.to(agent.phone) == []
    assert status.read().waits["delivery"] > 0
    Delivery.objects.update(attempt_at=Now())
    pipeline.deliver()

    assert ["cancelled" in text for text in sms.to(agent.phone)] == [True]
    assert (
        "no longer true" in signed_in(operator).get(url("notifications_delivery_changelist")).text
    )


def test_invitations_past_the_days_limit_wait_and_the_page_says_so(
    agency, head, pipeline, sms, settings
):
    settings.PIN_AGENCY_SMS_PER_DAY = 2
    for number in range(4):
        invited(agency, f"+7996000000{number}")

    pipeline.deliver()

    assert len(sms.requests) == 2
    assert deliver_next() == 0
    assert status.read().waits["delivery"] == 0
    assert signed_in(head).get(url("invitations", agency.id)).text.count("Waits for tomorrow") == 2


def test_a_worker_that_fails_each_step_has_no_heartbeat():
    stop = threading.Event()

    def step():
        stop.set()
        raise OperationalError

    Worker("stuck", step).run(stop)
    assert not Heartbeat.objects.exists()
