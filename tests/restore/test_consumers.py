"""A restore turns the database back, while Kafka remembers."""

from decimal import Decimal
from uuid import uuid4

import pytest
from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import AdminClient
from django.conf import settings
from django.core.management import call_command
from django.db import transaction

from consumers import integrity
from consumers.contracts import DealClosed
from consumers.crm import operations as crm
from consumers.crm.models import Process, RosterEntry
from consumers.notifications.models import Notification
from consumers.rewards.models import AgentPerformance, Commission
from memberships.backoffice.base.components import url
from memberships.contracts import AccessChanged, MembershipChanged
from memberships.models import User
from memberships.operations import erase
from outbox import db
from outbox.enqueue import enqueue
from outbox.models import Message
from outbox.undone import RestoredError
from tests.support import servers
from tests.support.api import Api, ok
from tests.support.factories import dismiss, hire, open_deal, win_deal
from tests.support.pipeline import MEMBERSHIPS, Pipeline, deliver, emitted, last_message_id
from tests.support.sign_in import signed_in
from tests.support.waiting import until


def close(agent, deal, amount):
    crm.close_process(actor=agent, seen=deal, outcome="Won", commission=Decimal(amount))


def owed(agent):
    return AgentPerformance.objects.get(agent_user_id=agent.id).earned


@pytest.mark.parametrize("restores", [1, 2])
def test_a_restore_ends_with_right_money_and_right_access(
    kafka, pipeline, copy, agency, agent, operator, capsys, restores
):
    other, erased, deal = hire(agency), hire(agency), open_deal(agency, agent)
    pipeline.drain()
    win_deal(agency, agent, "10")
    pipeline.publisher.publish()  # on its way: published, and not yet consumed
    win_deal(agency, agent, "5")  # and not yet published
    copy("pin", "backup")
    pipeline.drain("rewards")  # whose offsets now pass what the backup has applied
    win_deal(agency, agent, "700")
    close(agent, deal, "900")
    joined = hire(agency)
    for leaver in (other, erased):
        dismiss(agency, leaver)
    erase.erase_user(actor=operator, user_id=erased.id)
    pipeline.publisher.publish()
    seen = ok(Api(operator).get("memberships/snapshot"))
    used = max(each["Version"] for each in emitted(AccessChanged.topic, key=str(other.id)))

    for _ in range(restores):
        copy("backup", "pin")
        before = last_message_id()
        call_command("recover_after_restore", "--no-input")
        pipeline.drain()

    assert str(other.id) in capsys.readouterr().out.splitlines()[1]
    assert owed(agent) == 15
    assert Commission.objects.count() == 2
    assert [e["Status"] for e in emitted(after=before, key=str(joined.id))] == ["Left"]
    assert User.objects.get(id=erased.id).phone == ""
    close(agent, deal, "100")
    pipeline.drain()
    for signed_out in (other, operator):
        signed_out.refresh_from_db()
    closings = [(e["Outcome"], e["Version"]) for e in emitted(DealClosed.topic, key=str(deal.id))]
    assert owed(agent) == 115
    assert closings == [("Undone", restores + 1), ("Won", restores + 2)]
    assert emitted(AccessChanged.topic, key=str(other.id))[-1]["Version"] > used
    check = f"access/check?permission=crm.processes.work&companyId={agency.id}"
    assert Api(other).get(check).status_code == 403
    assert not Notification.objects.filter(agent_user_id=joined.id).exists()
    assert not any(integrity.check())
    for old in ({"after": seen["position"]}, {"checkpoint": seen["checkpoint"]}):
        assert Api(operator).get("events", old).status_code == 410
    ok(
        Api(operator).get(
            "events", {"checkpoint": ok(Api(operator).get("memberships/snapshot"))["checkpoint"]}
        )
    )


def test_a_consumer_that_meets_an_undone_event_stops_and_names_the_command(kafka, copy, agency):
    copy("pin", "backup")
    hire(agency)
    (pipeline := Pipeline()).publisher.publish()
    copy("backup", "pin")

    with pytest.raises(RestoredError, match="recover_after_restore"):
        until(lambda: pipeline.step(["crm"]), pause=0)
    pipeline.close()
    assert not RosterEntry.objects.exists()


def test_without_kafka_the_feeds_readers_start_again_and_the_consumers_go_on(
    pipeline, agency, agent, operator
):
    pipeline.publisher.publish()
    position = ok(Api(operator).get("events"))["position"]

    call_command("recover_after_restore", "--no-input")
    hire(agency)
    pipeline.drain()
    operator.refresh_from_db()

    assert Api(operator).get("events", {"after": position}).status_code == 410
    assert RosterEntry.objects.count() == 2


def test_what_has_no_source_is_found_and_reversed_unless_it_is_another_producers(
    pipeline, agency, head, agent
):
    phantom, changed = (win_deal(agency, agent, amount) for amount in ("700", "900"))
    joins = [
        MembershipChanged(uuid4(), uuid4(), agency.id, "Active", db.now(), version=1)
        for _ in range(2)
    ]
    deliver(joins[0])
    with transaction.atomic():
        enqueue(joins[1:], at=db.now())
    pipeline.drain()
    with servers.triggers_off():
        Process.objects.filter(id=phantom.id).update(
            status="Active", closed_at=None, commission=None
        )
        Process.objects.filter(id=changed.id).update(commission=100)

    assert sorted(each.split()[:2] for found in integrity.check() for each in found) == [
        ["crm:", "has"],
        ["rewards:", "differs"],
        *[["rewards:", "has"]] * 2,
    ]
    call_command("resync_consumers")

    assert owed(agent) == 100
    assert Commission.objects.count() == 2
    assert not any(integrity.check())
    assert [RosterEntry.objects.get(pk=each.membership_id).status for each in joins] == [
        "Active",
        "Left",
    ]
    assert signed_in(head).get(url("statement", agency.id, agent.id)).status_code == 200
    assert len(Api(head).results(f"companies/{agency.id}/commissions")) == 2


def test_the_present_state_can_be_told_again(agency, agent):
    before = last_message_id()
    call_command("replay_events", MEMBERSHIPS)
    assert emitted(after=before) == emitted()[:1]
    assert [(e["AgentUserId"], e["Status"], e["Version"]) for e in emitted(after=before)] == [
        (str(agent.id), "Active", 1)
    ]
    assert Message.objects.get(id__gt=before).headers["Backfill"] == "true"


@pytest.mark.parametrize("dropped", ["before the backup", "after it"])
def test_the_recovery_notices_what_kafka_has_dropped(
    kafka, pipeline, copy, agency, agent, capsys, dropped
):
    def drop_all():
        admin, numbers = AdminClient(settings.KAFKA), range(settings.KAFKA_PARTITIONS)
        for done in admin.delete_records(
            [TopicPartition(MEMBERSHIPS, n, OFFSET_END) for n in numbers]
        ).values():
            done.result()

    pipeline.drain()
    copy("pin", "backup")
    if dropped == "before the backup":
        drop_all()
    dismiss(agency, agent)
    pipeline.publisher.publish()
    if dropped == "after it":
        drop_all()
    copy("backup", "pin")

    call_command("recover_after_restore", "--no-input")

    is_warned = (
        f"no longer holds everything since the backup in {MEMBERSHIPS}." in capsys.readouterr().out
    )
    assert is_warned == (dropped == "after it")
