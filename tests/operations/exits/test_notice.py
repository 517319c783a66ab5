from datetime import timedelta

import pytest

from consumers.crm.models import Process
from memberships.errors import LastAgencyHead, MembershipNotActive, ResignationAlreadyGiven
from memberships.models import AuditEntry, Resignation, ScheduledTermination
from memberships.operations import leave, managers, terminate
from memberships.operations.handover import Handover
from outbox import db
from tests.support.api import Api, ok, refused
from tests.support.exits import LEAVE, RESIGNATION, RESIGNATIONS, executor_of, told
from tests.support.factories import (
    add_office,
    configure,
    dismiss,
    give_notice,
    hire,
    membership_of,
    office_head,
    office_manager,
    open_deal,
    pause,
    promote,
    reach_the_moment,
    schedule,
)
from tests.support.gateway import Gateway
from tests.support.jobs import retries_fall_due, run_due, run_due_exits
from tests.support.pipeline import emitted
from tests.support.races import queued_on, race

TERMINATIONS = "pin.identity.scheduled-termination-changed.v1"


def in_days(days):
    return (db.now() + timedelta(days=days)).isoformat()


def statuses(topic=RESIGNATIONS):
    return [event["Status"] for event in emitted(topic)]


def test_the_agent_works_until_the_moment_and_then_has_left_by_choice(agency, agent):
    check = {"companyId": agency.id, "permission": "crm.processes.work"}
    when = (db.now() + timedelta(days=14)).replace(microsecond=0)
    given = ok(Api(agent).post(LEAVE, {"effectiveAt": when.isoformat()}), 202)

    assert given["resignation"] == {"effectiveAt": f"{when:%Y-%m-%dT%H:%M:%SZ}"}
    assert (given["status"], given["scheduledTermination"]) == ("Active", None)
    run_due()
    assert Api(agent).get("access/check", check).status_code == 204

    moment = reach_the_moment()
    assert Api(agent).get("access/check", check).status_code == 403
    run_due()

    ended = membership_of(agent, agency)
    assert (ended.left_at, ended.leave_reason, ended.updated_by_user) == (
        moment,
        "SelfLeave",
        agent,
    )
    assert statuses() == ["Scheduled", "Done"]
    assert statuses(TERMINATIONS) == []
    log = AuditEntry.objects.filter(subject=agent).order_by("-id")[:2]
    assert [entry.action for entry in log] == ["membership.left", "resignation.given"]


def test_only_its_author_withdraws_it_and_only_before_its_moment(agency, head, agent):
    withdraw = f"{RESIGNATION}?companyId={agency.id}"
    give_notice(agency, agent)
    cancel = f"companies/{agency.id}/agents/{agent.id}/scheduled-termination"
    assert refused(Api(head).call("DELETE", cancel)) == (404, "NOT_FOUND")
    promote(agency, agent)

    ok(Api(agent).call("DELETE", withdraw), 204)
    assert refused(Api(agent).call("DELETE", withdraw)) == (404, "NOT_FOUND")

    give_notice(agency, agent)
    reach_the_moment()
    assert refused(Api(agent).call("DELETE", withdraw)) == (404, "IDENTITY_MEMBERSHIP_NOT_ACTIVE")
    assert statuses() == ["Scheduled", "Cancelled", "Scheduled"]


@pytest.mark.parametrize(("days", "status"), [(-1, 400), (-0.001, 200), (400, 400)])
def test_a_moment_is_from_about_now_to_a_year_ahead(agent, days, status):
    assert Api(agent).post(LEAVE, {"effectiveAt": in_days(days)}).status_code == status


def test_of_two_notices_at_once_one_is_refused(agency, agent):
    outcomes = queued_on(agent, *[lambda: give_notice(agency, agent)] * 2)
    assert [isinstance(each, ResignationAlreadyGiven) for each in outcomes] == [False, True]


@pytest.mark.parametrize(
    ("first", "reason", "of_notice", "of_termination"),
    [
        (Resignation, "SelfLeave", "Done", "Superseded"),
        (ScheduledTermination, "ExcludedByAgency", "Superseded", "Done"),
    ],
)
def test_of_a_notice_and_a_termination_the_earlier_takes_effect_however_late_the_timers(
    agency, agent, first, reason, of_notice, of_termination
):
    give_notice(agency, agent)
    schedule(agency, agent)
    moment = reach_the_moment(first)
    reach_the_moment(*{Resignation, ScheduledTermination} - {first})

    run_due()

    ended = membership_of(agent, agency)
    assert (ended.left_at, ended.leave_reason) == (moment, reason)
    assert statuses()[1:] == [of_notice]
    assert statuses(TERMINATIONS)[1:] == [of_termination]


@pytest.mark.parametrize("has_gone", [False, True])
def test_when_both_are_due_the_notice_takes_effect_with_the_managers_successors(
    agency, agent, has_gone
):
    own, managers_choice, deal = hire(agency), hire(agency), open_deal(agency, agent)
    give_notice(agency, agent, handover=Handover(own.id))
    schedule(agency, agent, handover=Handover(managers_choice.id), note="Misconduct")
    if has_gone:
        dismiss(agency, managers_choice)
    reach_the_moment()

    run_due()

    assert executor_of(deal) == (agency.head if has_gone else managers_choice).id
    assert statuses(TERMINATIONS) == ["Scheduled", "Superseded"]
    assert AuditEntry.objects.get(action="membership.left").data["note"] == ""


def test_a_termination_that_is_held_up_waits_no_longer_than_a_notice(agency, head, agent):
    give_notice(agency, agent)
    schedule(agency, agent)
    deal = open_deal(agency, agent)
    moment = reach_the_moment(ScheduledTermination)
    run_due()
    assert membership_of(agent, agency).status == "Active"

    reach_the_moment(Resignation)
    run_due()

    ended = membership_of(agent, agency)
    assert (ended.left_at, ended.leave_reason) == (moment, "ExcludedByAgency")
    assert executor_of(deal) == head.id


def test_a_manager_can_terminate_sooner_but_not_rewrite_a_notice_that_has_taken_effect(agency):
    sooner, later = hire(agency), hire(agency)
    give_notice(agency, later)
    reach_the_moment()
    give_notice(agency, sooner)

    assert dismiss(agency, sooner).leave_reason == "ExcludedByAgency"
    assert dismiss(agency, later, by_agreement=True).leave_reason == "SelfLeave"
    assert not membership_of(later, agency).card.by_agreement


def test_a_notice_is_refused_once_a_termination_has_taken_effect(agency, agent):
    schedule(agency, agent)
    reach_the_moment()
    with pytest.raises(MembershipNotActive):
        give_notice(agency, agent)


def test_a_head_who_has_given_notice_does_not_count_as_remaining(agency, head):
    first, second = hire(agency), hire(agency)
    for each in (first, second):
        promote(agency, each)
    managers.remove_manager(actor=head, company_id=agency.id, user_id=head.id)

    outcomes = race(lambda: give_notice(agency, first), lambda: give_notice(agency, second))

    assert sorted(isinstance(each, LastAgencyHead) for each in outcomes) == [False, True]
    staying = first if isinstance(outcomes[0], LastAgencyHead) else second
    with pytest.raises(LastAgencyHead):
        leave.leave_agency(actor=staying)


def test_work_with_no_successor_falls_to_the_head_of_the_office_and_is_listed(
    agency, head, pipeline
):
    north = add_office(agency, "Север")
    senior, _junior = office_head(agency, north), office_head(agency, north)
    agent, stays, goes = hire(agency, card={"office": "Север"}), hire(agency), hire(agency)
    kept, orphaned = open_deal(agency, agent), open_deal(agency, agent)
    give_notice(agency, agent, handover=Handover(None, {kept.id: stays.id, orphaned.id: goes.id}))
    dismiss(agency, goes)
    unnamed = open_deal(agency, agent)

    reach_the_moment()
    run_due()
    pipeline.drain()

    assert [executor_of(d) for d in (kept, orphaned, unnamed)] == [stays.id, senior.id, senior.id]
    assert set(Process.objects.filter(needs_reassignment=True)) == {orphaned, unnamed}
    assert told(senior, "reassignment_needed") == [
        f"{agent.full_name} has left {agency.name}, and their live work has passed to you. "
        "Reassign it. Leads, deals and fixations: 2."
    ]
    handed = Api(head).results(f"companies/{agency.id}/agents/{agent.id}/handed-work")
    assert sorted(each["fallback"] for each in handed) == [False, True, True]


def test_the_fallback_is_never_the_leaver_or_someone_who_is_paused(agency, head):
    north = add_office(agency, "Север")
    agent, role = hire(agency, card={"office": "Север"}), {"role": "office_head"}
    ids = {"company_id": agency.id, "user_id": agent.id, "office_ids": [north.id]}
    managers.appoint_manager(actor=head, **ids, **role)
    pause(agency, office_head(agency, north))
    deal = open_deal(agency, agent)
    give_notice(agency, agent)

    reach_the_moment()
    run_due()

    assert executor_of(deal) == head.id


def test_a_paused_agent_may_resign_but_names_nobody(agency, head, agent):
    deal = open_deal(agency, agent)
    pause(agency, agent)
    body = {"effectiveAt": in_days(3)}

    assert Api(agent).post(LEAVE, body | {"successorAgentUserId": head.id}).status_code == 400
    ok(Api(agent).post(LEAVE, body), 202)
    reach_the_moment()
    run_due()

    assert executor_of(deal) == head.id
    assert membership_of(agent, agency).status == "Left"


def test_a_manager_names_the_successors_in_place_of_the_agents(agency, head, agent):
    friend, colleague, deal = hire(agency), hire(agency), open_deal(agency, agent)
    route = f"companies/{agency.id}/agents/{agent.id}/successors"
    assert Api(head).call("PUT", route, {}).status_code == 404
    give_notice(agency, agent, handover=Handover(friend.id))

    assert Api(head).call("PUT", route, {"successorAgentUserId": agent.id}).status_code == 400
    ok(Api(head).call("PUT", route, {"successorAgentUserId": colleague.id}))
    reach_the_moment()
    run_due()

    assert executor_of(deal) == colleague.id


def test_a_timer_that_waited_while_others_were_named_gives_the_work_to_those(agency, head, agent):
    first, second, deal = hire(agency), hire(agency), open_deal(agency, agent)
    give_notice(agency, agent, handover=Handover(first.id))
    reach_the_moment()
    ids = {"actor": head, "company_id": agency.id, "agent_user_id": agent.id}

    queued_on(
        agent,
        lambda: terminate.name_successors(**ids, handover=Handover(second.id)),
        run_due_exits,
    )
    run_due()

    assert executor_of(deal) == second.id


@pytest.mark.parametrize("route", [LEAVE, "me/become-investor"])
def test_where_managers_choose_the_agent_names_nobody(agency, head, agent, route):
    friend, deal = hire(agency), open_deal(agency, agent)
    assert refused(Api(agent).post(route)) == (409, "IDENTITY_AGENT_HAS_ACTIVE_PROCESSES")
    ok(Api(head).patch(f"companies/{agency.id}", {"managersChooseSuccessors": True}))

    naming = {"handover": [{"processId": deal.id, "agentUserId": friend.id}]}
    assert refused(Api(agent).post(route, naming)) == (400, "VALIDATION_FAILED")
    ok(Api(agent).post(route))

    assert executor_of(deal) == head.id
    assert Process.objects.get().needs_reassignment


def test_where_managers_choose_only_their_choice_counts(agency, head):
    early, hasty, friend, chosen = (hire(agency) for _ in range(4))
    deals = open_deal(agency, early), open_deal(agency, hasty)
    give_notice(agency, early, handover=Handover(friend.id))
    configure(agency, managers_choose_successors=True)
    later = {"effectiveAt": in_days(3)}
    assert Api(hasty).post(LEAVE, later | {"successorAgentUserId": friend.id}).status_code == 400
    give_notice(agency, hasty)
    ids = {"actor": head, "company_id": agency.id, "agent_user_id": hasty.id}
    terminate.name_successors(**ids, handover=Handover(chosen.id))

    leave.leave_agency(actor=hasty)
    reach_the_moment()
    run_due()

    assert [executor_of(deal) for deal in deals] == [head.id, chosen.id]


def test_with_an_outside_crm_down_access_stops_and_the_exit_keeps_its_moment(
    agency, head, agent, settings, pipeline
):
    work = {"processes": [{"id": str(agent.id), "kind": "Deal", "title": "Иванов, квартира"}]}
    with Gateway() as crm:
        settings.EXECUTOR_GUARD = "memberships.ports.guards.HttpGuard"
        settings.PIN_EXECUTOR_GUARD = f"http://{crm.address}"
        crm.answer = lambda path, body: (503, {})
        give_notice(agency, agent)
        moment = reach_the_moment()
        run_due()

        assert membership_of(agent, agency).status == "Active"
        assert emitted("pin.identity.access.v1")[-1]["WithheldIn"] == [str(agency.id)]

        crm.answer = lambda path, body: (200, work)
        retries_fall_due()
        run_due()
    pipeline.drain()

    assert membership_of(agent, agency).left_at == moment
    [move] = crm.requests[-1][1]["handover"]
    assert (move["agentUserId"], move["needsReassignment"]) == (str(head.id), True)
    [text] = told(head, "reassignment_needed")
    assert text[-3:] == " 1."
    assert "Иванов" not in text


def test_the_managers_hear_of_a_notice_and_its_withdrawal_and_the_notice_is_texted(
    agency, head, agent, pipeline, sms
):
    administrator = office_manager(agency)
    pipeline.deliver()
    sms.requests.clear()
    give_notice(agency, agent), pipeline.deliver()
    leave.withdraw_notice(actor=agent), pipeline.deliver()

    for manager in (head, administrator):
        [given] = told(manager, "resignation_given")
        assert given.startswith(f"{agent.full_name} has given notice, and leaves {agency.name} on")
        assert told(manager, "resignation_withdrawn") == [
            f"{agent.full_name} has withdrawn their notice to {agency.name}."
        ]
        assert [text.partition(" http")[0] for text in sms.to(manager.phone)] == [given]
    assert sms.to(agent.phone) == []


@pytest.mark.parametrize("days", [0, 3])
def test_parting_by_agreement_is_an_exclusion_in_the_event_and_a_choice_on_the_card(
    agency, head, agent, pipeline, sms, days
):
    pipeline.deliver()
    body = {"byAgreement": True, "effectiveAt": in_days(days)}
    Api(head).post(f"companies/{agency.id}/agents/{agent.id}/terminate", body)
    pipeline.deliver()
    reach_the_moment()
    run_due()
    pipeline.deliver()

    ended = ok(Api(head).get(f"companies/{agency.id}/agents/{agent.id}"))
    assert (ended["leaveReason"], emitted()[-1]["Reason"]) == ("ExcludedByAgency",) * 2
    assert (ended["card"]["endReason"], ended["card"]["byAgreement"]) == ("SelfLeave", True)
    texts = sms.to(agent.phone)
    assert texts[-1].startswith(f"Your work with {agency.name} has ended.")
    log = [entry["text"] for entry in Api(head).results(f"companies/{agency.id}/audit-log")]
    assert [text for text in texts + log if "erminat" in text] == []
    assert len(texts) == (2 if days else 1)
