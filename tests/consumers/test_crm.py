"""Who may change a process, what the log says of it, and who then sees it."""

from consumers.crm import operations as crm
from memberships import queries
from memberships.models import AuditEntry
from outbox import db
from tests.support.api import Api, ok, refused
from tests.support.factories import foreign_exit, hire, open_deal
from tests.support.pipeline import deliver

DEALS = "/api/agent/crm/deals"


def logged(agency):
    entries = AuditEntry.objects.filter(company=agency, action__startswith="work.").order_by("id")
    queries.add_audit_texts(entries)
    return [entry.text for entry in entries]


def give_task(giver, deal, assignee):
    task = {"type": "Meeting", "dueAt": "2099-01-01T00:00Z", "assigneeUserId": assignee.id}
    return Api(giver).post(f"{DEALS}/{deal.id}/tasks", task)


def test_the_operator_lists_and_reassigns_as_a_head_would(agency, head, agent, operator):
    deal, api = open_deal(agency, agent), Api(operator)

    assert len(api.results(DEALS, companyId=agency.id)) == 1
    path = f"{DEALS}/{deal.id}/executor?companyId={agency.id}"
    assert ok(api.call("PUT", path, {"agentUserId": head.id}))["executorAgentUserId"] == str(
        head.id
    )
    assert refused(api.get(DEALS)) == (400, "VALIDATION_FAILED")


def test_what_one_person_does_to_anothers_work_is_in_the_log(agency, head, agent):
    deal, other = open_deal(agency, agent), hire(agency)

    crm.assign_executor(actor=head, seen=deal, user_id=other.id)
    crm.assign_role(actor=other, seen=deal, role="Responsible", user_id=agent.id)
    crm.assign_role(actor=head, seen=deal, role="Responsible", user_id=None)
    crm.close_process(actor=head, seen=deal, outcome="Lost", commission=None)

    assert logged(agency) == [
        f"{head} made {other} the Executor of “Flat 12”.",
        f"{other} added {agent} to “Flat 12”.",
        f"{head} took {agent} off “Flat 12”.",
        f"{head} closed “Flat 12”, whose Executor was {other}.",
    ]


def test_work_that_falls_to_a_head_is_in_the_log(agency, head, agent):
    open_deal(agency, agent)
    deliver(foreign_exit(agent, agency, db.now()))
    assert logged(agency) == [f"The platform made {head} the Executor of “Flat 12”."]


def test_a_task_shows_its_assignee_the_process_until_it_is_done(agency, agent):
    deal, outsider = open_deal(agency, agent), hire(agency)
    api, tasks = Api(outsider), f"{DEALS}/{deal.id}/tasks"

    task = ok(give_task(agent, deal, outsider), 201)

    assert len(api.results(DEALS)) == 1
    assert api.results(tasks) == [task]
    assert refused(api.post(f"{DEALS}/{deal.id}/close", {"outcome": "Lost"}))[0] == 403
    ok(api.post(f"{tasks}/{task['id']}/complete"))
    assert api.results(DEALS) == []


def test_a_replaced_responsible_still_sees_their_open_task(agency, agent):
    deal, former = open_deal(agency, agent), hire(agency)
    crm.assign_role(actor=agent, seen=deal, role="Responsible", user_id=former.id)
    task = ok(give_task(agent, deal, former), 201)

    crm.assign_role(actor=agent, seen=deal, role="Responsible", user_id=None)

    assert Api(former).results(f"{DEALS}/{deal.id}/tasks") == [task]


def test_only_a_lead_lets_an_outsider_in_by_a_task(agency, agent):
    deal, helper = open_deal(agency, agent), hire(agency)
    crm.assign_role(actor=agent, seen=deal, role="CoAgent", user_id=helper.id)

    assert "assigneeUserId" in give_task(helper, deal, hire(agency)).json()["errors"]
    ok(give_task(helper, deal, agent), 201)
