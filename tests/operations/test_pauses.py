from datetime import timedelta
from functools import partial

import pytest
from django.core.management import call_command

from consumers.crm.guard import CrmGuard
from consumers.crm.queries import executors
from memberships import access
from memberships.models import Invitation, Pause
from memberships.operations import invite, leave, managers, terminate
from memberships.operations.pause import expire_pauses
from outbox import db
from tests.support.api import Api, ok, refused
from tests.support.factories import (
    AgencyFactory,
    OperatorFactory,
    hire,
    office_manager,
    open_deal,
    pause,
    reach_the_moment,
    roles_of,
    schedule,
)
from tests.support.jobs import run_due_exits
from tests.support.pipeline import emitted
from tests.support.races import queued_on, race
from tests.support.sign_in import signed_in

ACCESS, PAUSES = "pin.identity.access.v1", "pin.identity.membership-pause-changed.v1"
DEALS = "/api/agent/crm/deals"


def post(actor, agency, user, action, **body):
    return Api(actor).post(f"companies/{agency.id}/agents/{user.id}/{action}", body)


def check(user, permission="chessboard.book", agency=None):
    where = {"companyId": agency.id} if agency else {}
    return Api(user).get("access/check", {"permission": permission, **where}).status_code


def last_rights(user):
    event = emitted(ACCESS, key=str(user.id))[-1]
    return [role["CompanyId"] for role in event["Roles"]], event["WithheldIn"]


def test_a_pause_shuts_one_agency_at_once_and_a_resume_opens_it(
    agency, head, agent, pipeline, sms, monkeypatch
):
    hire(other := AgencyFactory(), agent)
    open_deal(agency, agent, "Client's flat")
    pipeline.drain()
    roles = roles_of(agent)
    monkeypatch.setattr(CrmGuard, "live_work", lambda *args, **kwargs: 1 / 0)

    paused = ok(post(head, agency, agent, "pause", note="Under suspicion"))

    assert paused["status"] == "Active"
    assert paused["version"] == 1
    assert paused["pause"]["until"] is None
    for _ in ("before the consumers", "and after"):
        assert Api(agent).get(DEALS, {"companyId": agency.id}).status_code == 404
        assert Api(agent).results("me/chats") == []
        assert check(agent, agency=agency) == 403
        assert check(agent, agency=other) == 204
        pipeline.deliver()
    assert roles_of(agent) == roles
    assert last_rights(agent) == ([str(other.id)], [str(agency.id)])
    assert ok(Api(agent).get("me"))["withheldIn"] == [str(agency.id)]
    assert sms.to(agent.phone) == [f"{agency.name} has paused your access. http://127.0.0.1/me/"]
    [deal] = Api(head).results(DEALS)
    assert (deal["executorAgentUserId"], deal["needsReassignment"]) == (str(agent.id), True)
    call_command("check_integrity")

    assert ok(post(head, agency, agent, "resume"))["pause"] is None

    assert check(agent, agency=agency) == 204
    assert Api(agent).results(DEALS, companyId=agency.id)[0]["needsReassignment"] is False
    assert [event["Status"] for event in emitted(PAUSES)] == ["Paused", "Resumed"]
    assert len(emitted()) == 2


def test_its_end_counts_from_its_moment_even_if_the_timers_are_late(agency, head, agent, pipeline):
    pause(agency, agent, until=db.now() + timedelta(days=1))
    pipeline.drain()
    assert check(agent, agency=agency) == 403
    assert check(agent, "catalog.view") == 204
    assert expire_pauses() == 0

    Pause.objects.update(until=(moment := db.now()))

    assert check(agent, agency=agency) == 204
    assert Api(agent).get(DEALS).status_code == 200
    call_command("check_integrity")
    assert expire_pauses() == 1
    assert expire_pauses() == 0
    assert Pause.objects.get().ended_at == moment
    assert last_rights(agent) == ([str(agency.id)], [])


def test_pausing_again_sets_another_end_and_a_repeat_tells_nobody(agency, agent):
    until = db.now() + timedelta(days=1)
    for details in ({}, {}, {"until": until}):
        pause(agency, agent, **details)
    assert Pause.objects.get().until == until
    assert len(emitted(PAUSES)) == 2


def test_a_paused_manager_keeps_their_work_and_loses_their_invitations(agency, head, pipeline):
    second = office_manager(agency, "agency_head")
    deal = open_deal(agency, second)
    for phone, role in (("+79991234567", "agency_admin"), ("+79991234568", "agent")):
        invite.invite(actor=second, company_id=agency.id, phone=phone, role=role)

    ok(post(head, agency, second, "pause"), 204)
    pipeline.drain()

    assert executors().get(process=deal).agent_user_id == second.id
    assert list(Invitation.objects.filter(status="Pending").values_list("role", flat=True)) == [
        "agent"
    ]
    assert signed_in(second).get("/admin/").url.startswith("/admin/login/")
    assert [bool(m["pause"]) for m in Api(head).results(f"companies/{agency.id}/managers")] == [
        False,
        True,
    ]
    assert refused(post(head, agency, head, "pause")) == (409, "IDENTITY_LAST_AGENCY_HEAD")
    assert refused(post(office_manager(agency), agency, second, "resume"))[0] == 403


def test_a_paused_person_cannot_be_given_work_and_still_earns(agency, head, agent, pipeline):
    deal, leaver = open_deal(agency, agent), hire(agency)
    pause(agency, agent)

    for body in (
        {"successorAgentUserId": agent.id},
        {"successorAgentUserIds": [head.id, agent.id]},
    ):
        assert list(ok(post(head, agency, leaver, "terminate", **body), 400)["errors"]) == list(
            body
        )
    assert str(agent.id) not in Api(head).get(f"companies/{agency.id}/colleagues").text
    ok(Api(head).post(f"{DEALS}/{deal.id}/close", {"outcome": "Won", "commission": "5"}))
    pipeline.drain()
    assert Api(agent).results("me/commissions")[0]["status"] == "Accrued"


@pytest.mark.parametrize("way", ["me/agency-membership/leave", "me/become-investor"])
def test_a_paused_person_with_work_cannot_leave_and_is_shown_none_of_it(agency, head, agent, way):
    deal = open_deal(agency, agent, "Client's flat")
    pause(agency, agent)

    answer = Api(agent).post(way, {"handover": [{"processId": deal.id, "agentUserId": head.id}]})

    assert (*refused(answer), answer.json()["processes"]) == (
        409,
        "IDENTITY_AGENT_HAS_ACTIVE_PROCESSES",
        [],
    )


@pytest.mark.parametrize("who", ["agent", "manager"])
def test_an_exit_ends_the_pause_and_only_a_later_invitation_readmits(who):
    agency = AgencyFactory(open_enrollment=True)
    person = hire(agency) if who == "agent" else office_manager(agency)
    enrol = partial(Api(person).post, "me/become-agent", {"companyId": agency.id})
    pause(agency, person)
    assert refused(enrol()) == (
        (409, "IDENTITY_AGENT_ALREADY_IN_AGENCY") if who == "agent" else (403, "PERMISSION_DENIED")
    )

    if who == "agent":
        leave.leave_agency(actor=person)
    else:
        managers.remove_manager(actor=agency.head, company_id=agency.id, user_id=person.id)

    assert Pause.objects.get().status == "EndedByExit"
    assert last_rights(person)[1] == []
    assert refused(enrol()) == (403, "PERMISSION_DENIED")
    leave.leave_agency(actor=hire(agency, person))
    ok(enrol())


def test_a_pause_that_ends_in_the_past_is_refused(agency, head, agent):
    assert list(
        ok(post(head, agency, agent, "pause", until="2020-01-01T00:00Z"), 400)["errors"]
    ) == ["until"]
    assert not Pause.objects.exists()


def test_an_overdue_termination_is_told_as_a_pause_is(agency, head, agent):
    schedule(agency, agent)
    open_deal(agency, agent)
    reach_the_moment()

    run_due_exits()
    assert last_rights(agent) == ([], [str(agency.id)])

    terminate.cancel_termination(actor=head, company_id=agency.id, agent_user_id=agent.id)
    assert last_rights(agent) == ([str(agency.id)], [])


@pytest.mark.parametrize("order", [1, -1])
def test_a_pause_races_a_termination(agency, head, agent, order):
    calls = [
        partial(post, head, agency, agent, "pause"),
        partial(post, office_manager(agency), agency, agent, "terminate"),
    ]

    paused, ended = queued_on(agent, *calls[::order])[::order]

    assert paused.status_code == (200 if order == 1 else 404)
    assert ended.status_code == 200
    assert Pause.objects.filter(status="Paused").count() == 0
    assert last_rights(agent) == ([None], [])


@pytest.mark.parametrize("order", [1, -1])
def test_a_pause_races_new_work(agency, head, agent, order):
    calls = [
        partial(post, head, agency, agent, "pause"),
        partial(Api(agent).post, DEALS, {"title": "x"}),
    ]

    paused, opened = queued_on(agent, *calls[::order])[::order]

    assert paused.status_code == 200
    assert opened.status_code == (404 if order == 1 else 201)


@pytest.mark.parametrize("by", ["each other", "two operators"])
def test_two_heads_cannot_both_be_paused(agency, head, by):
    heads = [head, office_manager(agency, "agency_head")]
    actors = heads[::-1] if by == "each other" else OperatorFactory.create_batch(2)

    answers = race(
        *(
            partial(post, actor, agency, one, "pause")
            for actor, one in zip(actors, heads, strict=True)
        )
    )

    won, lost = sorted(answers, key=lambda answer: answer.status_code)
    refusal = (404, "NOT_FOUND") if by == "each other" else (409, "IDENTITY_LAST_AGENCY_HEAD")
    assert won.status_code == 204
    assert refused(lost) == refusal
    assert access.live_roles().filter(role="agency_head").count() == 1
