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
    """Where to go on from. It passes other topics' events, so a quiet topic never expires."""
    has_more: bool


def checkpoint(position: int) -> str:
    return f"{installation.headers()['Life'].replace('-', '')}{position:x}"


def position_of(given: str) -> int:
    """For a text of hexadecimal digits."""
    if given[:32] != checkpoint(0)[:32]:
        raise PositionGone
    return int(given[32:], 16)


def read(*, after: int | None, only: Q, limit: int, most_passed: int | None = None) -> Page:
    """With `most_passed` it looks through no more messages, and so may give a short page."""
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
    """A position from beyond the head is from a lost history, so it must never come to be ours."""
    if head < position < log.beyond_any_given():
        with transaction.atomic():
            log.leave_gap()
    if not log.horizon() <= position <= head or log.is_skipped(position):
        raise PositionGone
