"""Measures how far behind each consumer is, from the outbox and the inbox alone.

That makes the figures the same on both transports, and true even when the consumer is dead. A
consumer's mark is the outbox position up to which it has handled everything.
"""

from dataclasses import dataclass
from datetime import datetime

from django.conf import settings

from consumers.definition import Consumer, enabled
from consumers.models import Progress
from outbox import db, log
from outbox.models import Message

LAG_CEILING = 100_000
_STRIDE = 20_000

UNHANDLED = """
    FROM outbox_messages message
    WHERE position > coalesce((SELECT position FROM consumer_progress WHERE consumer = %(name)s), 0)
      AND topic = ANY(%(topics)s)
      AND NOT EXISTS (
          SELECT FROM consumer_inbox WHERE consumer = %(name)s AND message_id = message.message_id
      )
"""


@dataclass(frozen=True)
class Lag:
    events: int
    """The number of published events that are not yet handled, counted up to `LAG_CEILING`."""
    seconds: float
    """The age of the oldest of them."""


def lag(consumer: Consumer) -> Lag:
    [(events, seconds)] = db.query(
        "SELECT count(*), coalesce(extract(epoch FROM now() - min(occurred_at)), 0)"
        f" FROM (SELECT occurred_at {UNHANDLED} ORDER BY position LIMIT {LAG_CEILING}) waiting",
        {"name": consumer.name, "topics": consumer.topics},
    )
    return Lag(events, float(seconds))


def has_handled(consumer_name: str, topics: list[str], *, until: datetime) -> bool:
    """Whether the consumer has dealt with every event of these topics up to that moment."""
    if Message.objects.filter(position=None, topic__in=topics, occurred_at__lte=until).exists():
        return False
    asked = {"name": consumer_name, "topics": topics, "until": until}
    return not db.query(f"SELECT {UNHANDLED} AND occurred_at <= %(until)s LIMIT 1", asked)


def advance() -> int:
    """Move each consumer's mark past what it has handled, which keeps `lag` cheap."""
    marks, head = _marks(), log.head()
    return sum(_advance(each, marks.get(name, 0), head) for name, each in enabled().items())


def advance_one(consumer: Consumer) -> bool:
    """Advance one consumer's mark, and return whether it may have further to go."""
    return _advance(consumer, _marks().get(consumer.name, 0), log.head())


def _advance(consumer: Consumer, start: int, head: int) -> bool:
    # A consumer whose mark is behind the horizon is left to `newcomers`.
    if start >= head or start < log.horizon():
        return False
    end = log.stride(start, _STRIDE)
    waiting = db.query(
        f"SELECT position {UNHANDLED} AND position <= %(end)s ORDER BY position LIMIT 1",
        {"name": consumer.name, "topics": consumer.topics, "end": end},
    )
    mark(consumer.name, waiting[0][0] - 1 if waiting else end)
    return not waiting and end < head


def newcomers() -> list[Consumer]:
    """Return the consumers that were enabled after the outbox had deleted events that they need."""
    marks, horizon = _marks(), log.horizon()
    return [consumer for name, consumer in enabled().items() if marks.get(name, 0) < horizon]


def prune_outbox() -> int:
    """Delete a batch of old outbox messages, but none beyond the slowest consumer's mark.

    Kafka may have dropped messages that this consumer still needs.
    """
    marks = _marks()
    return log.prune(up_to=min((marks.get(name, 0) for name in enabled()), default=None))


def _marks() -> dict[str, int]:
    return dict(Progress.objects.values_list("consumer", "position"))


def mark(consumer_name: str, position: int) -> None:
    Progress.objects.get_or_create(consumer=consumer_name, defaults={"position": position})
    Progress.objects.filter(consumer=consumer_name, position__lt=position).update(position=position)


def prune_inbox() -> int:
    """Delete a batch of expired inbox entries, and return how many.

    After that, the version guard still stops a repeated message, unless its topic is relayed.
    """
    deleted = db.query(
        "DELETE FROM consumer_inbox WHERE ctid = ANY(ARRAY("
        "SELECT ctid FROM consumer_inbox WHERE received_at < now() - %s LIMIT %s)) RETURNING 1",
        [settings.PIN_INBOX_RETENTION, db.PRUNE_BATCH],
    )
    return len(deleted)
