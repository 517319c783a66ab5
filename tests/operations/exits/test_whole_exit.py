from consumers import integrity
from consumers.crm.models import Process, RosterEntry
from consumers.models import DeadLetter
from consumers.rewards.models import Commission
from tests.support.api import Api, ok, refused
from tests.support.factories import AgencyFactory, hire
from tests.support.pipeline import emitted

CRM = "/api/agent/crm"


def test_an_agent_in_two_agencies_hands_over_leaves_one_and_rejoins(any_transport, pipeline):
    north, south = AgencyFactory(), AgencyFactory()
    agent, colleague = hire(south, hire(north)), hire(north)
    me, mate, head = Api(agent), Api(colleague), Api(north.head)

    def create(api, kind, title, agency):
        return ok(api.post(f"{CRM}/{kind}?companyId={agency.id}", {"title": title}), 201)["id"]

    def state():
        pipeline.drain()
        performance = {row["companyId"]: row for row in me.results("me/performance")}
        check = "access/check?permission=crm.processes.work&companyId="
        roster = RosterEntry.objects.filter(agent_user_id=agent.id, status="Active")
        return {
            "roster": {entry.company_id for entry in roster},
            "accrues": {a.id for a in (north, south) if performance[str(a.id)]["mayAccrue"]},
            "access": {
                a.id for a in (north, south) if me.get(check + str(a.id)).status_code == 204
            },
            "chats": {chat["id"] for chat in me.results("me/chats")},
            "earned": performance[str(north.id)]["earned"],
            "told": sorted(notice["kind"] for notice in me.results("me/notifications")),
            "statistics": ok(me.get(f"{CRM}/statistics")),
        }

    def history():
        stamps = Process.objects.values_list(
            "id", "origin_agency_company_id", "origin_agent_user_id"
        )
        return set(stamps), list(Commission.objects.values())

    won, live = create(me, "deals", "Won", north), create(me, "deals", "Live", north)
    elsewhere, shared = create(me, "leads", "South", south), create(mate, "leads", "Shared", north)
    ok(me.post(f"{CRM}/deals/{won}/close", {"outcome": "Won", "commission": "150000.00"}))
    ok(
        mate.post(
            f"{CRM}/leads/{shared}/participants", {"agentUserId": agent.id, "role": "CoAgent"}
        ),
        201,
    )
    task = {"type": "Meeting", "dueAt": "2099-01-01T10:00:00+03:00", "assigneeUserId": agent.id}
    ok(mate.post(f"{CRM}/leads/{shared}/tasks", task), 201)
    both = {north.id, south.id}
    before = state()
    assert before == {
        "roster": both,
        "accrues": both,
        "access": both,
        "chats": {won, live, elsewhere, shared},
        "earned": "150000.00",
        "told": ["joined", "joined"],
        "statistics": {"leads": 1, "deals": 2, "dealsWon": 1, "fixations": 0},
    }
    past = history()
    assert {(str(id_), agency, origin) for id_, agency, origin in past[0]} == {
        (won, north.id, agent.id),
        (live, north.id, agent.id),
        (elsewhere, south.id, agent.id),
        (shared, north.id, colleague.id),
    }
    assert [(str(c["id"]), c["status"], c["amount"]) for c in past[1]] == [(won, "Accrued", 150000)]

    blocked = me.post("me/agency-membership/leave", {"companyId": north.id})
    assert refused(blocked) == (409, "IDENTITY_AGENT_HAS_ACTIVE_PROCESSES")
    assert blocked.json()["processes"] == [{"id": live, "kind": "Deal", "title": "Live"}]
    assert state() == before

    handover = [{"processId": live, "agentUserId": colleague.id}]
    ok(me.post("me/agency-membership/leave", {"companyId": north.id, "handover": handover}))
    # No consumer has run yet.
    assert refused(me.get(f"{CRM}/leads/{shared}")) == (404, "NOT_FOUND")
    assert [chat["id"] for chat in me.results("me/chats")] == [elsewhere]
    assert ok(mate.get(f"{CRM}/deals/{live}"))["executorAgentUserId"] == str(colleague.id)

    only_south = dict.fromkeys(["roster", "accrues", "access"], {south.id})  # noqa: RUF024
    gone = before | only_south | {"chats": {elsewhere}, "told": ["joined", "joined", "left"]}
    assert state() == gone
    assert [t["assigneeUserId"] for t in mate.results(f"{CRM}/leads/{shared}/tasks")] == [
        str(colleague.id)
    ]
    assert ok(head.get(f"{CRM}/leads/{shared}"))["participants"][1]["removedAt"]
    assert len(emitted("pin.crm.lead-participants-changed.v1", key=shared)[-1]["Participants"]) == 1
    assert {len(chat["members"]) for chat in mate.results("me/chats")} == {1}
    assert head.results("me/notifications")[0]["kind"] == "left"

    hire(north, agent)
    assert state() == before | {"chats": {elsewhere}, "told": ["joined"] * 3 + ["left"]}
    assert me.results(f"{CRM}/deals", companyId=north.id) == []
    assert history() == past
    assert not DeadLetter.objects.exists()
    assert not any(integrity.check())
