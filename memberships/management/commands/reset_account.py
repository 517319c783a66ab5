from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError

from memberships.auth import passwords, second_factor
from memberships.errors import Refusal
from memberships.lib import phones
from memberships.management.arguments import named_user
from memberships.models import SecondFactor
from memberships.operations import accounts


class Command(BaseCommand):
    help = "Mend what a recovery has made void, for an account such as an operator's own."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", metavar="PHONE_OR_ID")
        parser.add_argument("--phone", help="the account's present number")

    def handle(self, *, phone: str | None, **options: Any) -> None:
        user = named_user(options["user"])
        if not (phone or user.phone):
            raise CommandError("The account has no number. Give its present one with --phone.")
        try:
            if phone:
                accounts.change_phone(actor=None, user_id=user.id, phone=phones.normalise(phone))
        except ValidationError as error:
            raise CommandError(f"--phone: {error.messages[0]}") from error
        except Refusal as refusal:
            raise CommandError(str(refusal)) from refusal
        if SecondFactor.objects.filter(user=user, sealed_secret="").exists():
            second_factor.reset(actor=None, user_id=user.id)
            self.stdout.write("Its second factor is reset.")
        user.refresh_from_db()
        self.stdout.write(f"Its number is {user.phone}.")
        if not user.has_usable_password():
            link = settings.PIN_PUBLIC_URL + passwords.link_path(user)
            self.stdout.write(f"Its owner sets a password within a day at:\n{link}")
