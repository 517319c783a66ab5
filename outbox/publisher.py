"""Moves committed messages to the transport, at least once and in each key's order."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime

from django.conf import settings
from django.db import transaction

from outbox import db, installation, kafka_record, log, second_record
from outbox.journal import Journal
from outbox.models import Cursor
from outbox.transports import DatabaseTransport, KafkaTransport, Key, Receipt, Row, Transport
from outbox.undone import UnreadableError, stop_unless_recovered

logger = logging.getLogger(__name__)

BATCH_SIZE = 5000
LARGE_BATCH = 100
"""The smallest batch that is sent in a second thread. Below it, that costs more than it saves."""
BATCHES_TO_A_COMMIT = 4
"""How many batches share a transaction while there is a backlog. A crash sends them all again."""
MAX_BACKOFF_SECONDS = 10
"""The longest delay before a retry. Events may wait this long after Kafka has come back."""
WATCH_SECONDS = 10

_OUTLOOK = "SELECT min(id), pg_postmaster_start_time() FROM outbox_messages WHERE position IS NULL"
_COLUMNS = "id, topic, key, payload, headers::text"
# Ids commit out of order, so "id greater than the last" would skip rows.
_DUE = """
    FROM outbox_messages message
    WHERE position IS NULL AND NOT EXISTS (
        SELECT FROM outbox_stalled_keys stalled
        WHERE (stalled.topic, stalled.key) = (message.topic, message.key)
          AND stalled.retry_at > statement_timestamp()
    )
    ORDER BY id
"""


class Publisher:
    def __init__(self, transport: Transport | None = None, batch_size: int = BATCH_SIZE) -> None:
        self._transport = transport or (KafkaTransport() if settings.KAFKA else DatabaseTransport())
        self._journal = None if settings.KAFKA else Journal()
        self._batch_size = batch_size
        self._caught_up = False
        self._checked_server: datetime | None = None

    def publish(self, batches: int = 1) -> int:
        """Publish up to `batches` batches, and return how many rows were delivered.

        Do nothing if another publisher is at work.
        """
        [(oldest, server_started_at)] = db.query(_OUTLOOK)
        if server_started_at != self._checked_server and not self._check(server_started_at):
            return 0
        if self._caught_up and oldest is None:
            return 0
        if settings.KAFKA and installation.is_muted():
            return 0
        # A sudden backlog is not in the statistics, and would be sorted whole for every batch.
        with db.worker_transaction(enable_sort="off"):
            if not db.try_lock(log.PUBLISHING):
                return 0
            if not self._caught_up and (resent := self._catch_up()) is not None:
                return resent
            rows, delivered, is_whole = self._due(), 0, True
            while rows and is_whole:
                batches -= 1
                receipt, rows = self._send_and_mark(rows, read_on=batches > 0)
                delivered += len(receipt.delivered)
                is_whole = kafka_record.note_sent(starts=receipt.starts, ends=receipt.ends)
                _stall(receipt.failed)
            if self._journal:
                is_whole = self._journal.keep_up()
        self._caught_up = is_whole
        return delivered

    def watch(self) -> int:
        """Check whether the second record has lost events.

        Run it in a thread of its own, since that can happen while nothing is being published.
        """
        if self._checked_server:
            with suppress(UnreadableError):  # Publishing reports an outage.
                second_record.in_use()[0].watch()
            self._caught_up = False
        return 0

    def _check(self, server_started_at: datetime) -> bool:
        """Look for a restore that kept the database's identity.

        Return False if Kafka cannot be read.
        """
        installation.note_server_start(server_started_at)
        try:
            record = second_record.in_use()[0]
            stop_unless_recovered(record.read(quickly=True).undone)
            record.watch()
        except UnreadableError as error:
            if settings.KAFKA:
                cause = f"The ends of the topics cannot be read. {error}"
                logger.warning("Nothing is published yet: %s", cause)
                _stall({(topic, key): cause for _id, topic, key, *_rest in self._due()})
                return False
            logger.error("The journal cannot be read, and publishing goes on: %s", error)
        self._checked_server, self._caught_up = server_started_at, False
        return True

    def _due(self) -> list[Row]:
        return db.query(f"SELECT {_COLUMNS} {_DUE} LIMIT %s", [self._batch_size])

    def _send_and_mark(self, rows: list[Row], *, read_on: bool) -> tuple[Receipt, list[Row]]:
        """Send a batch and mark it as published. Return the receipt, and the next batch if read.

        A large batch is marked, and the next one read, while it is being sent. Nobody sees those
        marks before the commit, and they are rolled back unless every row was delivered.
        """
        if len(rows) < LARGE_BATCH:
            receipt = self._transport.send(rows)
        else:
            with ThreadPoolExecutor(1) as sender, transaction.atomic():
                sending = sender.submit(self._transport.send, rows)
                _mark_published([row[0] for row in rows])
                following = self._due() if read_on and len(rows) == self._batch_size else []
                receipt = sending.result()
                if len(receipt.delivered) == len(rows):
                    return receipt, following
                transaction.set_rollback(True)
        _mark_published(receipt.delivered)
        return receipt, []

    def _catch_up(self) -> int | None:
        """Send Kafka a batch of the published events that it lacks.

        Those are the ones that it has lost or, after a move to Kafka, that a consumer had not yet
        read. Return how many rows were sent, or None once none is left.
        """
        if isinstance(self._transport, DatabaseTransport):
            log.open_cursors()
            return None
        if (read := log.slowest_cursor()) is None:
            return None
        read = max(read, log.horizon())
        rows: list[Row] = db.query(
            f"SELECT {_COLUMNS} FROM outbox_messages WHERE position > %s"
            " ORDER BY position LIMIT %s",
            [read, self._batch_size],
        )
        if not rows:
            Cursor.objects.all().delete()
            return None
        receipt = self._transport.send(rows)
        _log_failures(receipt.failed)
        delivered = set(receipt.delivered)
        sent = next((n for n, row in enumerate(rows) if row[0] not in delivered), len(rows))
        if sent:
            reached = log.stride(read, sent)
            Cursor.objects.filter(position__lt=reached).update(position=reached)
        return sent


def _mark_published(ids: list[int]) -> None:
    """Number the rows. The publisher's lock lasts to the commit, so positions appear in order.

    `width_bucket` is an id's place in the sorted array, and costs less than a join with it.
    """
    db.query(
        f"""
        WITH published AS (
            UPDATE outbox_messages
            SET position = {log.HEAD_SQL} + width_bucket(id, %(ids)s::bigint[])
            WHERE id = ANY(%(ids)s::bigint[])
            RETURNING topic, key
        )
        DELETE FROM outbox_stalled_keys WHERE (topic, key) IN (SELECT topic, key FROM published)
        """,
        {"ids": db.as_array(sorted(ids))},
    )


def _stall(failed: dict[Key, str]) -> None:
    if not failed:
        return
    _log_failures(failed)
    db.query(
        """
        INSERT INTO outbox_stalled_keys AS stalled (topic, key, error, attempts, retry_at)
        SELECT failure->>0, failure->>1, failure->>2, 1, clock_timestamp() + interval '1 second'
        FROM json_array_elements(%s) AS failure
        ON CONFLICT (topic, key) DO UPDATE SET
            error = excluded.error,
            attempts = stalled.attempts + 1,
            retry_at = clock_timestamp()
                + least(2 ^ least(stalled.attempts, 10), %s) * interval '1 second'
        """,
        [db.as_json([(*key, error) for key, error in failed.items()]), MAX_BACKOFF_SECONDS],
    )


def _log_failures(failed: dict[Key, str]) -> None:
    for topic, error in {(topic, error) for (topic, _), error in failed.items()}:
        logger.warning("Not delivered to %s, and will be retried: %s", topic, error)
