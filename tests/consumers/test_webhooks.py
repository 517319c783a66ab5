import re
import socket
import threading
from datetime import timedelta
from http.client import BadStatusLine

import pytest
from django.db.models.functions import Now
from standardwebhooks import Webhook

from consumers.webhooks.models import Attempt, Delivery, Endpoint
from consumers.webhooks.sender import Sender
from memberships.backoffice.base.components import url
from memberships.contracts import UserChanged
from memberships.ports import calling
from outbox import db
from outbox.models import Message
from tests.support.api import Api, ok
from tests.support.factories import AgencyFactory, dismiss, hire, office_manager, pause, resume
from tests.support.forms import Tab
from tests.support.jobs import run_due
from tests.support.pipeline import MEMBERSHIPS
from tests.support.sign_in import signed_in
from tests.support.waiting import until
from tests.support.webhooks import heard, hook, send_all


def test_an_endpoint_gets_its_own_agencys_later_events_signed(
    any_transport, agency, head, agent, program, pipeline
):
    route, wanted = f"companies/{agency.id}/webhooks", {"url": f"http://{program.address}/"}
    assert Api(head).post(route, wanted | {"topics": [UserChanged.topic]}).status_code == 400
    secret = ok(Api(head).post(route, wanted | {"topics": [MEMBERSHIPS]}), 201)["secret"]
    hire(AgencyFactory(), agent)
    dismiss(agency, agent)

    send_all(pipeline)

    [(_, _, headers)] = program.requests
    body = Webhook(secret).verify(headers.raw, dict(headers))
    assert body["type"] == MEMBERSHIPS
    assert body["backfill"] is False
    assert body["data"]["Status"] == "Left"
    assert headers["webhook-id"] == str(
        Message.objects.filter(topic=MEMBERSHIPS).latest("id").message_id
    )
    assert secret not in str(Endpoint.objects.values().get())


def test_an_agents_later_events_wait_behind_a_failed_one_and_others_do_not(
    agency, program, pipeline
):
    hook(agency, program)
    dismiss(agency, first := hire(agency))
    second = hire(agency)
    program.answer = lambda path, body: (
        500 if body["data"]["AgentUserId"] == str(first.id) else 200,
        {},
    )

    send_all(pipeline)
    send_all(pipeline)

    assert heard(program) == [(str(second.id), "Active")]
    assert Attempt.objects.count() == 2
    failed = Delivery.objects.filter(failures=1)
    assert failed.get().attempt_at < db.now() + timedelta(seconds=10)
    program.answer = lambda path, body: (200, {})
    failed.update(attempt_at=Now())
    send_all(pipeline)
    assert heard(program)[1:] == [(str(first.id), "Active"), (str(first.id), "Left")]


def test_an_endpoint_that_hangs_delays_no_other(agency, program, pipeline):
    released, sender = threading.Event(), Sender()
    program.answer = lambda path, body: (path == "/slow" and released.wait(), (200, {}))[1]
    hook(agency, program, "/slow")
    hook(agency, program)

    for count in (1, 2):
        hire(agency)
        pipeline.drain()
        until(lambda count=count: sender.step() < 0 or len(heard(program)) == count)

    assert heard(program, "/slow") == []
    released.set()
    sender.close()


def test_after_three_days_it_is_switched_off_and_its_events_are_kept(
    agency, head, program, pipeline, sms
):
    endpoint, _ = hook(agency, program)
    program.answer = lambda path, body: (302, {})
    hire(agency)
    pipeline.drain()
    Delivery.objects.update(failures=80, failing_since=Now() - timedelta(days=3, minutes=1))

    send_all(pipeline)
    pipeline.deliver()

    assert len(sms.to(head.phone)) == 1
    program.answer = lambda path, body: (200, {})
    hire(agency)
    send_all(pipeline)
    assert heard(program) == []
    Tab(signed_in(head), url("switch_on_webhook", agency.id, endpoint.id)).press()
    send_all(pipeline)
    assert [status for _agent, status in heard(program)] == ["Active"] * 2


def test_it_stops_while_its_maker_is_not_a_working_head(agency, head, program, pipeline, sms):
    hook(agency, program, maker=(maker := office_manager(agency, "agency_head")))
    pause(agency, maker)
    hire(agency)

    send_all(pipeline)
    run_due()
    pipeline.deliver()

    assert heard(program) == []
    assert len(sms.to(head.phone)) == 1
    resume(agency, maker)
    run_due()
    send_all(pipeline)
    assert len(heard(program)) == 1


def test_the_operators_page_adds_tests_resends_and_renews(operator, program, pipeline):
    tab = Tab(office := signed_in(operator), url("platform_add_webhook"))
    old = re.search(
        r"whsec_[^<]+", tab.press(url=f"http://{program.address}/", wanted=[UserChanged.topic])
    )[0]
    id_ = Endpoint.objects.get().id
    new = re.search(r"whsec_[^<]+", Tab(office, url("platform_renew_webhook", id_)).press())[0]
    Tab(office, url("platform_test_webhook", id_)).press()
    send_all(pipeline)
    Tab(office, re.search(r'href="([^"]+/resend/\d+/)"', office.get(tab.address).text)[1]).press()
    send_all(pipeline)

    first, second = (headers for _, _, headers in program.requests)
    assert first["webhook-id"] == second["webhook-id"]
    assert {Webhook(each).verify(first.raw, dict(first))["type"] for each in (old, new)} == {
        "pin.webhook.test"
    }


@pytest.mark.parametrize(
    "address",
    [
        "http://example.com/",
        "https://127.0.0.1/",
        "https://[::1]/",
        "https://localhost/",
        "ftp://example.com",
        "https://a:b@example.com",
        "https://[",
        "x",
    ],
)
def test_an_agency_cannot_add_such_an_address(agency, head, address):
    answer = Api(head).post(
        f"companies/{agency.id}/webhooks", {"url": address, "topics": [MEMBERSHIPS]}
    )
    assert list(answer.json()["errors"]) == ["url"]


@pytest.mark.parametrize(
    "address", ["10.0.0.1", "100.64.0.1", "::ffff:127.0.0.1", "64:ff9b::7f00:1", "224.0.0.1"]
)
def test_what_is_not_public(address):
    assert not calling.is_public(address)


def test_a_name_is_judged_by_what_it_resolves_to_and_resolved_once(program, monkeypatch):
    port, asked, real = program.address.partition(":")[2], [], socket.getaddrinfo

    def resolve(host, *rest, **options):
        asked.append(host)
        return real("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    with pytest.raises(calling.PrivateAddressError):
        calling.send("POST", f"https://hooks.test:{port}/", b"{}", {}, is_operators=False)
    assert (
        calling.send("POST", f"http://hooks.test:{port}/", b"{}", {}, is_operators=True).status
        == 200
    )
    assert asked == ["hooks.test"] * 2 + ["127.0.0.1"]
    assert program.requests[0][2]["Host"] == f"hooks.test:{port}"


def test_an_answer_that_trickles_in_is_cut_off(monkeypatch):
    monkeypatch.setattr(calling, "SECONDS", 0.3)
    done = threading.Event()

    def trickle():
        with listener.accept()[0] as line:
            while not done.wait(0.05):
                try:
                    line.send(b"H")
                except OSError:
                    return

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, daemon=True).start()
        with pytest.raises((BadStatusLine, ConnectionError)):
            calling.send(
                "POST",
                f"http://127.0.0.1:{listener.getsockname()[1]}/",
                b"{}",
                {},
                is_operators=True,
            )
        done.set()
