from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from tqdm import tqdm

from memberships.errors import Refusal
from memberships.importing.platform_checks import MOST_ERRORS, Error, plan
from memberships.importing.platform_files import Files
from memberships.importing.platform_import import import_platform
from memberships.management.commands.import_memberships import confirmed

_AGAIN = "What was imported stays. Run the command again to go on."


class Command(BaseCommand):
    help = "Import a platform's companies, users, managers and memberships, with their own ids."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, metavar="DIR")
        parser.add_argument("--dry-run", action="store_true", help="check it; change nothing")
        parser.add_argument("--no-input", "--noinput", action="store_true", help="do not ask")

    def handle(self, *, folder: Path, dry_run: bool, no_input: bool, **options: Any) -> None:
        files = Files(Path(folder))
        if len(files.errors) > MOST_ERRORS:  # Not every row has been read.
            self._refuse(files.errors, "Nothing was imported.")
        found = plan(files.platform)
        self._refuse(files.errors + found.errors, "Nothing was imported.")
        for name, count in found.counts.items():
            self.stdout.write(f"New {name}: {count}")
        if files.nulls:
            self.stdout.write(f"Cells that say NULL, and are read as empty: {files.nulls}")
        if found.unread_subjects:
            self.stdout.write(
                f"Subjects that are not read, since their users are already stored: "
                f"{found.unread_subjects}. Send those by PATCH /users/{{id}}."
            )
        if dry_run:
            self.stdout.write("Nothing was changed.")
            return
        if any(found.counts.values()) and not (no_input or confirmed()):
            raise CommandError("Not confirmed, so nothing was imported. --no-input does not ask.")
        try:
            with tqdm(total=files.platform.user_count, unit=" users") as bar:
                self._refuse(import_platform(files.platform, bar.update), _AGAIN)
        except Refusal as refusal:
            raise CommandError(f"{refusal} {_AGAIN}") from refusal
        self.stdout.write("The platform is imported.")

    def _refuse(self, errors: list[Error], outcome: str) -> None:
        for name, row, cause in sorted(errors):
            self.stderr.write(f"{name}.csv, row {row}: {cause}" if row else f"{name}.csv: {cause}")
        if errors:
            more = ", and no more were looked for" if len(errors) > MOST_ERRORS else ""
            raise CommandError(f"Errors: {len(errors)}{more}. {outcome}")
