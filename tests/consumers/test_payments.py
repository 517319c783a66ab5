"""Refunds, cancelled payments, and a status that follows the balance."""

from decimal import Decimal
from importlib import import_module

import pytest

from consumers import integrity
from consumers.crm.models import Process
from consumers.definition import enabled
from consumers.rewards.models import Commission
from memberships.backoffice.base.components import url
from memberships.models import AuditEntry
from outbox import db
from tests.support.api import Api, ok, refused
from tests.support.factories import promote, win_deal
from tests.support.forms import Tab
from tests.support.sign_in import signed_in


@pytest.fixture
def deal(agency, agent, pipeline):
    won = win_deal(agency, agent)
    pipeline.drain()
    return won


@pytest.fixture
def do(agency, head, deal):
    def post(step, by=head, **body):
        return Api(by).post(f"companies/{agency.id}/commissions/{deal.id}/{step}", body)

    return post


def state():
    commission = Commission.objects.get()
    return commission.status, commission.paid, commission.outstanding


def test_a_refund_is_at_most_the_overpayment(agency, head, deal, do):
    ok(do("pay"))
    assert refused(do("refunds", amount="400")) == (400, "VALIDATION_FAILED")
    ok(do("adjustments", amount="-100", note="A typo"), 201)

    tab = Tab(signed_in(head), url("refund", agency.id, deal.id))
    assert "no more than was overpaid" in tab.press(amount="100.01")
    assert state() == ("Paid", 1000, -100)
    tab.press(amount="100")
    assert state() == ("Paid", 900, 0)


def test_a_payment_marked_by_mistake_is_cancelled_and_can_be_made_again(agent, do):
    assert refused(do("cancel-payment", note="x")) == (409, "REWARDS_NO_PAYMENT_TO_CANCEL")
    ok(do("pay"))
    assert refused(do("cancel-payment")) == (400, "VALIDATION_FAILED")

    answer = ok(do("cancel-payment", note="The wrong row"))

    assert (answer["status"], answer["paid"], answer["balance"]) == ("Accrued", "0.00", "1000.00")
    assert [(each["kind"], each["amount"], each["note"]) for each in answer["entries"]] == [
        ("Payment", "1000.00", ""),
        ("CancelledPayment", "-1000.00", "The wrong row"),
    ]
    assert AuditEntry.objects.get(action="commission.payment_cancelled").data["amount"] == "1000.00"
    assert ok(Api(agent).get("me/performance"))["totals"]["paid"] == "0.00"
    assert refused(do("cancel-payment", note="x")) == (409, "REWARDS_NO_PAYMENT_TO_CANCEL")
    assert ok(do("pay"))["paid"] == "1000.00"


def test_the_page_cancels_the_latest_payment_alone(agency, head, deal, do):
    do("pay"), do("adjustments", amount="50", note="More"), do("pay")
    tab = Tab(signed_in(head), url("cancel_payment", agency.id, deal.id))

    assert "payment of 50.00" in tab.text
    assert "The payment is cancelled." in tab.press(note="The wrong row")
    assert state() == ("Accrued", 1000, 50)


def test_a_payment_that_was_partly_refunded_is_not_cancelled(do):
    do("pay"), do("adjustments", amount="-100", note="Less"), do("refunds", amount="100")
    assert refused(do("cancel-payment", note="x")) == (409, "REWARDS_NO_PAYMENT_TO_CANCEL")
    assert state() == ("Paid", 900, 0)


@pytest.mark.parametrize(("role", "is_allowed"), [("agency_admin", False), ("agency_head", True)])
def test_only_a_head_changes_their_own_commission_in_their_favour(
    agency, agent, do, role, is_allowed
):
    promote(agency, agent, role)
    ok(do("pay", by=agent))
    ok(do("adjustments", by=agent, amount="-100", note="Less"), 201)

    answers = [
        do("cancel-payment", by=agent, note="Again"),
        do("adjustments", by=agent, amount="1", note="More"),
    ]
    do("pay"), do("adjustments", amount="-100", note="Less")
    answers.append(do("refunds", by=agent, amount="100"))

    assert [each.status_code for each in answers] == ([200, 201, 201] if is_allowed else [403] * 3)


def test_what_a_resync_adds_to_a_paid_commission_can_be_paid(do):
    ok(do("pay"))
    Process.objects.update(commission=Decimal(1500))

    integrity.resync(enabled()["rewards"])

    assert state() == ("Accrued", 1000, 500)
    ok(do("pay"))
    assert state() == ("Paid", 1500, 0)


@pytest.mark.parametrize(
    ("adjusted", "change", "earned"),
    [
        (-300, {"status": "Lost", "commission": None}, 0),
        (300, {"status": "Lost", "commission": None}, 0),
        (-300, {"commission": Decimal(200)}, 0),
        (-300, {"commission": Decimal(500)}, 200),
        (300, {"commission": Decimal(0)}, 300),
    ],
)
def test_a_resync_keeps_an_adjustment_only_as_far_as_the_deal_bears_it(
    do, adjusted, change, earned
):
    ok(do("adjustments", amount=str(adjusted), note="Agreed"), 201)
    Process.objects.update(**change)

    integrity.resync(enabled()["rewards"])
    assert state()[1:] == (0, earned)

    Process.objects.update(status="Won", commission=Decimal(1000))
    integrity.resync(enabled()["rewards"])
    assert state() == ("Accrued", 0, 1000 + adjusted)


LOST = {"status": "Lost", "commission": None}


@pytest.mark.parametrize(
    ("steps", "earned"),
    [
        ([300, {"commission": 0}, LOST], 0),
        ([300, {"commission": 0}, LOST, {"status": "Won", "commission": 0}], 300),
        ([-1000, {"commission": 200}, 150, {"commission": 300}], 150),
        ([LOST, 700, LOST], 0),
    ],
)
def test_adjustments_and_resyncs_in_turn_end_right_and_clean(
    agency, head, deal, do, pipeline, steps, earned
):
    for step in steps:
        if isinstance(step, int):
            ok(do("adjustments", amount=str(step), note="Agreed"), 201)
        else:
            Process.objects.update(**step)
            integrity.resync(enabled()["rewards"])
        pipeline.drain()

    assert Commission.objects.get().earned == earned
    assert [problem for chunk in integrity.check() for problem in chunk] == []
    assert "The deal has changed" in signed_in(head).get(url("adjust", agency.id, deal.id)).text


def test_the_refunds_page_refuses_an_administrators_own_before_its_form(agency, agent, deal, do):
    do("pay"), do("adjustments", amount="-100", note="Less")
    promote(agency, agent, "agency_admin")

    page = signed_in(agent).get(url("refund", agency.id, deal.id), follow=True).text

    assert "Only a head can change your own commission" in page
    assert 'name="amount"' not in page


def test_a_commission_of_nothing_is_not_to_be_paid(agency, head, agent, do, pipeline):
    ok(do("adjustments", amount="-1000", note="Void"), 201)
    win_deal(agency, agent, "0")
    pipeline.drain()

    page = signed_in(head).get(url("commissions", agency.id))
    assert [row.status_text for row in page.context["cl"].result_list] == ["Nothing to pay"] * 2
    assert "/pay/?" not in page.text
    assert len(ok(do("pay"))["entries"]) == 1


@pytest.mark.parametrize(("change", "right"), [("-1000", "Paid"), ("1", "Accrued")])
def test_the_upgrade_mends_a_stored_status(do, change, right):
    migration = import_module("consumers.rewards.migrations.0004_cancelled_payments")
    do("adjustments", amount=change, note="x")
    for stored in ("Paid", "Accrued"):
        Commission.objects.update(status=stored)
        db.query(migration.STATUS_FOLLOWS_BALANCE)
        assert Commission.objects.get().status == right


def test_a_repeated_cancellation_leaves_the_payment_before(do):
    do("pay"), do("adjustments", amount="500", note="More"), do("pay")
    ok(do("cancel-payment", note="The wrong row"))

    assert refused(do("cancel-payment", note="The wrong row")) == (409, "CONCURRENCY_CONFLICT")
    assert state() == ("Accrued", 1000, 500)
    assert ok(do("cancel-payment", note="That one too"))["paid"] == "0.00"
