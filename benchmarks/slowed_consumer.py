"""`consume NAME`, with a wait for each message inside its transaction, while it holds its locks."""

import sys
import time
from dataclasses import replace
from functools import partial

import django

WAIT_SECONDS = 0.005

django.setup()

from consumers import sources  # noqa: E402
from consumers.definition import enabled  # noqa: E402
from outbox.workers import run_until_signalled  # noqa: E402


def slowly(handle, events):
    handle(events)
    time.sleep(WAIT_SECONDS * len(events))


consumer = enabled()[sys.argv[1]]
slowed = [replace(each, handle=partial(slowly, each.handle)) for each in consumer.subscriptions]
run_until_signalled(sources.worker(replace(consumer, subscriptions=slowed)))
