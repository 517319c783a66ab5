"""Events a second through a consumer: in batches, one at a time, and in several processes."""

import sys
import time
from contextlib import suppress
from datetime import timedelta
from functools import partial

import confluent_kafka
from confluent_kafka.admin import AdminClient
from django.conf import settings

from benchmarks import common
from benchmarks.rounds import take_turns
from consumers import runner, sources
from consumers.definition import enabled
from consumers.models import DeadLetter, InboxEntry
from consumers.rewards.models import Basis
from memberships.operations.import_history import Period, import_history
from outbox import db
from outbox.envelopes import Envelope
from outbox.publisher import Publisher
from tests.support.factories import AgencyFactory
from tests.support.pipeline import MEMBERSHIPS, start_groups
from tests.support.waiting import until

EVENTS, NAIVE_EVENTS, SLOWED_EVENTS = 20_000, 300, 2000
_TABLES = (
    "consumer_inbox, consumer_versions, crm_roster, rewards_bases, rewards_agent_performance,"
    " notifications, notification_deliveries"
)


def measure(servers):
    _fill_topic()
    runs = {
        f"{name}, {way.__name__[1:]}": partial(_rate, way, name)
        for name in ("crm", "rewards", "notifications")
        for way in (_batched, _naive)
    }
    rates = list(take_turns("events/s", runs, rounds=3, warm=False).values())
    batched, naive = min(zip(rates[::2], rates[1::2], strict=True), key=lambda r: r[0].median)
    runs = {f"slowed rewards, {n} at once": partial(_side_by_side, servers, n) for n in (3, 1)}
    three, one = take_turns("events/s", runs, rounds=3, warm=False).values()
    return {"consumer_vs_naive": batched / naive, "consumer_scaling": three / one}


def _side_by_side(servers, count):
    """Timed from when the processes have shared the partitions out."""
    db.query(f"TRUNCATE {_TABLES}")
    common.empty_outbox()
    admin, group = AdminClient(settings.KAFKA), f"{settings.KAFKA_GROUP_PREFIX}rewards"

    def is_shared_out():
        with suppress(confluent_kafka.KafkaException):  # The group does not exist yet.
            members = admin.describe_consumer_groups([group])[group].result().members
            return sum(bool(each.assignment.topic_partitions) for each in members) == count

    with servers.processes() as processes:
        for _ in range(count):
            processes.start("rewards", program=(sys.executable, "-m", "benchmarks.slowed_consumer"))
        common.fill_outbox(SLOWED_EVENTS)
        until(is_shared_out, seconds=60, pause=0.2)
        started = time.perf_counter()
        Publisher().publish()
        until(lambda: InboxEntry.objects.count() == SLOWED_EVENTS, seconds=120, pause=0.02)
        seconds = time.perf_counter() - started
    if Basis.objects.count() != SLOWED_EVENTS:
        raise AssertionError("Not every event was applied.")
    return SLOWED_EVENTS / seconds


def _fill_topic():
    """Real agents: half of the events are joins, a quarter exits and a quarter terminations."""
    now, day = db.now(), timedelta(days=1)
    endings = [
        (None, None),
        (None, None),
        (now - day, "SelfLeave"),
        (now - day, "ExcludedByAgency"),
    ]
    periods = [
        Period(n + 1, f"+7996{n:07}", f"Agent {n}", now - 9 * day, *endings[n % 4])
        for n in range(EVENTS)
    ]
    import_history(company_id=AgencyFactory().id, periods=periods)
    db.query("DELETE FROM outbox_messages WHERE topic <> %s", [MEMBERSHIPS])
    db.query("UPDATE outbox_messages SET headers = headers - 'Backfill'")
    db.query("VACUUM ANALYZE users")
    publisher = Publisher()
    while publisher.publish():
        pass


def _rate(way, name):
    db.query(f"TRUNCATE {_TABLES}")
    start_groups()
    step, close, size = way(enabled()[name])
    before = 0
    while not before:  # Joining the group is not timed.
        before = step()
    started, done = time.perf_counter(), before
    while done < size:
        done += step()
    seconds = time.perf_counter() - started
    close()
    if InboxEntry.objects.count() != size or DeadLetter.objects.exists():
        raise AssertionError(f"{name} did not apply every event.")
    return (size - before) / seconds


def _batched(consumer):
    source = sources.KafkaSource(consumer)
    return source.consume, source.close, EVENTS


def _naive(consumer):
    group = {
        "group.id": settings.KAFKA_GROUP_PREFIX,
        "auto.offset.reset": "earliest",
        "socket.nagle.disable": True,
    }
    client = confluent_kafka.Consumer({**settings.KAFKA, **group, "enable.auto.commit": False})
    client.subscribe([MEMBERSHIPS])

    def step():
        if (message := client.poll(1)) is None:
            return 0
        runner.process(consumer, [Envelope.from_kafka(message)])
        client.commit(message, asynchronous=False)
        return 1

    return step, client.close, NAIVE_EVENTS
