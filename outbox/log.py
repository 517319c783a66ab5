"""The published log: messages by position, for readers that have no Kafka."""

from datetime import UTC, datetime

from django.conf import settings
from django.db.models import Max, Min, QuerySet
from django.db.models.functions import Now

from outbox import db
from outbox.models import Cursor, Gap, Horizon, Installation, Message

HEAD_SQL = """greatest(
    (SELECT max(position) FROM outbox_messages),
    (SELECT position FROM outbox_horizon),
    (SELECT max(until) FROM outbox_gaps),
    0
)"""
PUBLISHING = "outbox.publish"
"""The name of the advisory lock that is held while positions are given out or changed."""
_RECORD = "the second record"
"""The name of the second record's cursor. Kafka has one only while events are being resent."""
_EPOCH, _POSITIONS_A_SECOND = datetime(2026, 1, 1, tzinfo=UTC), 100_000


def head() -> int:
    """The last position given out. Positions become visible in order."""
    return db.query(f"SELECT {HEAD_SQL}")[0][0]


def last_event() -> int:
    """The last event's position. The head may lie beyond it, past a gap."""
    return Message.objects.aggregate(last=Max("position"))["last"] or horizon()


def horizon() -> int:
    """The last position that retention has deleted."""
    return Horizon.objects.values_list("position", flat=True).first() or 0


def stride(start: int, messages: int) -> int:
    """The position that lies so many messages after `start`, or the head if there are fewer."""
    end = head()
    later = Message.objects.filter(position__gt=start, position__lte=end).order_by("position")
    return next(iter(later.values_list("position", flat=True)[messages - 1 : messages]), 0) or end


def beyond_any_given() -> int:
    """A position that no history of this database has reached.

    A restore turns back everything but the clock, so the clock says how far that is.
    """
    return max(int((db.now() - _EPOCH).total_seconds() * _POSITIONS_A_SECOND), head() + 1)


def leave_gap() -> None:
    """Skip all the positions that a lost history may have given out. Call it in a transaction."""
    db.lock(PUBLISHING)
    Gap.objects.create(after=head(), until=beyond_any_given())


def is_skipped(position: int) -> bool:
    return Gap.objects.filter(after__lt=position, until__gt=position).exists()


def renumber(*marks: QuerySet) -> None:
    """Move the whole log past every position ever given out.

    Each outside reader is then told to start again. The cursors move with the log, and so do the
    `marks`, which are querysets of rows with a `position`.
    """
    db.lock(PUBLISHING)
    db.lock("outbox.prune")
    start = beyond_any_given()
    for rows in (Cursor.objects.all(), *marks):
        for mark in rows:
            mark.position = start + Message.objects.filter(position__lte=mark.position).count()
            mark.save(update_fields=["position"])
    db.query(
        "UPDATE outbox_messages message SET position = %s + place FROM ("
        "SELECT id, row_number() OVER (ORDER BY position) AS place FROM outbox_messages"
        " WHERE position IS NOT NULL) numbered WHERE numbered.id = message.id",
        [start],
    )
    Gap.objects.all().delete()
    Horizon.objects.update_or_create(id=1, defaults={"position": start})


def open_cursors() -> None:
    """Give each enabled consumer a cursor, so that the log is kept for one that never ran."""
    start = horizon()
    cursors = [Cursor(reader=name, position=start) for name in settings.PIN_CONSUMERS]
    Cursor.objects.bulk_create(cursors, ignore_conflicts=True)


def slowest_cursor() -> int | None:
    waited_for = Cursor.objects.filter(reader__in=[*settings.PIN_CONSUMERS, _RECORD])
    return waited_for.aggregate(position=Min("position"))["position"]


def is_read_in_database() -> bool:
    """Whether consumers have read the log from here, and no publisher has moved them to Kafka."""
    return Cursor.objects.exclude(reader=_RECORD).exists()


def recorded() -> int | None:
    """Return the position up to which the second record is known to have the log, or None."""
    return Cursor.objects.filter(reader=_RECORD).values_list("position", flat=True).first()


def set_recorded(position: int) -> None:
    db.upsert(Cursor, [{"reader": _RECORD, "position": position}], key=["reader"])


def forget_recorded() -> None:
    Cursor.objects.filter(reader=_RECORD).delete()


def record_anew(*, is_loss: bool) -> int:
    """Rewind the second record's cursor, so that it is sent the whole outbox again.

    Return the cursor's new position.
    """
    db.lock("outbox.prune")
    set_recorded(start := horizon())
    if is_loss:
        Installation.objects.update(record_lost_at=Now())
    return start


def unrecorded() -> int:
    """Return how many published events have yet to reach the second record."""
    if (position := recorded()) is None and settings.KAFKA:
        return 0
    return Message.objects.filter(position__gt=position or 0).count()


def prune(*, up_to: int | None = None) -> int:
    """Delete a batch from the old end of the log, stopping at the first row still needed."""
    with db.worker_transaction():
        if not db.try_lock("outbox.prune"):
            return 0
        if not settings.KAFKA:
            open_cursors()
            if recorded() is None:  # The journal has yet to be written.
                return 0
        start = horizon()
        limits = [stride(start, db.PRUNE_BATCH), slowest_cursor(), up_to]
        end = min(limit for limit in limits if limit is not None)
        old = Message.objects.filter(position__gt=start, position__lte=end)
        young = old.filter(occurred_at__gte=db.now() - settings.PIN_OUTBOX_RETENTION)
        if first_young := young.aggregate(position=Min("position"))["position"]:
            old = old.filter(position__lt=first_young)
        last = old.aggregate(position=Max("position"), occurred_at=Max("occurred_at"))
        if last["position"] is None:
            return 0
        earlier = Horizon.objects.values_list("occurred_at", flat=True)
        latest = max(filter(None, [last["occurred_at"], *earlier]))
        Horizon(id=1, position=last["position"], occurred_at=latest).save()
        Gap.objects.filter(until__lte=last["position"]).delete()
        return old.delete()[0]
