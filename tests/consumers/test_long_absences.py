"""What is owed to a reader reaches it, however long the reader was away."""

from contextlib import ExitStack
from datetime import timedelta
from uuid import uuid4

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, ConfigResource
from django.db.models import F

from consumers import integrity, progress, sources
from consumers.crm.models import RosterEntry
from consumers.rewards.models import Commission
from consumers.webhooks import retention
from consumers.webhooks.models import Delivery, Endpoint
from memberships.backoffice.base.components import url
from memberships.contracts import MembershipChanged
from outbox import db, installation
from outbox.models import Installation, Message
from outbox.topics import create_topics
from pin_identity.local.kafka import Kafka
from tests.support.brokers import Brokers
from tests.support.factories import dismiss, hire, win_deal
from tests.support.forms import Tab
from tests.support.pipeline import MEMBERSHIPS, drop_records
from tests.support.sign_in import signed_in
from tests.support.waiting import until
from tests.support.webhooks import heard, hook, send_all


@pytest.fixture
def switched_off(agency, agent, program, pipeline):
    """A webhook that is owed one exit."""
    endpoint, _secret = hook(agency, program)
    Endpoint.objects.update(switched_off_at=db.now())
    dismiss(agency, agent)
    pipeline.drain()
    return endpoint


def days_pass(days):
    Delivery.objects.update(created_at=F("created_at") - timedelta(days=days))


@pytest.mark.parametrize("days", [8, 89])
def test_a_webhook_that_is_switched_on_gets_what_it_is_owed(
    agency,
    head,
    agent,
    switched_off,
    program,
    pipeline,
    days,
):
    days_pass(days)
    assert retention.prune() == 0

    Tab(signed_in(head), url("switch_on_webhook", agency.id, switched_off.id)).press()
    send_all(pipeline)

    assert heard(program) == [(str(agent.id), "Left")]
    retention.prune()
    assert not Delivery.objects.exists()


@pytest.mark.parametrize("timers_ran", [True, False])
def test_after_ninety_days_it_cannot_be_switched_on(
    agency, head, switched_off, pipeline, timers_ran
):
    tab = Tab(signed_in(head), url("switch_on_webhook", agency.id, switched_off.id))
    days_pass(91)
    if timers_ran:
        retention.prune()
        hire(agency)
        pipeline.drain()
        assert not Delivery.objects.exists()

    assert "more than 90 days" in tab.press()
    page = signed_in(head).get(url("webhook", agency.id, switched_off.id)).text
    assert "more than 90 days" in page
    assert "Switch it on" not in page
    assert not Endpoint.objects.get().works


def test_records_that_kafka_dropped_come_from_the_outbox_and_the_prune_waits(
    kafka, agency, agent, pipeline, sms, settings, monkeypatch
):
    win_deal(agency, agent), dismiss(agency, agent)
    until(lambda: not pipeline.publisher.publish())
    drop_records()
    settings.PIN_OUTBOX_RETENTION = timedelta()
    progress.advance(), progress.prune_outbox()
    assert Message.objects.filter(topic=MEMBERSHIPS).count() == 2

    monkeypatch.setattr(sources, "OVERDUE", timedelta())
    monkeypatch.setattr(sources, "LOOK_EVERY_SECONDS", 0)
    pipeline.deliver()

    assert Commission.objects.get().status == "Accrued"
    assert sms.to(agent.phone)[-1].startswith(f"{agency.name} has terminated your membership.")
    progress.advance(), progress.prune_outbox()
    assert not Message.objects.exists()


def test_a_dropped_event_goes_before_a_later_one_that_kafka_has(
    kafka,
    agency,
    program,
    pipeline,
):
    hook(agency, program)
    agent = hire(agency)
    until(lambda: not pipeline.publisher.publish())
    drop_records()
    dismiss(agency, agent)

    send_all(pipeline)

    assert heard(program) == [(str(agent.id), "Active"), (str(agent.id), "Left")]


def test_a_new_installations_groups_are_its_own(settings):
    own = str(Installation.objects.get().installation)[:8]
    assert installation.group("crm") == f"pin-identity.{own}.crm"


def test_another_installations_events_are_passed_over(kafka, agency, pipeline, settings):
    agent_id, producer = uuid4(), Producer(settings.KAFKA)
    theirs, anyones = (
        MembershipChanged(uuid4(), agent_id, agency.id, "Active", db.now(), version=1)
        for _ in range(2)
    )
    for event, headers in [(theirs, {"Installation": str(uuid4())}), (anyones, {})]:
        producer.produce(MEMBERSHIPS, db.as_json(event), event.key, headers=headers)
    producer.flush()

    until(lambda: pipeline.step(["crm"]) or RosterEntry.objects.exists())

    assert RosterEntry.objects.get().membership_id == anyones.membership_id


def test_topics_on_three_brokers_have_three_copies_with_two_in_sync(broker, tmp_path, settings):
    with ExitStack() as stack:
        cluster = Brokers([Kafka(tmp_path / name) for name in "123"], stack)
        settings.KAFKA = {"bootstrap.servers": cluster.address}
        create_topics()
        cluster.leader(MEMBERSHIPS, 0)
        admin = AdminClient(settings.KAFKA)
        partitions = admin.list_topics(timeout=30).topics[MEMBERSHIPS].partitions.values()
        [options] = admin.describe_configs([ConfigResource("topic", MEMBERSHIPS)]).values()

        assert [len(partition.replicas) for partition in partitions] == [3, 3, 3]
        assert options.result()["min.insync.replicas"].value == "2"


def test_a_consumer_that_is_switched_on_late_is_given_what_it_missed(
    agency, agent, pipeline, settings
):
    everyone, settings.PIN_CONSUMERS = settings.PIN_CONSUMERS, ["crm"]
    win_deal(agency, agent), pipeline.drain()
    settings.PIN_OUTBOX_RETENTION = timedelta()
    progress.advance(), progress.prune_outbox()
    assert not Message.objects.exists()
    settings.PIN_CONSUMERS = everyone

    progress.advance()
    assert [integrity.load_newcomers(), integrity.load_newcomers()] == [len(everyone) - 1, 0]

    assert Commission.objects.get().status == "Accrued"
    assert not any(integrity.check())
