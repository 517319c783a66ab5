from argparse import ArgumentParser
from pathlib import Path
from typing import Any
from uuid import UUID

from django.core.management.base import BaseCommand, CommandError
from tqdm import tqdm

from memberships.errors import Refusal
from memberships.importing import history_file
from memberships.models import Company
from memberships.operations.import_history import Plan, import_history, plan_import
from memberships.operations.shared.office_list import OfficeList
from memberships.operations.shared.suspension import check_admits
from memberships.spreadsheets.choices import DATE_ORDERS, Choices


class Command(BaseCommand):
    help = "Import an agency's past and present memberships from a spreadsheet, all or nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--company", type=UUID, required=True, metavar="ID")
        parser.add_argument("--dry-run", action="store_true", help="check it; change nothing")
        parser.add_argument("--no-input", "--noinput", action="store_true", help="do not ask")
        parser.add_argument("--sheet", metavar="NAME")
        parser.add_argument("--header-row", type=int, metavar="N", help="0 if there is none")
        for name, example in (("column", "B=phone"), ("meaning", "TEXT=SelfLeave")):
            parser.add_argument(
                f"--{name}", dest=f"{name}s", action="append", default=[], metavar=example
            )
        parser.add_argument("--date-order", choices=list(DATE_ORDERS), default="")
        parser.add_argument("--hidden-rows", action="store_true", help="read hidden rows too")

    def handle(self, *, file: Path, company: UUID, **options: Any) -> None:
        if (agency := Company.objects.filter(id=company).first()) is None:
            raise CommandError(f"There is no company with the id {company}.")
        try:
            chosen = {name: options[name] for name in Choices.__struct_fields__ if name in options}
            choices = Choices.from_options(**chosen)
            self._import(Path(file), agency, choices, options["dry_run"], options["no_input"])
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from error
        except Refusal as refusal:
            raise CommandError(f"{refusal} Nothing was imported.") from refusal

    def _import(
        self, path: Path, agency: Company, choices: Choices, dry_run: bool, no_input: bool
    ) -> None:
        check_admits(agency)
        with path.open("rb") as file:
            found = history_file.read(file, agency.zone, choices, agency)
        periods = found.periods
        plan = plan_import(company_id=agency.id, periods=periods)
        if errors := sorted(found.errors + plan.errors):
            for row, message in errors:
                self.stderr.write(f"Row {row}: {message}")
            raise CommandError(f"Bad rows: {len(dict(errors))}. Nothing was imported.")
        self._show(agency, plan)
        if found.without_reason:
            self.stdout.write(
                f"Exits with no ground, which count as SelfLeave: {found.without_reason}."
                " --meaning says otherwise."
            )
        if offices := OfficeList(agency.id).new_among(period.office for period in periods):
            self.stdout.write(f"New offices: {', '.join(offices)}")
        if found.unused_columns:
            self.stdout.write(f"Columns not read: {', '.join(found.unused_columns)}")
        for row, why in sorted([*found.passed_over, *found.remarks]):
            self.stdout.write(f"Row {row}: {why}")
        if dry_run or not plan.active + plan.past:
            self.stdout.write("Nothing was changed.")
            return
        if not (no_input or confirmed()):
            raise CommandError("Not confirmed, so nothing was imported. --no-input does not ask.")
        with tqdm(total=len(periods), unit=" rows") as bar:
            done = import_history(
                company_id=agency.id, periods=periods, staffed=found.staffed, progress=bar.update
            )
        self.stdout.write(f"Imported memberships: {done.active + done.past}.")

    def _show(self, agency: Company, plan: Plan) -> None:
        lines = [
            f"Agency: {agency.name} ({agency.time_zone})",
            f"Active memberships to add: {plan.active}",
            f"Past memberships to add: {plan.past}",
            f"Already recorded: {plan.unchanged}",
            f"New users: {plan.new_users}",
            f"Existing users who become agents: {len(plan.new_agents)}",
            *(f"  {phone} {name} ({kind})" for phone, name, kind in plan.new_agents),
        ]
        self.stdout.write("\n".join(lines))


def confirmed() -> bool:
    try:
        answer = input("Memberships can never be deleted. Import them? [y/N] ")
    except EOFError:
        return False
    return answer.strip().lower() in ("y", "yes", "д", "да")
