"""Events a second through a consumer: in batches, and one message to a transaction."""

import time
from datetime import timedelta
from functools import partial
from uuid import uuid4

import confluent_kafka
from django.conf import settings

from benchmarks import common
from consumers import runner, sources
from consumers.definition import enabled
from consumers.models import DeadLetter, InboxEntry
from memberships.operations.import_history import Period, import_history
from outbox import db
from outbox.publisher import Publisher
from tests.factories import AgencyFactory
from tests.support.pipeline import MEMBERSHIPS

EVENTS, NAIVE_EVENTS = 20_000, 600
_TABLES = (
    "consumer_inbox, consumer_versions, crm_roster, rewards_bases, rewards_agent_performance,"
    " notifications, notification_deliveries"
)


def measure(servers):
    _fill_topic()
    rates = {}
    for name in ("crm", "rewards", "notifications"):
        rates[name] = [
            common.median_of_three(
                f"{name}, {way.__name__[1:]}", "events/s", partial(_rate, way, name)
            )
            for way in (_batched, _naive)
        ]
    batched, naive = min(rates.values())
    return {"consumer_vs_naive": batched / naive}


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
    settings.KAFKA_GROUP_PREFIX = f"{uuid4().hex}."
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
        runner.process(consumer, [sources.envelope(message)])
        client.commit(message, asynchronous=False)
        return 1

    return step, client.close, NAIVE_EVENTS
