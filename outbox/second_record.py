"""A restore can only be put right from a record outside the database: Kafka, or the journal."""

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
        """A quick reading looks only at the end, which is enough to notice a restore."""

    def watch(self) -> None:
        """Notice that the record has itself lost events, so that the publisher repeats them."""

    def follow_recovery(self, *, was_whole: bool) -> None:
        """Call it in the recovery's transaction."""


class NotReadyError(OperationalError):
    """The database cannot be used yet. Like an outage, this may pass by itself."""


def in_use() -> list[SecondRecord]:
    """Both, for a database from before a move to Kafka."""
    if not settings.KAFKA:
        return [Journal()]
    return [KafkaRecord(), Journal()] if log.is_read_in_database() else [KafkaRecord()]


def accept_timeline() -> None:
    """For a promoted standby, or a point-in-time recovery: go on only if it has lost nothing.

    A missing record marks nothing, since a process on another host may have it.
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
