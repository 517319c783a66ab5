from datetime import timedelta
from functools import partial
from zoneinfo import ZoneInfo

import pytest

from consumers.notifications.models import Notification
from memberships.errors import HasActiveProcesses, TerminationAlreadyScheduled
from memberships.models import AuditEntry, Job
from memberships.operations import leave
from memberships.operations.handover import Handover
from memberships.operations.terminate import terminate_membership
from outbox import db
from outbox.models import Heartbeat
from tests.support.api import Api, ok, refused
from tests.support.factories import (
    AgencyFactory,
    dismiss,
    hire,
    membership_of,
    office_manager,
    open_deal,
    promote,
    reach_the_moment,
    schedule,
)
from tests.support.jobs import TASKS, retries_fall_due, run_due_exits
from tests.support.pipeline import emitted
from tests.support.races import queued_on
from tests.support.waiting import until


def test_the_agent_works_until_the_moment_and_not_after_even_if_the_timers_are_late(
    agency, head, agent
):
    body = {"effectiveAt": "2099-03-01T18:00:00+10:00"}
    ok(Api(head).post(f"companies/{agency.id}/agents/{agent.id}/terminate", body), 202)

    [own] = Api(agent).results("me/agency-memberships")
    assert own["scheduledTermination"]["effectiveAt"] == "2099-03-01T08:00:00Z"
    assert run_due_exits() == 0
    assert Api(agent).get("/api/agent/crm/deals").status_code == 200

    moment = reach_the_moment()
    assert refused(Api(agent).get("/api/agent/crm/deals")) == (404, "NOT_FOUND")

    run_due_exits()
    ended = membership_of(agent, agency)
    assert (ended.left_at, ended.leave_reason, ended.updated_by_user) == (
        moment,
        "ExcludedByAgency",
        head,
    )


def test_two_timer_workers_and_a_restart_fire_it_once_and_not_early(processes):
    agency = AgencyFactory(time_zone="Asia/Vladivostok")
    agent = hire(agency)
    first, _second = processes.start("run_timers"), processes.start("run_timers")
    until(Heartbeat.objects.filter(worker="timers").exists)
    moment = (db.now() + timedelta(seconds=2)).astimezone(ZoneInfo("Asia/Vladivostok"))
    dismiss(agency, agent, effective_at=moment)
    first.kill()
    processes.start("run_timers")

    until(lambda: membership_of(agent, agency).left_at)

    ended = membership_of(agent, agency)
    assert ended.left_at == moment <= ended.updated_at
    assert [event["Status"] for event in emitted()] == ["Active", "Left"]


def test_two_timers_that_both_found_it_fire_it_once(agency, agent):
    schedule(agency, agent)
    reach_the_moment()

    run = partial(TASKS["DueExit"].run, Job.objects.get())  # as when the first one is frozen
    assert queued_on(agent, run, run) == [True, True]
    assert [event["Status"] for event in emitted()] == ["Active", "Left"]


@pytest.mark.parametrize("way", ["cancel", "leave and rejoin", "promotion"])
def test_it_is_cancelled(agency, head, agent, way):
    schedule(agency, agent)
    if way == "cancel":
        path = f"companies/{agency.id}/agents/{agent.id}/scheduled-termination"
        ok(Api(head).call("DELETE", path), 204)
    elif way == "promotion":
        promote(agency, agent, "agency_admin")
    else:
        leave.leave_agency(actor=agent)
        hire(agency, agent)

    reach_the_moment()
    run_due_exits()

    assert membership_of(agent, agency).status == "Active"


def test_a_head_cannot_cancel_their_own_termination_by_another(agency, agent):
    promote(agency, agent)
    schedule(agency, agent)
    path = f"companies/{agency.id}/agents/{agent.id}/scheduled-termination"
    assert refused(Api(agent).call("DELETE", path)) == (403, "PERMISSION_DENIED")


def test_one_is_pending_at_most_and_the_guard_must_pass(agency, head, agent):
    open_deal(agency, agent)
    with pytest.raises(HasActiveProcesses):
        schedule(agency, agent)
    schedule(agency, agent, handover=Handover(head.id))
    with pytest.raises(TerminationAlreadyScheduled):
        schedule(agency, agent, handover=Handover(head.id))


@pytest.mark.parametrize(("minutes_ago", "status"), [(4, 200), (6, 400)])
def test_a_moment_just_past_means_now_and_an_older_one_is_refused(
    agency, head, agent, minutes_ago, status
):
    body = {"effectiveAt": db.now() - timedelta(minutes=minutes_ago)}
    answer = Api(head).post(f"companies/{agency.id}/agents/{agent.id}/terminate", body)
    assert answer.status_code == status


def test_when_the_successor_has_gone_managers_are_told_once_and_it_is_retried(
    agency, head, agent, pipeline
):
    manager, successor, deal = office_manager(agency), hire(agency), open_deal(agency, agent)
    schedule(agency, agent, handover=Handover(successor.id))
    dismiss(agency, successor)
    moment = reach_the_moment()

    def retry():
        retries_fall_due()
        run_due_exits()
        pipeline.drain()

    retry()
    retry()
    told = Notification.objects.filter(kind="termination_blocked")
    assert sorted(notice.recipient_id for notice in told) == sorted([head.id, manager.id])
    assert membership_of(agent, agency).status == "Active"
    check = f"access/check?companyId={agency.id}&permission=chessboard.book"
    assert Api(agent).get(check).status_code == 403
    assert Api(head).get(check).status_code == 204

    ok(Api(head).call("PUT", f"/api/agent/crm/deals/{deal.id}/executor", {"agentUserId": head.id}))
    retry()
    assert membership_of(agent, agency).left_at == moment


def test_whoever_completes_a_held_up_termination_is_the_author_of_its_note(agency, head, agent):
    manager, later = office_manager(agency), db.now() + timedelta(days=1)
    terminate_membership(
        actor=manager, company_id=agency.id, agent_user_id=agent.id, effective_at=later, note="Plan"
    )
    open_deal(agency, agent)
    moment = reach_the_moment()
    run_due_exits()

    ended = dismiss(agency, agent, handover=Handover(head.id), note="Done by hand")

    noted = AuditEntry.objects.filter(data__note__in=["Plan", "Done by hand"])
    assert set(noted.values_list("actor", "data__note")) == {
        (manager.id, "Plan"),
        (head.id, "Done by hand"),
    }
    assert (ended.left_at, ended.updated_by_user) == (moment, manager)
