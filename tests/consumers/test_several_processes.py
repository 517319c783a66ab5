"""Several processes of one consumer: each waits only for those about the same agent."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from uuid import uuid4

import pytest
from confluent_kafka.admin import AdminClient
from django.db import connection, transaction

from consumers import locks, runner
from consumers.contracts import DealClosed, DealMembersChanged
from consumers.definition import enabled
from consumers.messenger.models import ChatMember
from consumers.models import Lock
from consumers.rewards.models import Commission
from consumers.rewards.operations import pay_commission
from memberships.operations.handover import Handover
from outbox import db, topics
from outbox.envelopes import Envelope
from outbox.models import Message
from tests.support.factories import dismiss, hire, open_deal, win_deal
from tests.support.pipeline import MEMBERSHIPS
from tests.support.races import behind
from tests.support.waiting import until


def applying(name, topic):
    """The newest event of a topic."""
    row = Message.objects.filter(topic=topic).latest("id")
    message = Envelope.from_row(
        topic, row.message_id, row.key, row.payload, db.as_json(row.headers)
    )
    return partial(runner.process, enabled()[name], [message])


def elsewhere(call):
    def on_its_own_connection():
        try:
            db.query("SET lock_timeout = '5s'")
            return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(on_its_own_connection).result()


@pytest.mark.parametrize("order", [1, -1])
def test_a_deal_and_its_membership_cannot_miss_each_other(agency, agent, order):
    win_deal(agency, agent)
    both = [applying("rewards", MEMBERSHIPS), applying("rewards", DealClosed.topic)]

    assert behind(*both[::order]) == [None]
    assert Commission.objects.get().status == "Accrued"


@pytest.mark.parametrize("order", [1, -1])
def test_a_chat_and_an_exit_cannot_miss_each_other(agency, agent, order):
    open_deal(agency, agent)
    team = applying("messenger", DealMembersChanged.topic)
    dismiss(agency, agent, handover=Handover(successor_id=agency.head.id))

    assert behind(*[team, applying("messenger", MEMBERSHIPS)][::order]) == [None]
    assert ChatMember.objects.get().removed_at is not None


def test_a_batch_holds_up_neither_another_agents_nor_their_payment(agency, agent, pipeline):
    deal = win_deal(agency, agent)
    pipeline.drain()
    hire(agency)
    first = applying("rewards", MEMBERSHIPS)
    hire(agency)
    second = applying("rewards", MEMBERSHIPS)
    pay = partial(pay_commission, actor=agency.head, company_id=agency.id, commission_id=deal.id)

    with transaction.atomic():
        first()
        elsewhere(second)
        assert elsewhere(pay).status == "Paid"


def test_only_locks_that_nobody_holds_are_pruned():
    locks.lock_keys("crm", ["held", "free"])
    with transaction.atomic():
        locks.lock_keys("crm", ["held"])
        elsewhere(locks.prune)
    assert Lock.objects.count() == 1


def test_the_number_of_partitions_is_for_new_topics_only(kafka, settings, monkeypatch):
    settings.KAFKA_PARTITIONS, new = 5, f"pin.{uuid4().hex}"
    monkeypatch.setattr(topics, "contracts", lambda: [MEMBERSHIPS, new])

    assert topics.create_topics() == {MEMBERSHIPS: False, new: True}
    admin = AdminClient(settings.KAFKA)
    made = until(lambda: admin.list_topics(timeout=10).topics.get(new))
    kept = admin.list_topics(timeout=10).topics[MEMBERSHIPS]
    assert len(made.partitions) == 5
    assert len(kept.partitions) == 3
