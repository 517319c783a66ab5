import os
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

import environ
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError

from memberships.errors import Refusal
from memberships.lib import phones
from memberships.operations.accounts import create_operator


class Command(BaseCommand):
    help = "Create a platform operator."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--phone", default=os.environ.get("DJANGO_SUPERUSER_PHONE"))
        parser.add_argument(
            "--no-input",
            "--noinput",
            action="store_true",
            help="do not ask. The password is then DJANGO_SUPERUSER_PASSWORD, or is not set.",
        )

    def handle(self, *, phone: str | None, no_input: bool, **options: Any) -> None:
        if no_input and not phone:
            raise CommandError("You must use --phone with --no-input.")
        try:
            phone = phones.normalise(phone or input("Phone: "))
            password = _given_password() if no_input else _ask_password()
            create_operator(phone=phone, password=password)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        except Refusal as refusal:
            raise CommandError(str(refusal)) from refusal
        self.stdout.write("The operator is created.")


def _given_password() -> str | None:
    try:
        given = environ.FileAwareMapping().get("DJANGO_SUPERUSER_PASSWORD")
    except OSError as error:
        raise CommandError(f"DJANGO_SUPERUSER_PASSWORD_FILE cannot be read: {error}") from None
    return given and given.rstrip("\r\n")


def _ask_password() -> str:
    validate_password(password := getpass())
    if getpass("Password (again): ") != password:
        raise CommandError("The two passwords differ.")
    return password
