from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError

from memberships.errors import Refusal
from memberships.lib import phones
from memberships.ports import mail, sms

_TEXT = "PIN: a test message. Проверочное сообщение."


class Command(BaseCommand):
    help = "Try the SMS and e-mail settings, with one message to each recipient."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("recipients", nargs="+", metavar="PHONE_OR_EMAIL")

    def handle(self, *, recipients: list[str], **options: Any) -> None:
        for recipient in recipients:
            setting = "EMAIL_URL" if "@" in recipient else "PIN_SMS_URL"
            if not getattr(settings, setting):
                raise CommandError(f"{setting} is not set.")
            try:
                if "@" in recipient:
                    mail.send(recipient, "PIN", _TEXT)
                else:
                    sms.send(phones.normalise(recipient), _TEXT)
            except ValidationError as error:
                raise CommandError(f"{recipient}: {error.messages[0]}") from error
            except (Refusal, OSError, ValueError) as error:
                raise CommandError(f"{setting}: {error.__cause__ or error}") from error
            self.stdout.write(f"Sent to {recipient}.")
