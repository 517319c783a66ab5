from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from pin_identity import secret_key
from pin_identity.management.asking import confirms


class Command(BaseCommand):
    help = "Go on with a new SECRET_KEY when the old one is lost for good."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--no-input", "--noinput", action="store_true", help="do not ask")

    def handle(self, *, no_input: bool, **options: Any) -> None:
        question = "Sign everyone out, and end the second factors and links of the old key?"
        if not (no_input or confirms(question)):
            raise CommandError("Not confirmed, so nothing was changed. --no-input does not ask.")
        lost = secret_key.adopt(old_is_lost=True)
        self.stdout.write(f"Second factors that were reset: {lost.second_factors}.")
        if lost.links:
            self.stdout.write(f"Proofs and join links that were revoked: {lost.links}.")
        for endpoint in lost.webhooks:
            owner = f"agency {endpoint.company_id}" if endpoint.company_id else "the platform"
            self.stdout.write(f"The webhook of {owner} to {endpoint.host} needs a new secret.")
