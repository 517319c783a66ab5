from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from pin_identity import liveness


class Command(BaseCommand):
    help = "Liveness probe: fail if one of these workers has gone silent on this host."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        liveness.add_arguments(parser)

    def handle(self, *, workers: list[str], max_age: float, **options: Any) -> None:
        folder, consumers = settings.PIN_LIVENESS_DIR, settings.PIN_CONSUMERS
        try:
            for line in liveness.check(workers, max_age, folder, consumers):
                self.stdout.write(line)
        except liveness.NotAliveError as error:
            raise CommandError(str(error)) from None
