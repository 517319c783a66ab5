from functools import partial
from typing import Any

from django.core.management.base import BaseCommand

from outbox.publisher import BATCHES_TO_A_COMMIT, Publisher
from outbox.workers import Worker, run_until_signalled


class Command(BaseCommand):
    help = "Publish the outbox until stopped. Several publishers may run at once."

    def handle(self, **options: Any) -> None:
        step = partial(Publisher().publish, BATCHES_TO_A_COMMIT)
        run_until_signalled(Worker("publisher", step, shortest_rest=0.002, longest_rest=0.25))
