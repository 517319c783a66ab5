"""The published log, a page at a time, for a service that has no Kafka."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q

from outbox import installation, log
from outbox.models import Message


class PositionGone(Exception):
    """Events after this position have been deleted, or the log has never reached it."""


@dataclass(frozen=True)
class Page:
    messages: list[Message]
    position: int
    """The position to continue from.

    It moves past other topics' events too, so the position of a quiet topic's reader never expires.
    """
    has_more: bool


def checkpoint(position: int) -> str:
    return f"{installation.headers()['Life'].replace('-', '')}{position:x}"


def position_of(given: str) -> int:
    """Return the position in a checkpoint, which must consist of hexadecimal digits.

    Raise `PositionGone` if the checkpoint is from another life of the database.
    """
    if given[:32] != checkpoint(0)[:32]:
        raise PositionGone
    return int(given[32:], 16)


def read(*, after: int | None, only: Q, limit: int, most_passed: int | None = None) -> Page:
    """Return a page of the messages that come after the position `after` and match `only`.

    `most_passed` limits how many messages are looked through, so the page may be short.
    """
    head = log.head()
    start = log.horizon() if after is None else after
    end = min(head, log.stride(start, most_passed)) if most_passed else head
    found = Message.objects.filter(only, position__gt=start, position__lte=end)
    messages = list(found.order_by("position")[: limit + 1])
    # Checked after the read, since retention may have run during it.
    if after is not None:
        _check_given_out(after, head)
    if len(messages) > limit:
        return Page(messages[:limit], messages[limit - 1].position or 0, has_more=True)
    return Page(messages, end, has_more=end < head)


def _check_given_out(position: int, head: int) -> None:
    """Raise `PositionGone` unless the log can still be read from this position.

    A position beyond the head comes from a history that was lost. The log then skips past it, so
    that it is never given to another event.
    """
    if head < position < log.beyond_any_given():
        with transaction.atomic():
            log.leave_gap()
    if not log.horizon() <= position <= head or log.is_skipped(position):
        raise PositionGone
