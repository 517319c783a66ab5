import pytest
from django.core import mail
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db.models.functions import Now
from django.test import RequestFactory

from consumers.notifications.delivery import deliver_next
from consumers.notifications.models import Delivery
from memberships.auth.clients import client_address
from memberships.ports import sms as sending
from memberships.ports import sms_gateways
from pin_identity.config.addresses import mail_settings
from tests.support.api import Api, ok
from tests.support.factories import invited
from tests.support.sign_in import signed_in

REFUSED_NUMBER = {"status": "ERROR", "status_code": 207, "status_text": "No route"}


@pytest.fixture
def gateway(sms, monkeypatch):
    for name in ("SMSC", "SMS_RU"):
        monkeypatch.setattr(sms_gateways, name, f"http://{sms.address}/")
    return sms


@pytest.mark.parametrize(
    ("address", "accepted", "fields", "refusal", "cause"),
    [
        (
            "smsc://me:p%40ss@{phone}?sender=PIN",
            {"id": 1, "cnt": 1},
            {
                "login": "me",
                "psw": "p@ss",
                "phones": "+79991234567",
                "charset": "utf-8",
                "sender": "PIN",
            },
            {"error": "no money", "error_code": 3},
            "SMSC error 3: no money",
        ),
        (
            "smsru://KEY@{phone}",
            {"status": "OK", "sms": {"79991234567": {"status": "OK"}}},
            {"api_id": "KEY", "to": "79991234567", "json": "1"},
            {"status": "OK", "sms": {"79991234567": REFUSED_NUMBER}},
            "SMS.ru error 207: No route",
        ),
    ],
)
def test_each_gateways_protocol(gateway, settings, address, accepted, fields, refusal, cause):
    settings.PIN_SMS_URL = address
    gateway.answer = lambda path, body: (200, accepted)
    call_command("send_test_message", "8 999 123-45-67")
    [(_, sent, _)] = gateway.requests
    assert sent.items() >= fields.items()
    assert "Проверочное" in str(sent)

    gateway.answer = lambda path, body: (200, refusal)
    with pytest.raises(CommandError, match=cause):
        call_command("send_test_message", "89991234567")


def test_the_email_setting_is_tried_too(settings):
    with pytest.raises(CommandError, match="EMAIL_URL is not set"):
        call_command("send_test_message", "a@example.com")
    settings.EMAIL_URL = "memorymail://"
    call_command("send_test_message", "a@example.com")
    assert mail.outbox[-1].to == ["a@example.com"]


@pytest.mark.parametrize(
    "address", ["smsc://a:b@79991234567", "nonsense://{phone}", "smsru://{phone}"]
)
def test_a_gateway_that_cannot_work_is_refused_at_start(settings, address):
    settings.PIN_SMS_URL = address
    with pytest.raises(ImproperlyConfigured, match="PIN_SMS_URL"):
        sending.check_url()


@pytest.mark.parametrize(
    ("hop", "address"), [("192.0.2.7:4711", "192.0.2.7"), ("[2001:db8::7]:80", "2001:db8::")]
)
def test_a_forwarded_address_may_have_a_port(settings, hop, address):
    settings.PIN_TRUSTED_PROXIES = 1
    assert client_address(RequestFactory().get("/", headers={"X-Forwarded-For": hop})) == address


def test_a_value_with_a_dollar_is_read_as_it_is(processes):
    show = "from django.conf import settings as s; print(s.PIN_EXECUTOR_GUARD_TOKEN)"
    assert (
        processes.run("shell", "-v0", "-c", show, PIN_EXECUTOR_GUARD_TOKEN=r"$a\$b").stdout
        == "$a\\$b\n"
    )


@pytest.mark.parametrize(
    ("address", "answer", "status"),
    [
        ("smsc://a:b@{phone}", {"error_code": 7, "error": "invalid number"}, "Not delivered"),
        ("smsc://a:b@{phone}", {"error_code": 3, "error": "no money"}, "Not accepted"),
        ("smsru://a@{phone}", REFUSED_NUMBER, "Not delivered"),
        ("smsru://a@{phone}", REFUSED_NUMBER | {"status_code": 220}, "Not accepted"),
    ],
)
def test_a_permanent_refusal_is_not_tried_again(
    gateway, settings, agency, operator, pipeline, address, answer, status
):
    settings.PIN_SMS_URL, gateway.answer = address, lambda path, body: (200, answer)
    invited(agency, "+79991234567", full_name="Анна Ждущая")
    pipeline.drain()

    deliver_next()
    Delivery.objects.update(attempt_at=Now())
    deliver_next()

    assert len(gateway.requests) == (1 if status == "Not delivered" else 2)
    page = signed_in(operator).get("/admin/notifications/delivery/").text
    assert [word in page for word in (status, "Анна Ждущая", "Being sent")] == [True, True, False]


def test_mail_says_that_it_is_automatic(settings):
    settings.EMAIL_URL, settings.PIN_PUBLIC_URL = "memorymail://", "https://pin.example"
    call_command("send_test_message", "a@example.com")
    sent = mail.outbox[-1].message()
    assert sent["Auto-Submitted"] == "auto-generated"
    assert sent["Message-ID"][-13:] == "@pin.example>"


@pytest.mark.parametrize(
    ("start", "port", "expected"),
    [
        ("smtps", ":465", ("EMAIL_USE_SSL", 465)),
        ("smtps", "", ("EMAIL_USE_SSL", 465)),
        ("smtps", ":587", ("EMAIL_USE_TLS", 587)),
        ("smtp+tls", "", ("EMAIL_USE_TLS", 587)),
    ],
)
def test_smtps_is_tls_from_the_first_byte(start, port, expected):
    found = mail_settings(f"{start}://user:password@mail.example{port}")
    assert (*(name for name in found if "_USE_" in name), found["EMAIL_PORT"]) == expected


@pytest.mark.parametrize(
    ("answer", "cause", "advice"),
    [
        ((200, {"processes": [{"id": 7, "kind": "Deal", "title": ""}]}), "uuid", "The form is"),
        ((401, {}), "answered 401", "PIN_EXECUTOR_GUARD_TOKEN"),
    ],
)
def test_a_crms_wrong_answer_is_named(sms, settings, agency, head, agent, answer, cause, advice):
    settings.EXECUTOR_GUARD = "memberships.ports.guards.HttpGuard"
    settings.PIN_EXECUTOR_GUARD, sms.answer = f"http://{sms.address}", lambda path, body: answer

    refusal = ok(Api(agent).post("me/agency-membership/leave", {}), 503)["detail"]
    assert cause in refusal
    assert "did not answer" not in refusal
    assert cause in signed_in(head).get(f"/admin/agency/{agency.id}/agents/{agent.id}/").text
    with pytest.raises(CommandError, match=f"{cause}.*{advice}"):
        call_command("check_guard")

    sms.answer = lambda path, body: (200, {"processes": []})
    call_command("check_guard", agent.phone)
    assert sms.requests[-1][1]["agentUserId"] == str(agent.id)
