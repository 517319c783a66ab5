"""The versions that readers hold of things which a restore has taken away altogether."""

from collections.abc import Collection, Iterable
from uuid import UUID

from outbox import db
from outbox.contract import Event
from outbox.models import SeenVersion


def remember(events: Iterable[Event]) -> None:
    highest = {
        (e.aggregate_id, e.topic): e.version for e in sorted(events, key=lambda e: e.version)
    }
    db.insert(
        SeenVersion,
        [
            {"aggregate_id": id_, "topic": topic, "version": n}
            for (id_, topic), n in highest.items()
        ],
        "ON CONFLICT (aggregate_id, topic) DO UPDATE"
        " SET version = greatest(outbox_seen_versions.version, excluded.version)",
    )


def seen(contract: type[Event], ids: Collection[UUID]) -> dict[UUID, int]:
    """Return the last version published for each id before a restore removed it, or 0.

    Something that is created under a given id must start at a version above this.
    """
    known = SeenVersion.objects.filter(db.among("aggregate_id", ids), topic=contract.topic)
    return dict.fromkeys(ids, 0) | dict(known.values_list("aggregate_id", "version"))
