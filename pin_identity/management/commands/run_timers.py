from typing import Any

from django.core.management.base import BaseCommand

from outbox.workers import run_until_signalled
from pin_identity import timers


class Command(BaseCommand):
    help = (
        "Run due terminations, invitation expiry, deferred effects, message delivery, retention "
        "and the integrity check, until stopped. Several may run at once."
    )

    def handle(self, **options: Any) -> None:
        run_until_signalled(*timers.workers())
