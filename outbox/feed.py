"""The published log, a page at a time, for a service that has no Kafka."""

from dataclasses import dataclass

from django.db import transaction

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


def read(*, after: int | None, topic: str | None, limit: int) -> Page:
    head = log.head()
    start = log.horizon() if after is None else after
    found = Message.objects.filter(position__gt=start, position__lte=head).order_by("position")
    messages = list((found.filter(topic=topic) if topic else found)[: limit + 1])
    # Checked after the read, since retention may have run during it.
    if after is not None:
        _check_given_out(after, head)
    if len(messages) > limit:
        return Page(messages[:limit], messages[limit - 1].position or 0, has_more=True)
    return Page(messages, head, has_more=False)


def _check_given_out(position: int, head: int) -> None:
    """A position from beyond the head is from a lost history, so it must never come to be ours."""
    if head < position < log.beyond_any_given():
        with transaction.atomic():
            log.leave_gap()
    if not log.horizon() <= position <= head or log.is_skipped(position):
        raise PositionGone
