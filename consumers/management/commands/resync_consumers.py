from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from consumers import integrity
from consumers.management.arguments import named_consumers


class Command(BaseCommand):
    help = "Repair drifted or new consumers from the source tables. Nobody is notified."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")

    def handle(self, *, names: list[str], **options: Any) -> None:
        for consumer in named_consumers(names):
            self.stdout.write(f"{consumer.name}: {integrity.resync(consumer)} repaired")
