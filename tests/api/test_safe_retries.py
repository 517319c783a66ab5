from functools import partial

import pytest
from django.db import IntegrityError
from django.db.models.functions import Now

from memberships import retention
from memberships.models import IdempotentResponse
from memberships.operations import leave
from outbox import db
from tests.support.api import Api, ok, refused
from tests.support.factories import dismiss, hire, membership_of
from tests.support.pipeline import emitted
from tests.support.races import queued_on

LEAVE = "me/agency-membership/leave"


def test_a_repeat_gets_the_first_answer_even_after_a_rejoin(agency, agent):
    first = Api(agent).post(LEAVE, Idempotency_Key="k")
    hire(agency, agent)

    again = Api(agent).post(LEAVE, Idempotency_Key="k")

    assert (again.status_code, again.content, again["ETag"]) == (200, first.content, first["ETag"])
    assert (ok(first)["status"], ok(first)["leaveReason"]) == ("Left", "SelfLeave")
    assert membership_of(agent, agency).status == "Active"


def test_a_key_is_for_one_request_of_one_user_and_expires(agency, agent):
    ok(Api(agent).post(LEAVE, Idempotency_Key="k"))
    reused = (422, "IDEMPOTENCY_KEY_REUSED")

    assert refused(Api(agent).post(LEAVE, {"companyId": agency.id}, Idempotency_Key="k")) == reused
    assert refused(Api(agent).post("me/become-investor", Idempotency_Key="k")) == reused
    ok(Api(hire(agency)).post("me/become-investor", Idempotency_Key="k"))

    IdempotentResponse.objects.update(expires_at=Now())
    ok(Api(agent).post("me/become-investor", Idempotency_Key="k"))
    retention.prune()
    assert IdempotentResponse.objects.get().user_id == agent.id


def test_a_duplicate_in_flight_gets_409(agent):
    request = partial(Api(agent).post, LEAVE, Idempotency_Key="k")

    first, second = queued_on(agent, request, request)

    assert first.status_code == 200
    assert refused(second) == (409, "IDEMPOTENCY_KEY_IN_FLIGHT")


def test_the_change_is_undone_if_its_answer_cannot_be_stored(agent):
    db.query("ALTER TABLE idempotent_responses ADD CONSTRAINT broken CHECK (false)")
    try:
        with pytest.raises(IntegrityError):
            Api(agent).post(LEAVE, Idempotency_Key="k")
    finally:
        db.query("ALTER TABLE idempotent_responses DROP CONSTRAINT broken")
    assert [event["Status"] for event in emitted()] == ["Active"]


def test_if_match_terminates_only_the_membership_that_was_seen(agency, head, agent):
    path = f"companies/{agency.id}/agents/{agent.id}"
    seen = Api(head).get(path)["ETag"]
    leave.leave_agency(actor=agent)
    stale = (409, "CONCURRENCY_CONFLICT")

    assert refused(Api(head).post(f"{path}/terminate", If_Match=seen)) == stale
    hire(agency, agent)
    assert refused(Api(head).post(f"{path}/terminate", If_Match=seen)) == stale
    assert refused(Api(agent).post(LEAVE, If_Match=seen)) == stale
    ok(Api(head).post(f"{path}/terminate", If_Match=Api(head).get(path)["ETag"]))


def test_a_refusal_is_not_stored(agency, agent):
    dismiss(agency, agent)
    assert refused(Api(agent).post(LEAVE, Idempotency_Key="k")) == (
        404,
        "IDENTITY_MEMBERSHIP_NOT_ACTIVE",
    )
    hire(agency, agent)
    ok(Api(agent).post(LEAVE, Idempotency_Key="k"))
