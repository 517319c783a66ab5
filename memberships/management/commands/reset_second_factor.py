from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from memberships.auth import second_factor
from memberships.management.arguments import named_user


class Command(BaseCommand):
    help = "Remove a lost second factor, when no operator can sign in to do it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", metavar="PHONE_OR_ID")

    def handle(self, *, user: str, **options: Any) -> None:
        second_factor.reset(actor=None, user_id=named_user(user).id)
        self.stdout.write("The account has no second factor now.")
