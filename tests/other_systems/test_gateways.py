import pytest
from django.core import mail
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.test import RequestFactory

from memberships.auth.clients import client_address
from memberships.ports import sms as sending
from memberships.ports import sms_gateways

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
    assert (sent.items() >= fields.items(), "Проверочное" in str(sent)) == (True, True)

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
