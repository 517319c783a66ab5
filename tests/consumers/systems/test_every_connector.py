"""One suite for every connector. SCIM runs against two servers that others wrote."""

import threading
from datetime import timedelta

import pytest

from consumers.systems.connectors import scim as scim_connector
from consumers.systems.connectors import yandex360
from consumers.systems.models import Account, System
from consumers.systems.operations import systems
from memberships.models import AuditEntry
from memberships.operations import pause
from memberships.ports import calling
from outbox import db
from tests.support import factories as make
from tests.support.api import Api, ok
from tests.support.exits import period_path
from tests.support.outside.scim import KeycloakScim
from tests.support.systems import by_head, connect, findings, later, settle
from tests.support.waiting import until

ZOYA = "zoya@example.com"


@pytest.fixture(params=["scim", "keycloak", "bitrix", "yandex"])
def outside(request, _loopback):
    if request.param != "keycloak":
        yield request.getfixturevalue(request.param)
        return
    with KeycloakScim(request.getfixturevalue("keycloak")) as server:
        yield server


@pytest.fixture
def hers(outside, agency, zoya, pipeline):
    """The id of Zoya's account in a system that PIN closes."""
    id_ = outside.add(ZOYA, "Ветлугина Зоя")
    connect(agency, outside), settle(pipeline)
    assert findings(agency)[ZOYA] == "InUse"
    return id_


def line(agency, zoya):
    [found] = ok(Api(agency.head).get(f"{period_path(agency, zoya)}/exit"))["accounts"]
    return bool(found["closedAt"]), found["checked"]


def asked(sms, agency):
    return sum("close the accounts" in text for text in sms.to(agency.head.phone))


def test_a_list_is_read_over_its_pages(outside, agency, monkeypatch):
    monkeypatch.setattr(scim_connector, "_PAGE", 50), monkeypatch.setattr(yandex360, "_PAGE", 50)
    ids = outside.add_all(logins := [f"u{n}@example.com" for n in range(103)])
    outside.switch(ids[-1], False)
    system = connect(agency, outside)
    found = findings(agency)
    assert [found.get(login) for login in logins] == ["Unknown"] * 102 + ["Closed"]
    assert (system.problem, system.missing_rights) == (None, [])


def test_an_exit_closes_it_and_a_reinstatement_reopens_it(
    outside, hers, agency, zoya, pipeline, sms
):
    make.dismiss(agency, zoya), settle(pipeline)
    assert (outside.is_active(hers), line(agency, zoya)) == (False, (True, True))

    make.bring_back(agency, zoya), settle(pipeline)
    assert (outside.is_active(hers), findings(agency)[ZOYA]) == (True, "InUse")
    assert not any("accounts" in text for text in sms.to(agency.head.phone))
    assert not any(request.method == "DELETE" for request in outside.requests)


def test_a_refusal_becomes_a_task_at_once(outside, hers, agency, zoya, pipeline, sms):
    outside.on_changes(lambda request: outside.refusal)
    make.dismiss(agency, zoya), settle(pipeline)
    assert (line(agency, zoya), asked(sms, agency)) == ((False, False), 1)
    assert System.objects.get().problem is None


def test_a_rate_limit_is_waited_out(outside, hers, agency, zoya, pipeline):
    outside.on_changes(lambda request: outside.rate_limit)
    make.dismiss(agency, zoya), settle(pipeline)
    calls, system = len(outside.requests), System.objects.get()
    named = int(outside.rate_limit[2][1]) if outside.rate_limit[2:] else 5
    assert "slow down" in system.problem
    assert system.retry_at > db.now() + timedelta(seconds=named - 3)

    outside.behave(), later(seconds=1)
    assert len(outside.requests) == calls
    later(seconds=named)
    assert (outside.is_active(hers), System.objects.get().problem) == (False, None)


def test_a_hang_is_retried_and_after_ten_minutes_is_a_task_too(
    outside, hers, agency, zoya, pipeline, sms, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(calling, "SECONDS", 0.2)
        outside.interfere = outside.hang
        make.dismiss(agency, zoya), settle(pipeline), later(minutes=9), settle(pipeline)
        assert (System.objects.get().fault, asked(sms, agency)) == ("Down", 0)
        later(minutes=1), settle(pipeline)
        assert (line(agency, zoya), asked(sms, agency)) == ((False, False), 1)

    outside.behave(), later(minutes=5)
    assert (outside.is_active(hers), line(agency, zoya)) == (False, (True, True))


def test_a_success_that_did_nothing_closes_nothing(outside, hers, agency, zoya, pipeline, sms):
    outside.on_changes(lambda request: outside.success)
    make.dismiss(agency, zoya), settle(pipeline), later(seconds=5), later(seconds=5)
    settle(pipeline)
    assert (line(agency, zoya), asked(sms, agency)) == ((False, False), 1)
    assert Account.objects.get(login=ZOYA).refusal == "NoEffect"


def test_an_account_that_returns_opens_its_exit_and_is_closed_again(
    outside, hers, agency, zoya, pipeline
):
    make.dismiss(agency, zoya), settle(pipeline), outside.switch(hers, True)
    outside.on_changes(lambda request: (500, {}))
    later(days=1)
    assert line(agency, zoya) == (False, False)
    outside.behave(), later(minutes=5)
    assert (outside.is_active(hers), line(agency, zoya)) == (False, (True, True))


def test_a_rejected_secret_stops_the_calls_and_tells_the_heads(
    outside, hers, agency, zoya, pipeline, sms
):
    outside.interfere = lambda request: (401, {"error": "NO_AUTH_FOUND"})
    make.dismiss(agency, zoya), settle(pipeline)
    calls = len(outside.requests)
    later(days=2), settle(pipeline)
    assert (len(outside.requests), asked(sms, agency)) == (calls, 1)
    assert sum("no longer lets PIN in" in text for text in sms.to(agency.head.phone)) == 1

    outside.behave()
    again = {"system_id": System.objects.get().id, "secret": outside.connection["secret"]}
    systems.change_system(**by_head(agency), **again), settle(pipeline)
    assert not outside.is_active(hers)


def test_a_worker_that_is_killed_between_the_call_and_the_record(
    outside, hers, agency, zoya, pipeline, processes
):
    """The next one finds it closed, knows that PIN closed it, and so reopens it later."""
    called = threading.Event()

    def do_it_and_hang(request):
        outside.answer(request), called.set()
        return outside.hang(request)

    outside.on_changes(do_it_and_hang)
    pause.pause_access(**by_head(agency), user_id=zoya.id, cut_off=True), pipeline.drain()
    worker = processes.start("run_timers", PIN_WEBHOOK_PRIVATE_HOSTS="127.0.0.1")
    until(called.is_set), worker.kill(), worker.wait()
    assert (outside.is_active(hers), findings(agency)[ZOYA]) == (False, "Former")

    outside.behave(), later(minutes=1)
    assert findings(agency)[ZOYA] == "Closed"
    assert AuditEntry.objects.filter(action="account.switched_off").count() == 1
    assert getattr(outside, "signed_out", [hers]) == [hers]
    pause.resume_access(**by_head(agency), user_id=zoya.id), settle(pipeline)
    assert (outside.is_active(hers), findings(agency)[ZOYA]) == (True, "InUse")


@pytest.mark.parametrize(
    "answer",
    [
        (302, {}, ("Location", "/elsewhere")),
        (200, b"<html>Sign in</html>"),
        (200, b"[" * 100_000),
        (200, b" " * (9 * 1024 * 1024)),
        (404, {}),
        (200, {"totalResults": 1, "total": 1, "Resources": [], "users": [], "result": 1}),
    ],
    ids=["redirect", "page", "deep", "huge", "moved", "short"],
)
@pytest.mark.parametrize("outside", ["scim", "bitrix", "yandex"], indirect=True)
def test_an_answer_that_makes_no_sense_changes_nothing(
    outside, hers, agency, zoya, pipeline, answer
):
    outside.interfere = lambda request: answer
    make.dismiss(agency, zoya), settle(pipeline), later(days=1)
    system = System.objects.get()
    assert (findings(agency)[ZOYA], bool(system.fault and system.list_fault)) == ("Former", True)
    assert not any(request.path == "/elsewhere" for request in outside.requests)


@pytest.mark.parametrize("outside", ["scim", "bitrix", "yandex"], indirect=True)
def test_an_account_that_the_list_has_is_not_gone(outside, hers, agency, zoya, pipeline):
    def hide_it(request):
        if request.path.endswith(f"/{hers}"):
            return 404, b"<html>Not Found</html>"
        if b"FILTER" in request.body:
            return 200, {"result": []}
        return outside.refusal if outside.is_change(request) else None

    outside.interfere = hide_it
    make.dismiss(agency, zoya), settle(pipeline), later(days=1)

    assert (outside.is_active(hers), line(agency, zoya)) == (True, (False, False))
