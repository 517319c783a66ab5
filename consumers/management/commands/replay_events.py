from argparse import ArgumentParser
from typing import Any
from uuid import UUID

from django.core.management.base import BaseCommand, CommandError
from django.db import transaction

from consumers import integrity
from outbox import db
from outbox.enqueue import enqueue


class Command(BaseCommand):
    help = "Republish the present state as Backfill, for a new outside consumer or a lost topic."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("topics", nargs="*", metavar="TOPIC", help="default: all that can be")

    def handle(self, *, topics: list[str], **options: Any) -> None:
        sources = {event.topic: snapshot for event, snapshot in integrity.all_sources().items()}
        if set(topics) - sources.keys():
            raise CommandError(f"Choose from: {', '.join(sources)}.")
        for topic in topics or sources:
            after, count = UUID(int=0), 0
            # No row is locked: a state that a change overtakes has the lower Version.
            while states := sources[topic](after, integrity.CHUNK):
                with transaction.atomic():
                    enqueue(states, at=db.now(), backfill=True)
                after, count = states[-1].aggregate_id, count + len(states)
            self.stdout.write(f"{topic}: {count}")
