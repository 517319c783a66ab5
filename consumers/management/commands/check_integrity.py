from typing import Any

from django.core.management.base import BaseCommand, CommandError

from consumers import integrity


class Command(BaseCommand):
    help = "Check the six invariants, and compare each consumer with its source."

    def handle(self, **options: Any) -> None:
        found = 0
        for problems in integrity.check():
            found += len(problems)
            for problem in problems:
                self.stdout.write(problem)
        if found:
            raise CommandError(f"Problems found: {found}. `resync_consumers` repairs a consumer.")
        self.stdout.write("The invariants hold, and every consumer agrees with its source.")
