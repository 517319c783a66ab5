"""The versions that readers hold of things which a restore has taken away altogether."""

from collections.abc import Collection, Iterable
from uuid import UUID

from outbox import db
from outbox.contract import Event
from outbox.models import SeenVersion


def remember(events: Iterable[Event]) -> None:
    rows = [
        {"aggregate_id": event.aggregate_id, "topic": event.topic, "version": event.version}
        for event in sorted(events, key=lambda event: event.version)
    ]
    db.upsert(SeenVersion, rows, key=["aggregate_id", "topic"])


def seen(contract: type[Event], ids: Collection[UUID]) -> dict[UUID, int]:
    """For things that are made under a given id. Each one's first version must be above this."""
    known = SeenVersion.objects.filter(db.among("aggregate_id", ids), topic=contract.topic)
    return dict.fromkeys(ids, 0) | dict(known.values_list("aggregate_id", "version"))
