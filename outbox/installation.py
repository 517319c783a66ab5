"""Which installation an event comes from, and from which history of its database.

A restore turns the database back, while the second record remembers what it undid. Each recovery
therefore gives the database a new id, which events carry in the header `Life`.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cache
from uuid import UUID, uuid4

from django.conf import settings
from django.db import transaction
from django.db.models import Func, QuerySet, TextField

from outbox import db, log
from outbox.envelopes import Envelope
from outbox.models import Installation, PartitionEnd, RecoveredEvent


@cache
def headers() -> dict[str, str]:
    """Return the `Installation` and `Life` headers that every event carries.

    They are cached, since a recovery runs only while the processes are stopped.
    """
    stored = Installation.objects.get()
    return {"Installation": str(stored.installation), "Life": str(stored.life)}


def is_ours(given: Mapping[str, str]) -> bool:
    return "Installation" in given and given["Installation"] == headers()["Installation"]


def is_anothers(given: Mapping[str, str]) -> bool:
    """Return whether a message's headers show that another installation of PIN made it.

    Other kinds of producer send no `Installation` header.
    """
    return "Installation" in given and not is_ours(given)


def group(name: str) -> str:
    """The Kafka group of one of this installation's readers."""
    return (settings.KAFKA_GROUP_PREFIX or Installation.objects.get().group_prefix) + name


def absent(message_ids: Iterable[UUID]) -> set[UUID]:
    """Return those of the message ids that are not in the outbox."""
    if not (wanted := set(message_ids)):
        return set()
    found = "SELECT message_id FROM outbox_messages WHERE message_id = ANY(%s::uuid[])"
    return wanted - {row[0] for row in db.query(found, [db.as_array(wanted)])}


def adopt_database() -> None:
    """Record that this database is the installation's own, by an identity that no dump carries."""
    Installation.objects.update(
        database=Func(function="database_identity", output_field=TextField())
    )


def mark_restored() -> None:
    """Mark the database as restored, so that no process works on it until it is recovered."""
    Installation.objects.update(database="")


def note_server_start(started_at: datetime) -> None:
    """Record when the database server started, and leave a gap in the log if it has restarted.

    A restarted server may be a standby or a snapshot that has lost the end of the log.
    """
    with transaction.atomic():
        db.lock(log.PUBLISHING)
        if (known := Installation.objects.get().server_started_at) != started_at:
            Installation.objects.update(server_started_at=started_at)
            if known:
                log.leave_gap()


def not_yet_recovered(undone: Iterable[Envelope]) -> list[Envelope]:
    """Return the undone events that no earlier recovery of this database has dealt with."""
    done = set(RecoveredEvent.objects.values_list("message_id", flat=True))
    since = Installation.objects.get().recovered_at
    return [m for m in undone if m.message_id not in done and not (since and m.occurred_at < since)]


def begin_anew(*marks: QuerySet, recovered: Iterable[UUID]) -> None:
    """Renumber the log, give the database a new `Life`, and record the events as recovered.

    Call it in a transaction. The `marks` are as for `log.renumber`.
    """
    log.renumber(*marks)
    Installation.objects.update(life=uuid4())
    db.insert(RecoveredEvent, [{"message_id": id_} for id_ in recovered])
    adopt_database()
    headers.cache_clear()


def found_another() -> None:
    """Make this database a new installation, with a record and Kafka groups of its own.

    It is muted, so nothing leaves it.
    """
    PartitionEnd.objects.all().delete()
    log.forget_recorded()
    Installation.objects.update(is_muted=True)
    id_ = uuid4()
    Installation.objects.update(
        installation=id_, life=uuid4(), group_prefix=f"pin-identity.{id_.hex[:8]}."
    )
    adopt_database()
    headers.cache_clear()


def is_muted() -> bool:
    """Whether this is a copy whose operator has yet to let it reach anyone."""
    return Installation.objects.filter(is_muted=True).exists()


def unmute() -> bool:
    """Unmute the installation, and return whether it was muted."""
    return bool(Installation.objects.filter(is_muted=True).update(is_muted=False))
