"""The second record where there is no Kafka: every published event, in files of JSON lines.

Each line covers the positions after `after`, up to its own, so a missing stretch is noticed. A
process appends only to a file that it has made itself, so several can share one folder.
"""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from uuid import UUID

import msgspec
from django.conf import settings

from outbox import db, installation, log, undone
from outbox.contract import without_unrecorded
from outbox.envelopes import Envelope
from outbox.undone import Reading, UnreadableError

logger = logging.getLogger(__name__)

MOST_AT_ONCE = 25_000
"""The most events that one call appends. It is more than a publisher marks in one transaction."""
FILE_BYTES = 16 * 1024 * 1024
_TAIL_BYTES = 2 * 1024 * 1024
"""How much of a file's end to read. It is enough for a whole line and a torn one after it."""

_ROWS = """
    SELECT position, topic, message_id, key, payload, headers::text FROM outbox_messages
    WHERE position > %s ORDER BY position LIMIT %s
"""


class _Event(msgspec.Struct):
    topic: str
    id: UUID
    key: str
    payload: msgspec.Raw
    headers: msgspec.Raw


class _Line(msgspec.Struct, omit_defaults=True):
    after: int
    position: int
    event: _Event | None = None
    """The event, or None on a line that starts the journal or records a recovery's renumbering."""


_decode = msgspec.json.Decoder(_Line).decode


class Journal:
    name = "the journal"

    def __init__(self) -> None:
        self._file: Path | None = None
        self._size, self._last, self._day = 0, 0, date.min
        self._trouble = ""

    def keep_up(self) -> bool:
        """Append the events that the journal lacks, sync them, and return whether it has caught up.

        Call it under the publisher's lock and before its commit, so that no reader is ahead of it.
        If it fails, the outbox keeps the events for a later call.
        """
        try:
            after, lines = self._resume(), []
            rows = db.query(_ROWS, [after, MOST_AT_ONCE])
            for position, topic, id_, key, payload, headers in rows:
                raw = map(msgspec.Raw, [without_unrecorded(topic, payload), headers])
                event = _Event(topic, id_, key, *raw)
                lines.append(_Line(after, after := position, event))
            if lines:
                self._append(lines)
                log.set_recorded(after)
        except OSError as error:
            if self._trouble != (trouble := error.strerror or repr(error)):
                logger.error("The journal cannot be written, and publishing goes on: %s", error)
            self._file, self._trouble = None, trouble
            return False
        self._trouble = ""
        return len(lines) < MOST_AT_ONCE

    def read(self, *, quickly: bool) -> Reading:
        """Return the journal's events that the database lacks, and any gaps in the journal.

        A quick reading skips the files that end before the database's own last event.
        """
        head, folder = log.last_event(), settings.PIN_JOURNAL_DIR
        try:
            if not (files := _files()):
                return Reading(gaps=[f"There is no journal in {folder}."])
            reading, later = Reading(), []
            for file in (each for each in files if not quickly or _end_of(each) >= head):
                lines = _lines(file.read_bytes())
                later += [(line.after, line.position) for line in lines if line.position >= head]
                _take(lines, reading)
        except OSError as error:
            raise UnreadableError(str(error)) from error
        reading.gaps += (f"The journal in {folder} {gap}." for gap in _gaps(later, head))
        return reading

    def watch(self) -> None:
        """Do nothing, since `keep_up` notices when files have gone."""

    def follow_recovery(self, *, was_whole: bool) -> None:
        """Append a line that spans the positions which a recovery skipped, so they are no gap.

        If the journal was incomplete or cannot be written, it is later written again from the
        outbox.
        """
        if was_whole and (position := log.recorded()) is not None:
            with suppress(OSError):
                self._append([_Line(max(map(_end_of, _files())), position)])
                return
        log.forget_recorded()

    def _resume(self) -> int:
        """Return the position to continue from. If the journal has lost its end, start it again."""
        if (position := log.recorded()) is not None:
            if self._is_intact() or any(_end_of(file) >= position for file in _files()[::-1]):
                return position
            logger.error("The journal has lost its end, so the outbox is written to it again.")
        start = log.record_anew(is_loss=position is not None)
        try:
            self._append([_Line(start, start)])
        except OSError:
            log.forget_recorded()
            raise
        return start

    def _is_intact(self) -> bool:
        return bool(self._file and self._file.exists() and self._file.stat().st_size == self._size)

    def _append(self, lines: list[_Line]) -> None:
        """Write the lines to the current file or a new one, and sync it to the disk.

        Positions only rise within a file, so a batch that did not commit is followed by a new file.
        """
        today, content = datetime.now(UTC).date(), msgspec.json.Encoder().encode_lines(lines)
        goes_on = self._day == today and self._size < FILE_BYTES and self._last <= lines[0].after
        if not (goes_on and self._is_intact()):
            self._file, self._size, self._day = _new_file(lines[0].after), 0, today
        assert self._file
        with self._file.open("ab") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        self._size, self._last = self._size + len(content), lines[-1].position


def _new_file(after: int) -> Path:
    """Create a journal file, and delete those older than `PIN_RECOVERY_DAYS`, except the last."""
    folder = settings.PIN_JOURNAL_DIR
    folder.mkdir(parents=True, exist_ok=True)
    oldest = (datetime.now(UTC) - settings.PIN_RECOVERY_RETENTION).timestamp()
    for file in _files()[:-1]:
        if file.stat().st_mtime < oldest:
            file.unlink()
    path = folder / f"{_prefix()}{after:020}-{secrets.token_hex(4)}.jsonl"
    path.touch(exist_ok=False)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)  # or a power cut could take the file's name
    finally:
        os.close(descriptor)
    return path


def _prefix() -> str:
    return installation.headers()["Installation"][:8] + "-"


def _files() -> list[Path]:
    """Return this installation's journal files, in order of their first position."""
    folder: Path = settings.PIN_JOURNAL_DIR
    found = folder.iterdir() if folder.is_dir() else ()
    return sorted(f for f in found if f.name.startswith(_prefix()) and f.suffix == ".jsonl")


def _lines(content: bytes) -> list[_Line]:
    """Decode a file's lines, skipping torn ones. A torn line that is not the last leaves a gap."""
    whole = []
    for text in content.splitlines():
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            whole.append(_decode(text))
    return whole


def _end_of(file: Path) -> int:
    with file.open("rb") as opened:
        opened.seek(max(0, file.stat().st_size - _TAIL_BYTES))
        texts = opened.read().splitlines()
    return next((line.position for text in texts[::-1] for line in _lines(text)), -1)


def _take(lines: list[_Line], reading: Reading) -> None:
    messages = [
        Envelope(e.topic, e.id, e.key.encode(), bytes(e.payload), msgspec.json.decode(e.headers))
        for e in (line.event for line in lines)
        if e
    ]
    for start in range(0, len(messages), undone.BATCH):
        reading.undone += undone.among(messages[start : start + undone.BATCH])
    if messages:
        reading.ends_at = max(filter(None, [reading.ends_at, messages[-1].occurred_at]))


def _gaps(spans: list[tuple[int, int]], head: int) -> Iterator[str]:
    """Describe each stretch of positions after `head` that the lines' spans do not cover."""
    if not spans:
        yield "ends before the backup does"
    reached = head
    for after, position in sorted(spans):
        if after > reached:
            yield f"lacks the positions from {reached + 1} to {after}"
        reached = max(reached, position)
