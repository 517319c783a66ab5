"""The second record: a copy of the published events outside the database.

It is Kafka or the journal. A restore can be put right only from such a record.
"""

from typing import Protocol

from django.conf import settings
from django.db import OperationalError

from outbox import db, installation, log, undone
from outbox.journal import Journal
from outbox.kafka_record import KafkaRecord
from outbox.undone import Reading, RestoredError, UnreadableError


class SecondRecord(Protocol):
    name: str

    def read(self, *, quickly: bool) -> Reading:
        """Return the events that the record has and the database lacks.

        A quick reading looks only at the end, which is enough to notice a restore.
        """

    def watch(self) -> None:
        """Notice that the record has itself lost events, so that the publisher repeats them."""

    def follow_recovery(self, *, was_whole: bool) -> None:
        """Bring the record into line with a recovery. Call it in the recovery's transaction."""


class NotReadyError(OperationalError):
    """The database cannot be used yet. Like an outage, this may pass by itself."""


def in_use() -> list[SecondRecord]:
    """Return the second records to read. The first is the one that new events go to.

    There are two for a database from before a move to Kafka.
    """
    if not settings.KAFKA:
        return [Journal()]
    return [KafkaRecord(), Journal()] if log.is_read_in_database() else [KafkaRecord()]


def accept_timeline() -> None:
    """Accept the database's new timeline if it has lost no event, or else raise.

    A promoted standby or a point-in-time recovery has a new timeline. A missing record does not
    mark the database as restored, since a process on another host may have the record.
    """
    lead = "The database is on a new timeline, and may have lost its last changes."
    with db.worker_transaction(synchronous_commit="local"):  # It may have no standby yet.
        if not db.try_lock("outbox.timeline"):
            raise NotReadyError(f"{lead} Another process is checking that.")
        try:
            reading = in_use()[0].read(quickly=True)
        except UnreadableError as error:
            raise NotReadyError(f"{lead} The record of events cannot be read: {error}") from error
        if is_lost := any(map(undone.is_of_this_life, reading.undone)):
            installation.mark_restored()
        elif not reading.gaps:
            installation.adopt_database()
    if is_lost:
        raise RestoredError("The database is on a new timeline, and has lost its last changes.")
    if reading.gaps:
        raise RestoredError(" ".join([lead, *reading.gaps]))
