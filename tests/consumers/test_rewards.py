from decimal import Decimal
from functools import partial

import pytest

from consumers import integrity
from consumers.crm import operations as crm
from consumers.crm.models import Process
from consumers.crm.operations import deal_closed
from consumers.rewards.models import Commission, LedgerEntry
from memberships import events
from memberships.models import AuditEntry
from memberships.operations import terminate
from tests.support.api import Api, ok, refused
from tests.support.factories import (
    AgencyFactory,
    dismiss,
    hire,
    membership_of,
    open_deal,
    reach_the_moment,
    schedule,
    win_deal,
)
from tests.support.jobs import run_due_exits
from tests.support.pipeline import deliver
from tests.support.races import race


def test_a_deal_that_arrives_before_its_membership_is_held_and_then_accrued_once(agency, agent):
    win_deal(agency, agent)
    closed = deal_closed(Process.objects.get())

    deliver(closed)
    assert Commission.objects.get().status == "Held"
    deliver(events.snapshot(membership_of(agent, agency)), closed)

    assert Commission.objects.get().status == "Accrued"
    assert ok(Api(agent).get("me/performance"))["totals"]["earned"] == "1000.00"


def test_a_managers_deal_is_listed_with_no_accrual(agency, head, pipeline):
    deal = win_deal(agency, head)
    pipeline.drain()

    [listed] = Api(head).results(f"companies/{agency.id}/commissions")
    assert (listed["status"], listed["earned"]) == ("NotAccrued", "0.00")
    answer = Api(head).post(f"companies/{agency.id}/commissions/{deal.id}/pay")
    assert refused(answer) == (409, "REWARDS_COMMISSION_NOT_ACCRUED")


@pytest.mark.parametrize(("is_cancelled", "status"), [(False, "NotAccrued"), (True, "Accrued")])
def test_a_deal_won_after_a_terminations_moment_waits_for_its_outcome(
    agency, head, agent, pipeline, is_cancelled, status
):
    schedule(agency, agent)
    deal = open_deal(agency, agent)
    reach_the_moment()

    crm.close_process(actor=head, seen=deal, outcome="Won", commission=Decimal(5))
    pipeline.drain()

    assert Commission.objects.get().status == "Held"
    assert not any(integrity.check())

    if is_cancelled:
        terminate.cancel_termination(actor=head, company_id=agency.id, agent_user_id=agent.id)
    run_due_exits()
    pipeline.drain()

    assert Commission.objects.get().status == status


def test_what_was_earned_is_paid_once_even_after_the_exit(agency, head, agent, pipeline):
    deal = win_deal(agency, agent, "150000.10")
    dismiss(agency, agent)
    pipeline.drain()

    pay = partial(Api(head).post, f"companies/{agency.id}/commissions/{deal.id}/pay")
    assert [answer.json()["paid"] for answer in race(pay, pay)] == ["150000.10"] * 2

    assert LedgerEntry.objects.count() == 1
    [own] = Api(agent).results("me/performance")
    assert (own["readOnly"], own["role"], own["paid"]) == (True, None, "150000.10")


def test_an_adjustment_is_a_separate_audited_entry(agency, head, agent, pipeline):
    path = f"companies/{agency.id}/commissions/{win_deal(agency, agent).id}/adjustments"
    pipeline.drain()

    adjusted = ok(Api(head).post(path, {"amount": "-900.00", "note": "A zero too many"}), 201)

    assert (adjusted["amount"], adjusted["earned"]) == ("1000.00", "100.00")
    assert AuditEntry.objects.get(action="commission.adjusted").actor == head
    assert refused(Api(head).post(path, {"amount": "-100.01", "note": "x"}))[0] == 400


def test_totals_span_agencies(agency, agent, pipeline):
    hire(other := AgencyFactory(), agent)
    win_deal(agency, agent, "0.10")
    win_deal(other, agent, "0.20")
    pipeline.drain()

    totals = ok(Api(agent).get("me/performance"))["totals"]
    assert totals == {"dealsWon": 2, "earned": "0.30", "paid": "0.00"}
