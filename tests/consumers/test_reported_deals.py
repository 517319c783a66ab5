from datetime import timedelta
from functools import partial

import pytest
from django.test import Client

from consumers import integrity
from consumers.definition import enabled
from consumers.rewards.models import Commission
from memberships.auth import credentials
from memberships.portal.pages import url
from outbox import db
from tests.support.api import Api, ok, refused
from tests.support.factories import UserFactory, dismiss, hire, membership_of, proof_of, win_deal
from tests.support.pipeline import emitted
from tests.support.races import race
from tests.support.servers import triggers_off
from tests.support.sign_in import at_home

CLOSED = "pin.crm.deal-closed.v1"


@pytest.fixture
def report(agency, agent, settings):
    settings.PIN_CONSUMERS = ["rewards"]
    settings.EXECUTOR_GUARD = "memberships.ports.guards.NoGuard"
    settings.PROCESS_TITLES = "consumers.crm.reported.titles"
    api = Api(token=credentials.issue_credential(name="crm", can_write=True))
    won = {"id": "5001", "executorUserId": agent.id, "outcome": "Won", "commission": "1200.50"}
    won["closedAt"] = db.now().isoformat()
    return lambda **other: api.post(f"companies/{agency.id}/closed-deals", won | other)


def test_it_is_published_once_and_stays_on_the_agents_record(report, agency, head, agent, pipeline):
    dismiss(agency, agent)
    first, *repeats = (
        ok(each, 202) for each in race(report, partial(report, commission="1200.5"), report)
    )
    assert repeats == [first, first]
    assert first["membershipId"] == str(membership_of(agent, agency).id)
    assert refused(report(commission="1")) == (409, "CRM_DEAL_ALREADY_REPORTED")
    pipeline.drain()

    assert [each["DealId"] for each in emitted(CLOSED)] == [first["dealId"]]
    [listed] = Api(head).results(f"companies/{agency.id}/commissions")
    assert (listed["status"], listed["amount"], listed["dealTitle"]) == (
        "Accrued",
        "1200.50",
        "5001",
    )
    tables = {t.title: t.rows for t in at_home(agent).get(url("record")).context["tables"]}
    assert tables["Work in all agencies"] == [[1]]
    assert tables["My commissions"][0][1] == "1,200.50\xa0RUB"
    assert "Deals won" in Client().get(proof_of(agent, statistics=True).url).text


def test_its_membership_is_the_one_that_covers_its_moment(report, agency, agent, pipeline):
    ended = dismiss(agency, agent)
    hire(agency, agent)
    found = [
        ok(report(id=n, closedAt=at.isoformat()), 202)["membershipId"]
        for n, at in enumerate([ended.joined_at, db.now()])
    ]
    assert found == [str(ended.id), str(membership_of(agent, agency).id)]

    between = {"id": "between", "closedAt": ended.left_at.isoformat()}
    assert refused(report(**between)) == (409, "CRM_DEAL_NOT_COVERED")
    assert ok(report(**between, outcome="Lost", commission=None), 202)["membershipId"] is None
    assert ok(report(id="own", executorUserId=agency.head.id), 202)["membershipId"] is None
    pipeline.drain()
    statuses = Commission.objects.order_by("closed_at").values_list("status", flat=True)
    assert sorted(statuses) == ["Accrued", "Accrued", "NotAccrued"]


def test_what_is_refused(report):
    for field, value in [
        ("closedAt", (db.now() + timedelta(minutes=2)).isoformat()),
        ("executorUserId", UserFactory().id),
        ("id", " 1"),
    ]:
        assert list(report(**{field: value}).json()["errors"]) == [field]
    assert list(report(outcome="Lost").json()["errors"]) == ["commission"]
    assert emitted(CLOSED) == []
    ok(report(outcome="Lost", commission="0"), 202)


def test_its_agent_is_not_erased_before_it_has_been_heard_of(report, agency, agent, operator):
    ok(report(), 202)
    dismiss(agency, agent)
    assert refused(Api(operator).post(f"users/{agent.id}/erase")) == (409, "IDENTITY_USER_IS_OWED")


def test_a_resync_reads_them_with_the_bundled_crms_own(
    agency, agent, request, pipeline, settings, monkeypatch
):
    win_deal(agency, agent, "7.00")
    pipeline.drain()
    every, report = settings.PIN_CONSUMERS, request.getfixturevalue("report")
    for number in range(3):
        ok(report(id=number), 202)
    pipeline.drain()
    monkeypatch.setattr(integrity, "CHUNK", 2)

    for settings.PIN_CONSUMERS in (["rewards"], every):
        with triggers_off():
            Commission.objects.filter(id__in=Commission.objects.values("id")[:3]).delete()
        integrity.resync(enabled()["rewards"])
        assert sorted(str(each.earned) for each in Commission.objects.all()) == [
            *["1200.50"] * 3,
            "7.00",
        ]


def test_a_clock_that_is_a_little_ahead_costs_no_commission(report, agency, agent, pipeline):
    deal = {"closedAt": (db.now() + timedelta(seconds=50)).isoformat(), "commission": "120000.0000"}
    first = ok(report(**deal), 202)
    dismiss(agency, agent), pipeline.drain()

    assert ok(report(**deal), 202) == first
    assert list(Commission.objects.values_list("status", "amount")) == [("Accrued", 120_000)]
    assert report(id="2", commission="1.0010").status_code == 400
