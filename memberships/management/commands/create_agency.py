from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError

from memberships import queries, text
from memberships.auth import passwords
from memberships.errors import Refusal
from memberships.lib import phones, zones
from memberships.models.company import DEFAULT_TIME_ZONE
from memberships.operations.companies import create_agency
from memberships.vocabulary import AGENCY_TYPES


class Command(BaseCommand):
    help = "Create an agency with its first head."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--name", required=True)
        parser.add_argument("--head-phone", required=True)
        parser.add_argument("--head-name", default="", help="used if the number has no account")
        parser.add_argument("--type", choices=[t.value for t in AGENCY_TYPES], default="Agency")
        parser.add_argument("--time-zone", default=DEFAULT_TIME_ZONE)

    def handle(self, *, name: str, head_name: str, time_zone: str, **options: Any) -> None:
        if time_zone not in zones.known():
            raise CommandError(f"{time_zone} is not an IANA time zone, such as Europe/Moscow.")
        name, head_name = text.line(name), text.line(head_name)
        if not name or max(len(name), len(head_name)) > 200:
            raise CommandError("A name has from 1 to 200 characters.")
        try:
            company, head = create_agency(
                actor=None,
                name=name,
                head_phone=phones.normalise(options["head_phone"]),
                head_name=head_name,
                company_type=options["type"],
                time_zone=time_zone,
            )
        except ValidationError as error:
            raise CommandError(f"--head-phone: {error.messages[0]}") from error
        except Refusal as refusal:
            raise CommandError(str(refusal)) from refusal
        self.stdout.write(f"Created {company.name}, with the id {company.id}.")
        if head_name and queries.other_owner(head.phone, head_name):
            self.stderr.write(
                f"{head.phone} already had an account, named “{head.full_name}”, which is now its "
                "head. If that is the wrong person, appoint the right one and remove them."
            )
        if not head.has_usable_password():
            # Whoever has this shell can set any password already, and may have no SMS gateway yet.
            link = settings.PIN_PUBLIC_URL + passwords.link_path(head)
            self.stdout.write(f"Its head, {head.phone}, sets a password within a day at:\n{link}")
