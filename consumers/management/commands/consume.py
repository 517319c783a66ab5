from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from consumers import sources
from consumers.management.arguments import named_consumers
from outbox.workers import run_until_signalled


class Command(BaseCommand):
    help = "Run consumers until stopped. Several processes may run the same one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", nargs="+", metavar="NAME", help="a consumer, or `all`")

    def handle(self, *, names: list[str], **options: Any) -> None:
        if not (consumers := named_consumers(names)):
            raise CommandError("PIN_CONSUMERS is empty, so there is nothing to run.")
        run_until_signalled(*map(sources.worker, consumers))
