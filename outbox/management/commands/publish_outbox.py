from typing import Any

from django.core.management.base import BaseCommand

from outbox.publisher import Publisher
from outbox.workers import Worker, run_until_signalled


class Command(BaseCommand):
    help = "Publish the outbox until stopped. Several publishers may run at once."

    def handle(self, **options: Any) -> None:
        run_until_signalled(
            Worker("publisher", Publisher().publish, shortest_rest=0.002, longest_rest=0.25)
        )
