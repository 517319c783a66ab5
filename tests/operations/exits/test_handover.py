from collections import Counter
from datetime import date, timedelta
from uuid import uuid4

import pytest

from consumers.crm import operations as crm
from consumers.crm.models import Task
from consumers.crm.queries import executors
from memberships.models import Card, Invitation, Membership
from memberships.operations import accounts, leave
from memberships.operations.handover import Handover
from outbox import db
from tests.support.api import Api, ok, refused
from tests.support.factories import (
    UserFactory,
    bring_back,
    dismiss,
    hire,
    invited,
    membership_of,
    open_deal,
    pause,
    promote,
    reach_the_moment,
    roles_of,
    schedule,
    write_card,
)
from tests.support.jobs import run_due_exits
from tests.support.servers import triggers_off


def load():
    return Counter(executors().values_list("agent_user_id", flat=True))


def post(agency, user, action, **body):
    return Api(agency.head).post(f"companies/{agency.id}/agents/{user.id}/{action}", body)


@pytest.mark.parametrize("way", ["terminate", "leave"])
def test_several_successors_take_equal_shares_of_what_is_not_named(agency, head, agent, way):
    one, other = hire(agency), hire(agency)
    open_deal(agency, one)
    named, *_ = [
        open_deal(agency, agent, kind=kind) for kind in ("Deal", "Lead", "Deal", "Lead", "Deal")
    ]
    body = {
        "successorAgentUserIds": [one.id, other.id],
        "handover": [{"processId": named.id, "agentUserId": head.id}],
    }

    left = ok(
        post(agency, agent, way, **body)
        if way == "terminate"
        else Api(agent).post("me/agency-membership/leave", body)
    )

    assert load() == {one.id: 3, other.id: 2, head.id: 1}
    moved = Api(head).results(f"companies/{agency.id}/agents/{agent.id}/handed-work")
    assert {row["membershipId"] for row in moved} == {left["id"]}
    assert sorted(row["kind"] for row in moved if row["successorAgentUserId"] == str(other.id)) == [
        "Deal",
        "Lead",
    ]


def test_the_others_take_the_share_of_a_successor_who_has_gone_by_the_moment(agency, agent):
    gone, paused, one, other = (hire(agency) for _ in range(4))
    named, *_ = [open_deal(agency, agent) for _ in range(4)]
    among = (gone.id, paused.id, one.id, other.id)
    schedule(agency, agent, handover=Handover(by_process={named.id: gone.id}, shared_among=among))
    dismiss(agency, gone)
    pause(agency, paused)
    reach_the_moment()

    run_due_exits()

    assert load() == {one.id: 2, other.id: 2}


@pytest.mark.parametrize("fault", ["twice", "the leaver", "a stranger", "both fields"])
def test_a_bad_list_of_successors_is_refused_and_changes_nothing(agency, head, agent, fault):
    open_deal(agency, agent)
    second = {"twice": head, "the leaver": agent, "a stranger": UserFactory()}.get(fault) or hire(
        agency
    )
    more = {"successorAgentUserId": head.id} if fault == "both fields" else {}

    answer = post(agency, agent, "terminate", successorAgentUserIds=[head.id, second.id], **more)

    assert list(ok(answer, 400)["errors"]) == ["successorAgentUserIds"]
    assert load() == {agent.id: 1}


def test_your_own_crm_is_given_the_shares_and_gives_them_back(agency, head, agent, settings, sms):
    settings.EXECUTOR_GUARD = "memberships.ports.guards.HttpGuard"
    settings.PIN_EXECUTOR_GUARD = f"http://{sms.address}"
    other, work = hire(agency), {str(uuid4()): str(agent.id) for _ in range(4)}

    def own_crm(path, body):
        work.update({move["processId"]: move["agentUserId"] for move in body.get("handover", ())})
        theirs = [id_ for id_, user_id in work.items() if user_id == body["agentUserId"]]
        return 200, {"processes": [{"id": id_, "kind": "Deal", "title": "x"} for id_ in theirs]}

    sms.answer = own_crm
    ok(post(agency, agent, "terminate", successorAgentUserIds=[head.id, other.id]))
    assert Counter(work.values()) == {str(head.id): 2, str(other.id): 2}

    bring_back(agency, agent)
    assert set(work.values()) == {str(agent.id)}


def test_a_reinstatement_gives_back_what_is_live_and_still_with_its_successor(
    agency, head, agent, pipeline
):
    promote(agency, agent, "agency_admin")
    write_card(agency, agent, started_on=date(2020, 1, 10), office="Север")
    successor = hire(agency)
    kept, closed, passed_on = (open_deal(agency, agent) for _ in range(3))
    own = open_deal(agency, successor)
    crm.add_task(actor=agent, seen=kept, task_type="Meeting", due_at=db.now(), assignee_id=agent.id)
    ended = dismiss(agency, agent, handover=Handover(successor.id))
    pipeline.drain()
    crm.close_process(actor=successor, seen=closed, outcome="Lost", commission=None)
    crm.assign_executor(actor=head, seen=passed_on, user_id=head.id)

    offer = ok(post(agency, agent, "reinstate"), 201)
    assert membership_of(agent, agency).status == "Left"
    back = ok(Api(agent).post(f"me/agent-invitations/{offer['id']}/accept"))
    pipeline.drain()

    assert back["id"] != offer["reinstatesMembershipId"] == str(ended.id)
    assert dict(executors().values_list("process", "agent_user_id")) == {
        kept.id: agent.id,
        passed_on.id: head.id,
        own.id: successor.id,
    }
    assert Task.objects.get().assignee_user_id == agent.id
    assert roles_of(agent) == {("agent", "Organization", agency.id)}
    assert (back["card"]["startedOn"], back["card"]["office"]) == ("2020-01-10", "Север")
    assert Card.objects.get(is_withdrawn=True).membership == ended


def test_it_follows_the_person_and_shows_the_agency_only_the_cards_number(
    agency, head, agent, operator, pipeline, sms
):
    dismiss(agency, agent)
    earlier, old = invited(agency, agent.phone), agent.phone
    agent = accounts.change_phone(actor=operator, user_id=agent.id, phone="+79991234567")
    stranger = UserFactory(phone=old)

    offer = ok(post(agency, agent, "reinstate"), 201)
    pipeline.deliver()

    assert offer["phone"] == old
    assert Invitation.objects.get(id=earlier.id).status == "Revoked"
    assert "withdrawn your termination" in sms.to(agent.phone)[-1]
    assert sms.to(old) == []
    for path in ("agent-invitations", "audit-log", "agents"):
        assert "1234567" not in Api(head).get(f"companies/{agency.id}/{path}").text
    assert Api(stranger).results("me/agent-invitations") == []
    for answer in ("accept", "decline"):
        assert Api(stranger).post(f"me/agent-invitations/{offer['id']}/{answer}").status_code == 404
    ok(Api(agent).post(f"me/agent-invitations/{offer['id']}/accept"))


def test_joining_by_another_road_withdraws_it(agency, agent, operator):
    dismiss(agency, agent)
    offer = ok(post(agency, agent, "reinstate"), 201)
    hire(agency, accounts.change_phone(actor=operator, user_id=agent.id, phone="+79991234567"))
    assert Invitation.objects.get(id=offer["id"]).status == "Revoked"


@pytest.mark.parametrize("why", ["too late", "a later exit"])
def test_a_reinstatement_is_refused_by_field(agency, agent, why):
    dismiss(agency, agent)
    if why == "too late":
        with triggers_off():
            Membership.objects.update(
                joined_at=db.now() - timedelta(99), left_at=db.now() - timedelta(days=30, minutes=1)
            )
    else:
        hire(agency, agent)
        assert refused(post(agency, agent, "reinstate")) == (
            409,
            "IDENTITY_AGENT_ALREADY_IN_AGENCY",
        )
        leave.leave_agency(actor=agent)

    assert list(ok(post(agency, agent, "reinstate"), 400)["errors"]) == ["agentUserId"]
    assert not Invitation.objects.filter(status="Pending").exists()
