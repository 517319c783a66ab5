import json
import logging
import signal
import sys
import time
from pathlib import Path

import pytest
from confluent_kafka import Producer
from django.core.management import CommandError, call_command
from django.db import OperationalError, transaction

from consumers import runner
from consumers.crm.models import RosterEntry
from consumers.definition import Consumer, Subscription, enabled
from consumers.models import DeadLetter, InboxEntry
from consumers.notifications.models import Notification
from consumers.rewards.models import AgentPerformance
from consumers.sources import KafkaSource
from memberships import events
from memberships.contracts import MembershipChanged
from memberships.models import Counter, RoleAssignment
from outbox import db
from outbox.envelopes import Envelope
from outbox.publisher import Publisher
from tests.support.factories import hire, membership_of
from tests.support.pipeline import MEMBERSHIPS, envelope, is_drained
from tests.support.races import waiting_for_locks
from tests.support.waiting import until

FOREIGN = Path(__file__).parents[1] / "samples" / "foreign-events.jsonl"
COUNTING = (sys.executable, "-m", "tests.support.counting_consumer")


def effects():
    """How often the counting consumer has applied each membership."""
    return sorted(Counter.objects.values_list("value", flat=True))


def test_another_producers_events_through_kafka(kafka, pipeline, caplog):
    lines = [json.loads(line) for line in FOREIGN.read_text().splitlines()]
    producer = Producer({"bootstrap.servers": kafka.address})
    for line in lines:
        producer.produce(MEMBERSHIPS, line["value"], line["key"], headers=line["headers"])
    producer.flush()
    names = ["crm", "rewards", "notifications", "messenger"]
    distinct = len({line["headers"]["MessageId"] for line in lines})

    until(
        lambda: pipeline.step(names) or InboxEntry.objects.count() == distinct * len(names), pause=0
    )

    roster = {entry.membership_id.hex[-1]: entry for entry in RosterEntry.objects.all()}
    assert {number: (entry.status, entry.reason) for number, entry in roster.items()} == {
        "1": ("Left", "SelfLeave"),
        "2": ("Active", None),
        "3": ("Left", None),
        "4": ("Left", "AgencyLiquidatedByRegulator"),
        "5": ("Suspended", None),
        "6": ("Left", "ExcludedByAgency"),
        "8": ("Active", None),
    }
    assert roster["3"].ends_at.isoformat() == "2025-06-01T15:00:00+00:00"
    assert [number for number, entry in roster.items() if entry.offboard_at] == ["6"]
    accruing = AgentPerformance.objects.filter(may_accrue=True)
    assert {row.agent_user_id.hex[-1] for row in accruing} == {"1", "5", "7"}
    assert Notification.objects.get(membership_id=roster["4"].pk).template == "agent.ended"
    letters = DeadLetter.objects.filter(consumer="crm").order_by("id")
    assert [bytes(letter.value).decode() for letter in letters] == [
        line["value"] for line in lines[11:13]
    ]
    assert "CompanyId" in letters[1].error
    warnings = " ".join(r.getMessage() for r in caplog.records if r.levelno == logging.WARNING)
    for about in (
        "Reason 'AgencyLiquidatedByRegulator'",
        "Status 'Suspended'",
        "ContractVersion '2'",
    ):
        assert about in warnings


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_kill_around_the_commit_leaves_exactly_one_effect(
    any_transport, processes, agent, moment
):
    Publisher().publish()

    assert processes.start(moment, program=COUNTING).wait(60) == -signal.SIGKILL
    assert effects() == ([] if moment == "before" else [1])

    survivor = processes.start("never", program=COUNTING)
    until(lambda: "processed" in survivor.log.read_text())
    assert effects() == [1]


def test_consumers_come_and_go_under_load(kafka, processes, agency):
    publisher, running, hired = Publisher(), [], 0

    def load_until(condition):
        nonlocal hired
        while not condition():
            hire(agency)
            hired += 1
            publisher.publish()

    def add_consumer():
        running.append(newcomer := processes.start("never", program=COUNTING))
        load_until(lambda: "processed" in newcomer.log.read_text() or newcomer.poll())

    add_consumer()
    for _ in range(2):
        add_consumer()
        running[-2].terminate()
        load_until(lambda: running[-2].poll() is not None)

    until(lambda: len(effects()) == hired)
    assert set(effects()) == {1}
    assert [process.poll() for process in running] == [0, 0, None]


def test_an_outage_longer_than_the_poll_interval_ends_in_a_rejoin(kafka, agency, agent, caplog):
    applied, is_down = [], True

    def handle(batch):
        if is_down:
            raise OperationalError("The database is down.")
        applied.extend(batch)

    limits = {
        "max.poll.interval.ms": 1000,
        "session.timeout.ms": 1000,
        "heartbeat.interval.ms": 200,
    }
    source = KafkaSource(Consumer("crm", [Subscription(MembershipChanged, handle)]), **limits)
    Publisher().publish()
    with pytest.raises(OperationalError):
        until(source.consume)
    give_up = time.monotonic() + 3
    until(lambda: time.monotonic() > give_up)  # the outage itself

    is_down = False
    hire(agency)
    Publisher().publish()
    until(lambda: source.consume() and len(applied) >= 2)
    source.close()

    assert "maximum poll interval" in caplog.text
    assert len(applied) == 2
    assert DeadLetter.objects.count() == 0


def test_a_worker_whose_connection_is_terminated_reconnects(any_transport, processes, agent):
    Publisher().publish()
    with transaction.atomic():
        db.query("LOCK crm_roster")
        worker = processes.start("consume", "crm")
        until(waiting_for_locks)
        db.query("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted")

    until(lambda: is_drained("crm"))

    assert RosterEntry.objects.count() == 1
    assert DeadLetter.objects.count() == 0
    assert worker.poll() is None


def test_a_deferred_constraint_sets_aside_its_own_message_alone(agency):
    good, bad = hire(agency), hire(agency)

    def handle(batch):
        for event in batch:
            Counter.objects.create(name=event.agent_user_id, value=1)
            if event.agent_user_id == bad.id:
                RoleAssignment.objects.filter(user=bad).delete()

    batch = [envelope(events.snapshot(membership_of(user, agency))) for user in (bad, good)]
    runner.process(Consumer("crm", [Subscription(MembershipChanged, handle)]), batch)

    assert Counter.objects.get().name == str(good.id)
    assert "am6_role_scope" in DeadLetter.objects.get(message_id=batch[0].message_id).error


def test_dead_letters_are_replayed_or_discarded_from_the_shell(agency, agent):
    db.query("ALTER TABLE crm_roster ADD CONSTRAINT broken CHECK (false)")
    try:
        sound = envelope(events.snapshot(membership_of(agent, agency)))
        garbage = Envelope(MEMBERSHIPS, agent.id, b"", b"\xff\x00", {})
        runner.process(enabled()["crm"], [sound, garbage])
    finally:
        db.query("ALTER TABLE crm_roster DROP CONSTRAINT broken")

    with pytest.raises(CommandError, match="1 still cannot be applied"):
        call_command("replay_dead_letters")
    assert RosterEntry.objects.count() == 1
    call_command("replay_dead_letters", DeadLetter.objects.get().id, discard=True)
    assert not DeadLetter.objects.exists()


def test_an_erasure_can_find_a_letter_by_the_error_of_its_latest_try(agent, monkeypatch):
    def refuse(*args):
        raise ValueError(f"{agent.phone} is taken")

    runner.process(enabled()["crm"], [Envelope(MEMBERSHIPS, agent.id, b"", b"\xff", {})])
    monkeypatch.setattr(runner, "_decode_all", refuse)

    assert not runner.replay(enabled()["crm"], DeadLetter.objects.get())
    assert DeadLetter.objects.get().about == [agent.phone.lstrip("+")]


def test_workers_report_that_they_live_and_stop_cleanly(any_transport, processes, agent):
    with pytest.raises(CommandError, match="never run"):
        call_command("check_worker", "publisher")
    workers = [processes.start(*c.split()) for c in ("publish_outbox", "consume all", "run_timers")]
    until(is_drained)
    until(lambda: "timers started" in workers[2].log.read_text())

    call_command("check_worker", "publisher", "crm", "consumers")
    for worker in workers:
        worker.terminate()
    assert [worker.wait(30) for worker in workers] == [0, 0, 0]
