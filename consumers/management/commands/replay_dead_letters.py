from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from consumers import runner
from consumers.management.arguments import named_consumers
from consumers.models import DeadLetter


class Command(BaseCommand):
    help = "Retry dead letters, oldest first. Fails if any of them still cannot be applied."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("ids", nargs="*", type=int, metavar="ID", help="default: all")
        parser.add_argument("--consumer", action="append", default=[], metavar="NAME")
        action = parser.add_mutually_exclusive_group()
        action.add_argument("--list", action="store_true", help="show them, and change nothing")
        action.add_argument("--discard", action="store_true", help="delete the named ones")

    def handle(self, *, ids: list[int], discard: bool, **options: Any) -> None:
        consumers = {each.name: each for each in named_consumers(options["consumer"])}
        letters = DeadLetter.objects.filter(consumer__in=list(consumers)).order_by("id")
        if ids:
            letters = letters.filter(id__in=ids)
            if missing := set(ids) - set(letters.values_list("id", flat=True)):
                raise CommandError(f"No such dead letter: {', '.join(map(str, sorted(missing)))}.")
        if discard:
            if not ids:
                raise CommandError("Name the ids to discard. --list shows them.")
            for letter in letters:
                runner.discard(letter)
            self.stdout.write(f"Discarded {len(letters)}.")
            return
        failed = 0
        for letter in letters:
            applied = not options["list"] and runner.replay(consumers[letter.consumer], letter)
            failed += not applied
            outcome = "applied" if applied else letter.error
            self.stdout.write(f"{letter.id} {letter.consumer} {letter.topic}: {outcome}")
        if failed and not options["list"]:
            raise CommandError(f"{failed} still cannot be applied.")
