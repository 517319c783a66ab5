from argparse import ArgumentParser
from typing import Any

from confluent_kafka import KafkaException
from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from outbox import db
from outbox.refusals import explain
from pin_identity import recovery


class Command(BaseCommand):
    help = "Run it on a restored database, before any process starts."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--no-input", "--noinput", action="store_true", help="do not ask")

    def handle(self, *, no_input: bool, **options: Any) -> None:
        try:
            undone = recovery.undone_events()
        except KafkaException as error:
            cause = explain(error.args[0]) or error.args[0].str()
            raise CommandError(f"Kafka cannot be read, so nothing was changed: {cause}") from error
        if settings.KAFKA:
            self.stdout.write(f"Changes that Kafka knows and the backup does not: {len(undone)}.")
        else:
            self.stdout.write("There is no Kafka, so what the restore undid cannot be listed.")
        for event in sorted(undone, key=recovery.urgency):
            self.stdout.write(f"{type(event).__name__} {db.as_json(event)}")
        if not (no_input or _confirmed()):
            raise CommandError("Not confirmed, so nothing was changed. --no-input does not ask.")
        self.stdout.write(f"States to be republished: {recovery.recover(undone)}.")
        self.stdout.write("Start the processes, and make the changes above again.")


def _confirmed() -> bool:
    try:
        answer = input("Are all the processes stopped? The feed's readers must start anew. [y/N] ")
    except EOFError:
        return False
    return answer.strip().lower() in ("y", "yes")
