from typing import Any

from django.core.management.base import BaseCommand, CommandError

from memberships.models import User
from pin_identity import demo


class Command(BaseCommand):
    help = "Fill an empty installation with made-up agencies, agents and deals."

    def handle(self, **options: Any) -> None:
        if User.objects.exists():
            raise CommandError("This database has users. Demo data goes only into an empty one.")
        password = demo.password()
        demo.seed(password)
        self.stdout.write("\n".join(demo.sign_ins(password)))
