from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from typing import Any
from uuid import UUID

from django.core.management.base import BaseCommand, CommandError
from django.db import transaction

from consumers import integrity
from consumers.definition import Snapshot
from memberships.contracts import MembershipChanged
from memberships.queries import snapshots
from outbox import db
from outbox.contract import Event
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
            count = 0
            # No lock is needed: if a row changes meanwhile, the state read here has the lower
            # Version.
            for states in _pages(topic, sources[topic]):
                with transaction.atomic():
                    enqueue(states, at=db.now(), backfill=True)
                count += len(states)
            self.stdout.write(f"{topic}: {count}")


def _pages(topic: str, snapshot: Snapshot) -> Iterator[Sequence[Event]]:
    """Yield the topic's present states, a page at a time.

    Memberships come in the order in which they began. An agent's memberships share one key, and a
    reader takes the last one that it gets as the newest.
    """
    if topic == MembershipChanged.topic:
        yield from snapshots.memberships_by_joining(integrity.CHUNK)
        return
    after = UUID(int=0)
    while states := snapshot(after, integrity.CHUNK):
        yield states
        after = states[-1].aggregate_id
