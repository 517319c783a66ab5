from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from memberships.auth import signing


class Command(BaseCommand):
    help = (
        "Publish a new key for access tokens, which signs after 15 minutes. Nobody is signed out."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--withdraw",
            action="store_true",
            help="after a leak: refuse every access token so far, and sign with a new key at once",
        )

    def handle(self, *, withdraw: bool, **options: Any) -> None:
        key = signing.withdraw() if withdraw else signing.rotate()
        self.stdout.write(f"The key {key.kid} signs from {key.signs_from:%Y-%m-%d %H:%M:%S} UTC.")
