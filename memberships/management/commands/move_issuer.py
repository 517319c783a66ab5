from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from memberships.errors import Refusal
from memberships.operations.shared.oidc_links import move_links


class Command(BaseCommand):
    help = "The issuer has a new address, now in PIN_OIDC_ISSUER. Keep everyone's link to it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("old_issuer", metavar="OLD_ADDRESS")

    def handle(self, *, old_issuer: str, **options: Any) -> None:
        if not settings.PIN_OIDC_ISSUER:
            raise CommandError("PIN_OIDC_ISSUER is not set.")
        try:
            moved, left = move_links(old_issuer=old_issuer)
        except Refusal as refusal:
            raise CommandError(str(refusal)) from refusal
        self.stdout.write(f"Links moved: {moved}.")
        for link in left:
            self.stdout.write(
                f"Not moved: the user {link.user_id}, since the sub {link.subject} already has "
                "another account at the new address. See `link_account`."
            )
