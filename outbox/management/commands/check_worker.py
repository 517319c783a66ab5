import time
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from outbox.workers import liveness_file


class Command(BaseCommand):
    help = "Liveness probe: fail unless these workers are running on this host."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "workers",
            nargs="+",
            help="publisher, timers, a consumer's name, or `consumers` for all that are on",
        )
        parser.add_argument("--max-age", type=float, default=120, help="in seconds")

    def handle(self, *, workers: list[str], max_age: float, **options: Any) -> None:
        groups = {"consumers": settings.PIN_CONSUMERS}
        for worker in [each for name in workers for each in groups.get(name, [name])]:
            path = liveness_file(worker)
            if not path.exists():
                raise CommandError(f"{worker} has never run on this host.")
            if (age := time.time() - path.stat().st_mtime) > max_age:
                raise CommandError(f"{worker} has been silent for {age:.0f} s.")
            self.stdout.write(f"{worker} is alive.")
