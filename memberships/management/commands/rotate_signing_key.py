from typing import Any

from django.core.management.base import BaseCommand

from memberships.auth import signing


class Command(BaseCommand):
    help = "Sign access tokens with a new key. Nobody is signed out."

    def handle(self, **options: Any) -> None:
        self.stdout.write(f"Tokens are now signed with the key {signing.rotate().kid}.")
