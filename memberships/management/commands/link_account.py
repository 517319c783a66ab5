from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from memberships.errors import Refusal
from memberships.management.arguments import named_user
from memberships.operations.shared.oidc_links import set_link


class Command(BaseCommand):
    help = "Link an account, an operator's too, to its `sub` at PIN_OIDC_ISSUER, or unlink it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", metavar="PHONE_OR_ID")
        one = parser.add_mutually_exclusive_group(required=True)
        one.add_argument("subject", nargs="?", metavar="SUB")
        one.add_argument("--remove", action="store_true")

    def handle(self, *, user: str, subject: str | None, **options: Any) -> None:
        try:
            set_link(user_id=named_user(user).id, subject=subject)
        except Refusal as refusal:
            raise CommandError(str(refusal)) from refusal
        self.stdout.write("Linked." if subject else "Unlinked.")
