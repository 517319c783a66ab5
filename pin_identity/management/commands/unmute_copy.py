from typing import Any

from django.core.management.base import BaseCommand, CommandError

from pin_identity import recovery


class Command(BaseCommand):
    help = "Let a copy send SMS, e-mail and events, and call webhooks and the CRM, from now on."

    def handle(self, **options: Any) -> None:
        if not recovery.unmute_copy():
            raise CommandError("This installation is not a muted copy.")
        self.stdout.write("It may reach others now. What was queued before is not sent.")
