from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from consumers.crm import operations as crm
from consumers.crm.models import Participant, Task
from memberships.backoffice.base.components import url
from memberships.operations import accounts
from memberships.operations.handover import Handover
from outbox import db
from tests.support.api import Api
from tests.support.exits import executor_of, told
from tests.support.factories import (
    bring_back,
    dismiss,
    give_notice,
    hire,
    membership_of,
    open_deal,
    reach_the_moment,
    schedule,
)
from tests.support.forms import Tab
from tests.support.jobs import run_due
from tests.support.sign_in import at_home, signed_in


def typed(moment, agency):
    return f"{timezone.localtime(moment, agency.zone):%d.%m.%Y %H:%M}"


@pytest.mark.parametrize("is_scheduled", [False, True])
def test_equal_shares_are_equal_over_all_the_ticked_agents(agency, head, is_scheduled):
    leavers, successors = [hire(agency) for _ in range(4)], [hire(agency) for _ in range(3)]
    deals = [
        open_deal(agency, a) for a, n in zip(leavers, [2, 1, 2, 2], strict=True) for _ in range(n)
    ]
    ticked = "&".join(f"id={membership_of(each, agency).id}" for each in leavers)
    tab = Tab(signed_in(head), f"{url('terminate_many', agency.id)}?{ticked}")
    assert sorted(row[-1] for row in tab.page.context["panels"][0].rows) == [1, 2, 2, 2]
    later = {"when": "later", "effective_at": typed(db.now() + timedelta(days=1), agency)}

    chosen = [each.id for each in successors]
    tab.press(successor=chosen, **later if is_scheduled else {})
    for leaver in leavers if is_scheduled else ():  # Naming the same people again changes nothing.
        period_id = membership_of(leaver, agency).id
        assert "One of: " in tab.client.get(url("exit", agency.id, period_id)).text
        Tab(tab.client, url("successors", agency.id, period_id)).press(nearby=chosen)
    reach_the_moment()
    run_due()

    shares = Counter(map(executor_of, deals))
    assert [shares[each.id] for each in successors] == [3, 2, 2]


def test_each_successor_is_told_once_with_the_count_and_no_clients_name(agency, agent, pipeline):
    first, second = hire(agency), hire(agency)
    for kind in ("Deal", "Lead", "Lead"):
        open_deal(agency, agent, "Иванов", kind)
    dismiss(agency, agent, handover=Handover(shared_among=(first.id, second.id)))
    pipeline.drain()

    text = f"{agent.full_name} has left {agency.name}, and you have taken over work of theirs."
    assert told(first, "work_handed_over") == [f"{text} Leads, deals and fixations: 2."]
    assert told(second, "work_handed_over") == [f"{text} Leads, deals and fixations: 1."]


def test_an_items_own_successor_who_has_gone_is_replaced_by_the_common_one(agency, agent):
    common, own, deal = hire(agency), hire(agency), open_deal(agency, agent)
    schedule(agency, agent, handover=Handover(common.id, {deal.id: own.id}))
    dismiss(agency, own)

    reach_the_moment()
    run_due()

    assert executor_of(deal) == common.id
    assert membership_of(agent, agency).status == "Left"


def test_the_pages_say_who_will_take_the_work_and_that_it_will_be_held_up(agency, head, agent):
    heir, office = hire(agency, full_name="Наследник"), signed_in(head)
    open_deal(agency, agent)
    schedule(agency, agent, handover=Handover(heir.id))
    page, home = url("agent", agency.id, agent.id), url("home", agency.id)
    [[work]] = [each.panels for each in office.get(page).context["sections"] if each.name == "work"]
    assert str(work.rows[0][-1]) == "Наследник"
    assert "held up" not in office.get(page).text + office.get(home).text

    dismiss(agency, heir)

    assert "Named, and will not be able to take it: Наследник." in office.get(page).text
    assert "so the termination will be held up" in office.get(page).text
    assert "will be held up unless you name a successor." in office.get(home).text
    assert "Name a successor" in office.get(url("exits", agency.id)).text


def test_a_later_terminations_successor_is_offered_when_the_notice_names_none(agency, head, agent):
    heir = hire(agency)
    schedule(agency, agent, handover=Handover(heir.id))
    give_notice(agency, agent, days=0.5)
    page = signed_in(head).get(url("successors", agency.id, membership_of(agent, agency).id))
    assert page.context["form"]["nearby"].value() == [heir.id]


@pytest.mark.parametrize("page", ["terminate", "successors"])
def test_the_form_of_a_held_up_termination_keeps_the_earlier_choices(agency, head, agent, page):
    own, gone = hire(agency), hire(agency)
    named, other = open_deal(agency, agent), open_deal(agency, agent)
    schedule(agency, agent, handover=Handover(gone.id, {named.id: own.id}), by_agreement=True)
    dismiss(agency, gone)
    reach_the_moment()
    run_due()

    tab = Tab(signed_in(head), url(page, agency.id, membership_of(agent, agency).id))
    tab.press(successor=[head.id])
    run_due()

    assert executor_of(named) == own.id
    assert executor_of(other) == head.id
    assert membership_of(agent, agency).card.by_agreement


def test_a_moment_that_has_just_passed_is_warned_of(agency, head, agent):
    tab = Tab(signed_in(head), url("terminate", agency.id, membership_of(agent, agency).id))
    past = {"when": "later", "effective_at": typed(db.now() - timedelta(minutes=2), agency)}

    assert "That moment has already passed" in tab.press(**past)
    assert membership_of(agent, agency).status == "Active"
    tab.press(**past)
    assert membership_of(agent, agency).status == "Left"


@pytest.mark.parametrize("keeps_up", [True, False])
def test_a_reinstatement_gives_back_parts_in_colleagues_work_and_tasks(
    agency, head, agent, pipeline, keeps_up
):
    colleague, heir = hire(agency), hire(agency)
    shared, led, closed = (open_deal(agency, colleague) for _ in range(3))
    own, passed_on = open_deal(agency, agent), open_deal(agency, agent)
    for deal, role in [(shared, "CoAgent"), (led, "Responsible"), (closed, "Lawyer")]:
        crm.assign_role(actor=colleague, seen=deal, role=role, user_id=agent.id)
    crm.assign_role(actor=agent, seen=own, role="CoAgent", user_id=heir.id)
    for deal in (shared, own, passed_on):
        task = {"task_type": "Meeting", "due_at": db.now(), "assignee_id": agent.id}
        crm.add_task(actor=head, seen=deal, **task)

    dismiss(agency, agent, handover=Handover(heir.id))
    if keeps_up:
        pipeline.drain()
    crm.assign_role(actor=colleague, seen=led, role="Responsible", user_id=heir.id)
    crm.close_process(actor=colleague, seen=closed, outcome="Lost", commission=None)
    crm.assign_executor(actor=head, seen=passed_on, user_id=colleague.id)
    reopened = bring_back(agency, agent)
    pipeline.drain()

    parts = Participant.objects.filter(agent_user_id=agent.id, removed_at=None)
    assert set(parts.values_list("process", "role", "membership_id")) == {
        (shared.id, "CoAgent", reopened.id),
        (own.id, "Executor", reopened.id),
    }
    assert dict(Task.objects.values_list("process", "assignee_user_id")) == {
        shared.id: agent.id,
        own.id: agent.id,
        passed_on.id: colleague.id,
    }
    assert at_home(agent).get("/me/record/").text.count(agency.name) == 1


def test_an_exit_that_follows_a_reinstatement_in_one_batch_leaves_nothing(agency, agent, pipeline):
    colleague = hire(agency)
    deal = open_deal(agency, colleague)
    crm.assign_role(actor=colleague, seen=deal, role="CoAgent", user_id=agent.id)
    dismiss(agency, agent)
    bring_back(agency, agent)
    dismiss(agency, agent)
    pipeline.drain()
    assert not Participant.objects.filter(agent_user_id=agent.id, removed_at=None).exists()

    bring_back(agency, agent)
    pipeline.drain()
    assert Participant.objects.get(agent_user_id=agent.id, removed_at=None).role == "CoAgent"


def test_a_blocked_agents_work_is_listed_and_the_head_is_told(
    agency, head, agent, operator, pipeline
):
    open_deal(agency, agent)
    accounts.block_user(actor=operator, user_id=agent.id)
    pipeline.drain()

    assert "to reassign: 1" in signed_in(head).get(url("home", agency.id)).text
    assert [deal["needsReassignment"] for deal in Api(head).results("/api/agent/crm/deals")] == [
        True
    ]
    [text] = told(head, "agent_blocked")
    assert text.startswith(f"The platform has blocked the account of {agent.full_name}.")

    accounts.unblock_user(actor=operator, user_id=agent.id)
    assert "to reassign" not in signed_in(head).get(url("home", agency.id)).text
