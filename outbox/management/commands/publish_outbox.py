from functools import partial
from typing import Any

from django.core.management.base import BaseCommand

from outbox.publisher import BATCHES_TO_A_COMMIT, WATCH_SECONDS, Publisher
from outbox.workers import Worker, run_until_signalled


class Command(BaseCommand):
    help = "Publish the outbox until stopped. Several publishers may run at once."

    def handle(self, **options: Any) -> None:
        publisher = Publisher()
        step = partial(publisher.publish, BATCHES_TO_A_COMMIT)
        run_until_signalled(
            Worker("publisher", step, shortest_rest=0.002, longest_rest=0.25),
            Worker("record", publisher.watch, WATCH_SECONDS, WATCH_SECONDS, has_long_steps=True),
        )
