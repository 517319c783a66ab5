from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from django.db.models.functions import Now

from consumers.models import AppliedVersion
from consumers.notifications import delivery
from consumers.notifications.models import Delivery, Notification
from memberships import events
from memberships.models import User
from memberships.operations import invite, leave, terminate
from pin_identity.local.programs import free_port
from tests.support.api import Api, ok, refused
from tests.support.factories import dismiss, hire, invited, schedule
from tests.support.pipeline import deliver


@pytest.fixture
def mail(settings):
    received = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            received.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    server = Controller(Handler(), hostname="127.0.0.1", port=free_port())
    server.start()
    settings.EMAIL_URL = f"smtp://127.0.0.1:{server.port}"
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
    yield received
    server.stop()


def test_each_kind_of_news_has_its_own_text_in_the_readers_language(agency, head, pipeline):
    agent = hire(agency, language="ru")
    leave.leave_agency(actor=agent)
    schedule(agency, hire(agency, agent))
    terminate.cancel_termination(actor=head, company_id=agency.id, agent_user_id=agent.id)
    dismiss(agency, agent)
    pipeline.drain()

    own, heads = (
        {notice["kind"]: notice["text"] for notice in Api(user).results("me/notifications")}
        for user in (agent, head)
    )
    kinds = {"joined", "left", "excluded", "termination_scheduled", "termination_cancelled"}
    assert set(own) == set(heads) == kinds
    assert len({*own.values(), *heads.values()}) == 10
    assert own["joined"] == f"Вы вступили в агентство «{agency.name}»."
    assert heads["joined"] == f"{agent.full_name} has joined {agency.name}."


def test_a_termination_goes_out_by_sms_and_email(agency, agent, pipeline, sms, mail):
    pipeline.drain()
    User.objects.filter(id=agent.id).update(email="agent@example.com", language="ru")
    dismiss(agency, agent)

    pipeline.drain()
    assert sms.requests == []
    assert mail == []
    pipeline.deliver()

    text = f"Агентство «{agency.name}» прекратило работу с вами. http://127.0.0.1/me/record/"
    assert sms.to(agent.phone) == [text]
    assert [(m["To"], m.get_content().strip()) for m in mail] == [("agent@example.com", text)]


def test_a_failed_delivery_backs_off_shows_and_can_be_tried_again(agency, head, pipeline, sms):
    sms.answer = lambda path, body: (500, {})
    invited(agency, "+79991234567")

    def shown():
        return Api(head).results(f"companies/{agency.id}/agent-invitations")[0]["delivery"]

    pipeline.deliver()
    assert Delivery.objects.get().attempts == 1
    assert shown() == "Queued"
    for _ in range(delivery.MAX_ATTEMPTS):
        Delivery.objects.update(attempt_at=Now())
        pipeline.deliver()
    assert Delivery.objects.get().attempts == delivery.MAX_ATTEMPTS
    assert shown() == "Failed"

    sms.answer = lambda path, body: (200, {})
    delivery.retry(Delivery.objects.all())
    pipeline.deliver()
    assert len(sms.to("+79991234567")) == 1
    assert shown() == "Sent"


def test_with_no_gateway_an_invitation_shows_as_not_delivered(agency, head):
    sent = Api(head).post(f"companies/{agency.id}/agent-invitations", {"phone": "+79991234567"})
    assert ok(sent, 201)["delivery"] == "Failed"


def test_a_revoked_invitation_sends_no_sms(agency, head, pipeline, sms):
    invitation = invited(agency, "+79991234567")
    pipeline.drain()
    invite.revoke_invitation(actor=head, company_id=agency.id, invitation_id=invitation.id)

    pipeline.deliver()

    assert sms.requests == []


def test_a_redelivered_event_makes_no_second_notification(agency, agent, pipeline):
    left = events.snapshot(dismiss(agency, agent))
    pipeline.drain()
    before = Notification.objects.count(), Delivery.objects.count()

    AppliedVersion.objects.all().delete()
    deliver(left, left)

    assert (Notification.objects.count(), Delivery.objects.count()) == before == (4, 1)


def test_only_its_reader_marks_it_read(head, agent, pipeline):
    pipeline.drain()
    path = f"me/notifications/{Api(agent).results('me/notifications')[0]['id']}/read"

    assert refused(Api(head).post(path)) == (404, "NOT_FOUND")
    assert ok(Api(agent).post(path))["readAt"]
    assert Notification.objects.exclude(read_at=None).count() == 1
