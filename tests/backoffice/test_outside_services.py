"""The pages beside an SMS gateway, a mail server, a CRM and a broker that are up, down and slow."""

import asyncio
import threading
from uuid import uuid4

import pytest
from aiosmtpd.controller import Controller
from confluent_kafka import Producer

from consumers.models import DeadLetter
from memberships.backoffice.base.components import url
from memberships.models import User
from pin_identity.local import programs
from tests.support.factories import dismiss, hire, invited, membership_of
from tests.support.forms import Tab
from tests.support.gateway import Gateway
from tests.support.pipeline import MEMBERSHIPS
from tests.support.sign_in import signed_in
from tests.support.waiting import until


@pytest.fixture
def released():
    """What a listener that hangs waits for."""
    event = threading.Event()
    yield event
    event.set()


def behave(listener, how, released, answer=None):
    def respond(path, body):
        if how == "hangs":
            released.wait(30)
        return (200, answer or {}) if how == "accepts" else (500, {})

    listener.answer = respond


@pytest.mark.parametrize("how", ["accepts", "refuses", "hangs"])
def test_an_sms_gateway(office, agency, operator, pipeline, sms, settings, released, how):
    settings.PIN_SMS_URL += "?rto=0.2"
    behave(sms, how, released)
    agent = hire(agency, password=None)
    invited(agency, "+79991234567")
    pipeline.deliver()

    appointed = Tab(office, url("appoint", agency.id)).press(user_id=agent.id)

    went = how == "accepts"
    assert "is appointed" in appointed
    assert ("was not sent" in appointed) == (not went)
    assert ("<div>Sent</div>" in office.get(url("invitations", agency.id)).text) == went
    unsent = Tab(signed_in(operator), url("notifications_delivery_changelist"))
    assert ("or did not answer" in unsent.text) == (not went)
    behave(sms, "accepts", released)
    unsent.client.post(url("retry_deliveries"), unsent.values)
    pipeline.deliver()
    assert len(sms.to("+79991234567")) == 1


@pytest.mark.parametrize(
    ("how", "shown"),
    [("accepts", "has gone out"), ("refuses", "No such box"), ("hangs", "timed out")],
)
def test_a_mail_server(agency, agent, operator, pipeline, sms, settings, how, shown):
    pipeline.deliver()
    received = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            await asyncio.sleep(2 if how == "hangs" else 0)
            received.extend(envelope.rcpt_tos if how == "accepts" else ())
            return "250 OK" if how == "accepts" else "550 No such box"

    server = Controller(Handler(), hostname="127.0.0.1", port=programs.free_port())
    server.start()
    settings.EMAIL_URL, settings.EMAIL_BACKEND = (
        "smtp://",
        "django.core.mail.backends.smtp.EmailBackend",
    )
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
    settings.EMAIL_TIMEOUT = 0.3 if how == "hangs" else 10
    User.objects.filter(id=agent.id).update(email="agent@example.com")
    dismiss(agency, agent)
    try:
        pipeline.deliver()
    finally:
        server.stop()

    assert shown in signed_in(operator).get(url("notifications_delivery_changelist")).text
    assert received == ["agent@example.com"] * (how == "accepts")
    assert "terminated" in sms.to(agent.phone)[-1]


@pytest.mark.parametrize("how", ["accepts", "refuses", "hangs"])
def test_terminating_beside_your_own_crm(office, agency, head, agent, settings, released, how):
    with Gateway() as crm:
        settings.EXECUTOR_GUARD = "memberships.ports.guards.HttpGuard"
        settings.PIN_EXECUTOR_GUARD = f"http://{crm.address}"
        settings.PIN_EXECUTOR_GUARD_SECONDS = 0.2 if how == "hangs" else 10
        behave(
            crm,
            how,
            released,
            {"processes": [{"id": str(uuid4()), "kind": "Deal", "title": "Their flat"}]},
        )
        tab = Tab(office, url("terminate", agency.id, membership_of(agent, agency).id))
        assert ("Their flat" if how == "accepts" else "The CRM does not answer.") in tab.text

        text = tab.press(successor=head.id, note="My long note")

    assert membership_of(agent, agency).status == ("Left" if how == "accepts" else "Active")
    assert ("the exit was not made" in text and "My long note" in text) == (how != "accepts")


def test_the_operations_pages_on_kafka(kafka, pipeline, agent, operator):
    def waiting():
        panels = signed_in(operator).get(url("events")).context["panels"]
        rows = {panel.title: panel.rows for panel in panels}
        return rows["Outbox"][0][0], {row[0]: row[1] for row in rows["Consumers"]}["crm"]

    assert waiting()[0] > 0
    until(lambda: pipeline.publisher.publish() == 0)
    assert waiting()[0] == 0
    assert waiting()[1] > 0
    producer = Producer({"bootstrap.servers": kafka.address})
    producer.produce(MEMBERSHIPS, b"{")
    producer.flush()
    until(lambda: pipeline.step(["crm"]) or DeadLetter.objects.exists(), pause=0)
    pipeline.drain("crm")
    assert waiting() == (0, 0)

    tab = Tab(signed_in(operator), url("retry_letter", DeadLetter.objects.get().id))
    assert "still cannot be applied" in tab.press()
