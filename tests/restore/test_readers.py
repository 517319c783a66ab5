"""A reader that follows the manual ends in agreement, and money that was lost is listed."""

from datetime import timedelta
from decimal import Decimal
from uuid import uuid4

import pytest

from consumers.rewards import operations as rewards
from consumers.rewards.models import Commission
from consumers.webhooks import operations as webhooks
from consumers.webhooks import recovery
from memberships.auth import credentials
from memberships.backoffice.base.components import url
from memberships.contracts import AccessChanged, UserChanged
from memberships.operations.import_history import Period, import_history
from memberships.restore.confirmation import confirm_restore
from outbox import db
from tests.support import factories as make
from tests.support.api import Api, ok, refused
from tests.support.pipeline import emitted
from tests.support.restore import anew, recover
from tests.support.sign_in import signed_in
from tests.support.webhooks import send_all


def test_a_webhook_never_gets_a_version_twice(backup, pipeline, agency, agent, operator, program):
    details = {"url": f"http://{program.address}/", "wanted": [AccessChanged.topic]}
    endpoint, _secret = webhooks.add(actor=operator, company_id=None, **details)
    backup.take()
    make.pause(agency, agent), make.resume(agency, agent), send_all(pipeline)

    backup.restore()
    recovery.resume(endpoint_id=endpoint.id)
    anew(agency.head), make.dismiss(agency, agent), send_all(pipeline)

    told = [body["data"] for _path, body, _headers in program.requests]
    assert [each["Version"] for each in told[:3]] == [3, 4, 5]
    assert [each["Version"] > 5 for each in told[3:]] == [True]
    assert [role["CompanyId"] for role in told[-1]["Roles"]] == [None]


@pytest.mark.parametrize("has_old_journal", [False, True])
def test_with_no_record_or_an_old_one_every_version_passes_any_that_was_seen(
    copy, pipeline, agency, agent, has_old_journal
):
    if has_old_journal:
        pipeline.drain()
    copy("pin", "backup")
    make.pause(agency, agent), make.resume(agency, agent)
    seen = anew(agent).access_version
    copy("backup", "pin")

    recover()
    anew(agency.head), make.dismiss(agency, agent)

    assert emitted(AccessChanged.topic, key=str(agent.id))[-1]["Version"] > seen


def test_an_account_that_is_made_again_under_its_id_has_higher_versions(backup):
    backup.take()
    id_ = make.UserFactory(user_id=uuid4()).id

    backup.restore()
    make.UserFactory(user_id=id_)

    for topic in (UserChanged.topic, AccessChanged.topic):
        told = [(each["Version"], each["Status"]) for each in emitted(topic, key=str(id_))]
        assert told == [(2, "Blocked"), (3, "Active")]


def test_a_paused_agent_whom_the_backup_lacks_ends_with_no_role_of_any_kind(backup, agency):
    backup.take()
    make.pause(agency, newcomer := make.hire(agency))

    backup.restore()

    last = emitted(AccessChanged.topic, key=str(newcomer.id))[-1]
    assert (last["Roles"], last["WithheldIn"], last["WithheldRoles"]) == ([], [], [])


@pytest.mark.parametrize("sends_since", [True, False])
def test_a_source_that_sends_everything_again_gets_its_commission(
    backup, pipeline, agency, settings, sends_since
):
    settings.PIN_CONSUMERS = ["rewards"]
    settings.EXECUTOR_GUARD = "memberships.ports.guards.NoGuard"
    source = Api(token=credentials.issue_credential(name="source", is_source=True))
    agent, since = make.UserFactory(), db.now() - timedelta(days=2)
    deal = {"id": "1", "executorUserId": agent.id, "outcome": "Won", "commission": "700"}
    deal["closedAt"] = (since + timedelta(days=1)).isoformat()

    def put(**body):
        ok(source.call("PUT", f"companies/{agency.id}/agents/{agent.id}", body), 201)

    def report():
        return source.post(f"companies/{agency.id}/closed-deals", deal)

    backup.take()
    put(since=since.isoformat()), ok(report(), 202), pipeline.drain()

    backup.restore()
    credentials.resume_credential(name="source")
    confirm_restore(actor=anew(agency.head), company_id=agency.id)

    if sends_since:
        put(since=since.isoformat())
    else:
        put()
        assert refused(report()) == (409, "CRM_DEAL_NOT_COVERED")
        earlier = since, make.membership_of(agent, agency).joined_at, "SelfLeave"
        import_history(company_id=agency.id, periods=[Period(1, agent.phone, "", *earlier)])
    ok(report(), 202), pipeline.drain()

    assert list(Commission.objects.values_list("status", "amount")) == [("Accrued", 700)]
    told = [(each["Version"], each["Outcome"]) for each in emitted("pin.crm.deal-closed.v1")]
    assert told == [(2, "Undone"), (3, "Won")]


def test_a_lost_payment_and_adjustment_are_listed_for_the_head(backup, agency, head, agent):
    deal = make.win_deal(agency, agent, "1000", title="Flat 9")
    backup.take()
    ids = {"actor": head, "company_id": agency.id, "commission_id": deal.id}
    rewards.pay_commission(**ids)
    rewards.adjust_commission(**ids, amount=Decimal(250), note="A bonus")

    backup.restore()

    page = signed_in(anew(head)).get(url("confirm_restore", agency.id)).text
    assert "The restore lost a payment of 1,000.00\xa0RUB" in page
    assert "The restore lost an adjustment by 250.00\xa0RUB" in page
    assert f"{agent.full_name}, “Flat 9”" in page
