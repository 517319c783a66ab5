import threading
from datetime import timedelta
from functools import partial
from uuid import uuid4

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from consumers.crm import operations as crm
from consumers.crm import teams
from consumers.crm.models import Participant, Process, Task
from consumers.crm.queries import executors
from consumers.notifications.models import Notification
from memberships import events
from memberships.errors import HasActiveProcesses, ValidationFailed
from memberships.operations import leave
from memberships.operations.handover import Handover
from memberships.ports import Seat
from outbox import db
from pin_identity import timers
from tests.support.api import Api, ok, refused
from tests.support.factories import (
    AgencyFactory,
    dismiss,
    foreign_exit,
    hire,
    membership_of,
    office_manager,
    open_deal,
)
from tests.support.gateway import Gateway
from tests.support.pipeline import deliver
from tests.support.races import behind
from tests.support.waiting import until

BLOCKED = (409, "IDENTITY_AGENT_HAS_ACTIVE_PROCESSES")


def executor_of(process):
    return executors().get(process=process).agent_user_id


@pytest.mark.parametrize("kind", ["Lead", "Deal", "Fixation"])
def test_live_work_blocks_every_exit(agency, head, agent, kind):
    open_deal(agency, agent, kind=kind)

    assert refused(Api(agent).post("me/agency-membership/leave")) == BLOCKED
    assert refused(Api(agent).post("me/become-investor")) == BLOCKED
    assert refused(Api(head).post(f"companies/{agency.id}/agents/{agent.id}/terminate")) == BLOCKED


def test_work_in_another_agency_blocks_nothing(agency, agent):
    hire(other := AgencyFactory(), agent)
    deal = open_deal(other, agent)

    assert dismiss(agency, agent).status == "Left"
    assert executor_of(deal) == agent.id


def test_a_named_successor_beats_the_common_one(agency, head, agent):
    first, second, colleague = open_deal(agency, agent), open_deal(agency, agent), hire(agency)

    dismiss(agency, agent, handover=Handover(head.id, {second.id: colleague.id}))

    assert executor_of(first) == head.id
    assert executor_of(second) == colleague.id


def test_a_partial_handover_moves_nothing(agency, head, agent):
    first, second = open_deal(agency, agent), open_deal(agency, agent)

    with pytest.raises(HasActiveProcesses) as refusal:
        dismiss(agency, agent, handover=Handover(None, {first.id: head.id}))

    assert [process["id"] for process in refusal.value.fields["processes"]] == [second.id]
    assert executor_of(first) == agent.id


def test_a_successor_must_work_in_the_agency(agency, agent):
    open_deal(agency, agent)
    dismiss(agency, gone := hire(agency))

    for successor_id in (agent.id, gone.id, hire(AgencyFactory()).id, uuid4()):
        with pytest.raises(ValidationFailed) as refusal:
            dismiss(agency, agent, handover=Handover(successor_id))
        assert list(refusal.value.fields["errors"]) == ["successorAgentUserId"]


@pytest.mark.parametrize("assignment_first", [True, False])
def test_assigning_and_leaving_never_leave_a_departed_executor(
    agency, head, agent, assignment_first
):
    deal = open_deal(agency, head)
    assign = partial(crm.assign_executor, actor=head, seen=deal, user_id=agent.id)
    go = partial(leave.leave_agency, actor=agent)

    [loser] = behind(assign, go) if assignment_first else behind(go, assign)

    assert isinstance(loser, HasActiveProcesses if assignment_first else ValidationFailed)
    assert executor_of(deal) == (agent.id if assignment_first else head.id)


def test_removing_a_manager_with_no_membership_runs_the_guard_and_the_clean_up(
    agency, head, pipeline
):
    manager = office_manager(agency)
    own, other = open_deal(agency, manager), open_deal(agency, head)
    crm.assign_role(actor=head, seen=other, role="Lawyer", user_id=manager.id)
    path = f"companies/{agency.id}/managers/{manager.id}"

    assert refused(Api(head).call("DELETE", path)) == BLOCKED
    ok(Api(head).call("DELETE", f"{path}?successorAgentUserId={head.id}"), 204)
    pipeline.drain()

    assert executor_of(own) == head.id
    assert not Participant.objects.filter(agent_user_id=manager.id, removed_at=None).exists()


def test_a_foreign_exit_gives_live_work_to_the_head_and_tells_them(agency, head, agent, pipeline):
    deal = open_deal(agency, agent)
    pipeline.drain()

    deliver(foreign_exit(agent, agency, db.now()))
    pipeline.drain()

    assert executor_of(deal) == head.id
    assert Process.objects.get().needs_reassignment
    assert Notification.objects.get(kind="reassignment_needed").recipient_id == head.id


def test_a_foreign_exit_in_the_future_takes_effect_only_then(agency, head, agent, pipeline):
    deal = open_deal(agency, agent)
    pipeline.drain()
    moment = db.now() + timedelta(seconds=1)

    deliver(foreign_exit(agent, agency, moment))
    until(lambda: timers.Timers().step() and executor_of(deal) == head.id)
    until(lambda: timers.Timers().step() or Api(agent).results("me/performance")[0]["readOnly"])

    assert Participant.objects.get(agent_user_id=agent.id).removed_at >= moment
    assert Notification.objects.get(kind="left", recipient_id=head.id).created_at >= moment


def test_a_left_delivered_after_a_rejoin_leaves_the_new_work_alone(agency, head, agent, pipeline):
    old = open_deal(agency, head)
    crm.assign_role(actor=head, seen=old, role="CoAgent", user_id=agent.id)
    dismiss(agency, agent)
    new = open_deal(agency, hire(agency, agent))

    pipeline.drain()

    live = Participant.objects.filter(agent_user_id=agent.id, removed_at=None)
    assert [each.process_id for each in live] == [new.id]
    assert [chat["id"] for chat in Api(agent).results("me/chats")] == [str(new.id)]


def test_an_agent_sees_own_processes_and_a_manager_all(agency, head, agent):
    own, other = open_deal(agency, agent), open_deal(agency, hire(agency))

    def seen(user):
        return {row["id"] for row in Api(user).results("/api/agent/crm/deals")}

    assert seen(agent) == {str(own.id)}
    assert seen(head) == {str(own.id), str(other.id)}


def test_offboarding_5000_participations_takes_as_many_queries_as_5(agency, head, pipeline):
    def queries_for(size):
        agent, at = hire(agency), db.now()
        seat = Seat(agent.id, membership_of(agent, agency).id, False)
        ids = [uuid4() for _ in range(size)]
        origin = {"origin_agency_company_id": agency.id, "origin_agent_user_id": agent.id}
        common = {"kind": "Deal", "title": "x", "status": "Active", "created_at": at, **origin}
        task = {"type": "Meeting", "due_at": at, "assigned_at": at, "assignee_user_id": agent.id}
        with transaction.atomic():
            db.insert(Process, [{"id": i, "participants_changed_at": at, **common} for i in ids])
            teams.add("Executor", dict.fromkeys(ids[::2], seat), at)
            teams.add("Executor", dict.fromkeys(ids[1::2], Seat(head.id, None, True)), at)
            teams.add("CoAgent", dict.fromkeys(ids[1::2], seat), at)
            db.insert(
                Task,
                [
                    {"id": i, "process_id": i, "membership_id": seat.membership_id, **task}
                    for i in ids
                ],
            )
        with CaptureQueriesContext(connection) as captured:
            deliver(events.snapshot(dismiss(agency, agent, handover=Handover(head.id))))
        assert not Participant.objects.filter(agent_user_id=agent.id, removed_at=None).exists()
        assert not Task.objects.filter(assignee_user_id=agent.id).exists()
        assert (
            executors()
            .filter(agent_user_id=head.id, process__origin_agent_user_id=agent.id)
            .count()
            == size
        )
        assert (
            Task.objects.filter(
                assignee_user_id=head.id, process__origin_agent_user_id=agent.id
            ).count()
            == size
        )
        return len(captured)

    assert queries_for(5) == queries_for(5000) == 118


class TestAnotherCrm:
    @pytest.fixture
    def remote(self, settings):
        with Gateway() as gateway:
            settings.EXECUTOR_GUARD = "memberships.ports.guards.HttpGuard"
            settings.PIN_EXECUTOR_GUARD = f"http://{gateway.address}/guard"
            settings.PIN_EXECUTOR_GUARD_TOKEN = "secret"
            yield gateway

    def test_it_blocks_the_exit_and_is_told_the_handover(self, remote, head, agent):
        process = {"id": str(uuid4()), "kind": "Deal", "title": "Theirs"}
        remote.answer = lambda path, body: (200, {"processes": [process]})

        assert Api(agent).post("me/agency-membership/leave").json()["processes"] == [process]
        ok(Api(agent).post("me/agency-membership/leave", {"successorAgentUserId": head.id}))

        path, body, headers = remote.requests[-1]
        assert path == "/guard/handover"
        assert headers["Authorization"] == "Bearer secret"
        assert body["handover"] == [
            {"processId": process["id"], "agentUserId": str(head.id), "membershipId": None}
        ]

    @pytest.mark.parametrize("failure", ["error", "nonsense", "silence"])
    def test_its_failure_refuses_the_exit(self, remote, settings, agency, agent, failure):
        settings.PIN_EXECUTOR_GUARD_SECONDS, over = 0.2, threading.Event()
        remote.answer = {
            "error": lambda *_: (500, {}),
            "nonsense": lambda *_: (200, {"other": 1}),
            "silence": lambda *_: over.wait() and (200, {"processes": []}),
        }[failure]

        answer = Api(agent).post("me/agency-membership/leave")
        over.set()

        assert refused(answer) == (503, "SERVICE_UNAVAILABLE")
        assert membership_of(agent, agency).status == "Active"

    def test_the_guard_can_be_switched_off(self, settings, agency, agent):
        open_deal(agency, agent)
        settings.EXECUTOR_GUARD = "memberships.ports.guards.NoGuard"
        assert dismiss(agency, agent).status == "Left"
