"""What a webhook's receiver may answer, and what Standard Webhooks makes of it."""

from datetime import timedelta
from email.utils import format_datetime

import pytest
from django.db.models import F
from django.db.models.functions import Now

from consumers.notifications.models import Notification
from consumers.webhooks import operations
from consumers.webhooks.models import Attempt, Delivery, Endpoint
from memberships.backoffice.base.components import url
from outbox import db
from tests.support.factories import dismiss, hire
from tests.support.forms import Tab
from tests.support.sign_in import signed_in
from tests.support.webhooks import heard, hook, send_all


@pytest.fixture
def endpoint(agency, program):
    return hook(agency, program)[0]


def page_of(endpoint, head):
    return signed_in(head).get(url("webhook", endpoint.company_id, endpoint.id)).text


def days_pass(days):
    earlier = timedelta(days=days)
    Delivery.objects.exclude(attempt_at=None).update(
        attempt_at=Now(), failing_since=F("failing_since") - earlier
    )
    Endpoint.objects.update(succeeded_at=F("succeeded_at") - earlier)


@pytest.mark.parametrize(
    ("status", "asks", "rest", "calls"),
    [
        (429, "3600", 3600, 1),
        (503, "a date", 3600, 1),
        (429, "9" * 30, 24 * 3600, 1),
        (502, "soon", 5, 1),
        (504, "", 5, 1),
        (500, "", 0, 2),
    ],
)
def test_an_answer_that_asks_for_a_rest_holds_the_whole_endpoint(
    agency, endpoint, program, pipeline, status, asks, rest, calls
):
    asks = format_datetime(db.now() + timedelta(hours=1), True) if asks == "a date" else asks
    program.answer = lambda path, body: (status, {}, ("Retry-After", asks))
    hire(agency), hire(agency)

    send_all(pipeline)

    rested = Endpoint.objects.get().rests_until - Attempt.objects.earliest("at").at
    assert Attempt.objects.count() == calls
    assert rest - 2 <= max(rested.total_seconds(), 0) <= rest * 1.2 + 2


def test_410_switches_it_off_at_once(agency, head, endpoint, program, pipeline):
    program.answer = lambda path, body: (410, {})
    hire(agency)
    send_all(pipeline)
    pipeline.drain()
    assert "Switched off" in page_of(endpoint, head)
    assert Notification.objects.filter(template="notice.WebhookGone", recipient_id=head.id).exists()


def test_one_refused_event_is_given_up_and_its_key_goes_on(
    agency, head, endpoint, program, pipeline
):
    def refuse_her_joining(path, body):
        return 422 if (body["data"]["AgentUserId"], body["data"]["Status"]) == hers else 200, {}

    hers, program.answer = (str((her := hire(agency)).id), "Active"), refuse_her_joining
    dismiss(agency, her)
    send_all(pipeline)
    days_pass(2)
    other = hire(agency)
    send_all(pipeline)
    days_pass(2)

    send_all(pipeline)
    pipeline.drain()

    assert heard(program) == [(str(other.id), "Active"), (str(her.id), "Left")]
    assert Notification.objects.filter(kind="webhook_event_refused").get().recipient_id == head.id
    assert "Refuses some events" in (page := page_of(endpoint, head))
    assert "Refused, and no longer sent" in page
    program.answer = lambda path, body: (200, {})
    ids = {"company_id": agency.id, "endpoint_id": endpoint.id}
    operations.resend(actor=head, **ids, delivery_id=endpoint.given_up().get().id)
    send_all(pipeline)
    assert heard(program)[-1] == hers
    assert "Working" in page_of(endpoint, head)


@pytest.mark.parametrize("takes_the_next", [True, False])
def test_a_quiet_endpoint_is_judged_by_the_next_event(
    agency, endpoint, program, pipeline, takes_the_next
):
    hire(agency)
    send_all(pipeline)
    program.answer = lambda path, body: (
        200 if takes_the_next and body["data"]["LeftAt"] else 422,
        {},
    )
    dismiss(agency, hire(agency))
    for _round in range(3):
        send_all(pipeline)
        days_pass(3.1)
        endpoint.given_up().update(failing_since=F("failing_since") - timedelta(days=3.1))
    assert Endpoint.objects.get().works == takes_the_next
    assert endpoint.given_up().count() == 1


def test_nothing_is_given_up_while_the_endpoint_has_gone_down(agency, endpoint, program, pipeline):
    her = hire(agency)
    for is_up in (True, True, False, False):
        program.answer = lambda path, body, is_up=is_up: (
            200 if is_up and body["data"]["AgentUserId"] != str(her.id) else 500,
            {},
        )
        hire(agency)
        send_all(pipeline)
        assert Endpoint.objects.get().works
        days_pass(1.6)
    send_all(pipeline)
    assert Endpoint.objects.get().works is False
    assert endpoint.given_up().count() == 0


@pytest.mark.parametrize("button", ["resend_webhook", "retry_webhook"])
def test_a_retry_by_hand_settles_the_event_once(agency, head, endpoint, program, pipeline, button):
    assert "Not called yet" in page_of(endpoint, head)
    program.answer = lambda path, body: (429, {}, ("Retry-After", "3600"))
    dismiss(agency, agent := hire(agency))
    send_all(pipeline)
    assert "Failing" in (page := page_of(endpoint, head))
    assert "Working" not in page
    program.answer = lambda path, body: (200, {})
    which = [Attempt.objects.get().delivery_id] * (button == "resend_webhook")

    Tab(signed_in(head), url(button, agency.id, endpoint.id, *which)).press()
    send_all(pipeline)

    assert heard(program) == [(str(agent.id), "Active"), (str(agent.id), "Left")]
    assert not Delivery.objects.exclude(attempt_at=None).exists()
