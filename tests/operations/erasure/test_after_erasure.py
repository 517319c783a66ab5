"""What comes after an erasure, or races with it, brings nothing back."""

from datetime import timedelta
from decimal import Decimal

import pytest

from consumers.notifications import queue
from consumers.notifications.models import Delivery
from consumers.rewards import operations as rewards
from consumers.rewards.models import LedgerEntry
from memberships.errors import ValidationFailed
from memberships.models import AuditEntry
from memberships.operations.erase import erase_user
from outbox import db
from tests.support.factories import dismiss, win_deal
from tests.support.races import behind


@pytest.fixture
def paid(agency, agent, pipeline):
    ids = {"actor": agency.head, "company_id": agency.id}
    ids["commission_id"] = win_deal(agency, agent).id
    dismiss(agency, agent)
    pipeline.drain()
    rewards.pay_commission(**ids)
    return ids


def test_nothing_makes_an_erased_person_owed_money(paid, agent, operator):
    outcomes = behind(
        lambda: erase_user(actor=operator, user_id=agent.id),
        lambda: rewards.adjust_commission(**paid, amount=Decimal(1), note="Петрову"),
        lambda: rewards.cancel_payment(**paid, note="Петрову"),
    )
    assert [type(each) for each in outcomes] == [ValidationFailed] * 2
    assert LedgerEntry.objects.count() == 1


def test_an_overpayment_can_still_be_recorded_and_refunded_with_no_note(paid, agent, operator):
    erase_user(actor=operator, user_id=agent.id)

    rewards.adjust_commission(**paid, amount=Decimal(-100), note="Петров")
    commission = rewards.refund_commission(**paid, amount=Decimal(100), note="Петров")

    assert (commission.earned, commission.outstanding) == (900, 0)
    assert not LedgerEntry.objects.exclude(note="").exists()
    assert "Петров" not in str(list(AuditEntry.objects.values_list("data")))


def test_a_message_that_is_erased_while_it_is_claimed_is_passed_over(
    agency, agent, operator, pipeline, sms, monkeypatch
):
    dismiss(agency, agent)
    pipeline.drain()
    Delivery.objects.exclude(notification__recipient_id=agent.id).delete()

    def erased_meanwhile(*turn):
        db.apart(lambda: erase_user(actor=operator, user_id=agent.id))
        return True

    assert Delivery.objects.exists()
    monkeypatch.setattr(queue, "_spend_daily_limit", erased_meanwhile)
    assert queue.claim(timedelta(minutes=1)) is None
