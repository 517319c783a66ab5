"""A worker whose effect is not idempotent, and which can kill itself around its commit."""

import os
import signal
import sys

import django

django.setup()

from django.db import transaction  # noqa: E402

from consumers import runner, sources  # noqa: E402
from consumers.definition import Consumer, Subscription  # noqa: E402
from memberships.contracts import MembershipChanged  # noqa: E402
from memberships.models import Counter  # noqa: E402
from outbox import db  # noqa: E402
from outbox.workers import Worker, run_until_signalled  # noqa: E402


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def count(events):
    for event in events:
        row = {"name": event.membership_id, "value": 1}
        db.insert(Counter, [row], "ON CONFLICT (name) DO UPDATE SET value = counters.value + 1")
    if sys.argv[1] == "before":
        die()
    elif sys.argv[1] == "after":
        transaction.on_commit(die)


def process_and_tell(consumer, batch, process=runner.process):
    process(consumer, batch)
    if batch:
        os.write(1, b"processed\n")


runner.process = process_and_tell
consumer = Consumer("crm", [Subscription(MembershipChanged, count)])
if django.conf.settings.KAFKA:
    quick = {"session.timeout.ms": 2000, "heartbeat.interval.ms": 300}
    source = sources.KafkaSource(consumer, **quick)
    run_until_signalled(Worker("crm", source.consume, close=source.close))
else:
    run_until_signalled(sources.worker(consumer))
