"""The published log: messages by position, for readers that have no Kafka."""

from django.conf import settings
from django.db.models import Max, Min

from outbox import db
from outbox.models import Cursor, Horizon, Message

HEAD_SQL = """coalesce(
    (SELECT max(position) FROM outbox_messages), (SELECT position FROM outbox_horizon), 0
)"""


def head() -> int:
    """The last position given out. Positions have no gaps and become visible in order."""
    return db.query(f"SELECT {HEAD_SQL}")[0][0]


def horizon() -> int:
    """The last position that retention has deleted."""
    return Horizon.objects.values_list("position", flat=True).first() or 0


def open_cursors() -> None:
    """Give each enabled consumer a cursor, so that the log is kept for one that never ran."""
    start = horizon()
    cursors = [Cursor(reader=name, position=start) for name in settings.PIN_CONSUMERS]
    Cursor.objects.bulk_create(cursors, ignore_conflicts=True)


def slowest_cursor() -> int | None:
    enabled = Cursor.objects.filter(reader__in=settings.PIN_CONSUMERS)
    return enabled.aggregate(position=Min("position"))["position"]


def prune() -> int:
    """Delete a batch from the old end of the log, stopping at the first row still needed."""
    with db.worker_transaction():
        if not db.try_lock("outbox.prune"):
            return 0
        if not settings.KAFKA:
            open_cursors()
        start = horizon()
        end = min(start + db.PRUNE_BATCH, head())
        if (unread_after := slowest_cursor()) is not None:
            end = min(end, unread_after)
        batch = Message.objects.filter(position__gt=start, position__lte=end)
        young = batch.filter(occurred_at__gte=db.now() - settings.PIN_OUTBOX_RETENTION)
        if first_young := young.aggregate(position=Min("position"))["position"]:
            end = first_young - 1
        if end <= start:
            return 0
        old = batch.filter(position__lte=end)
        earlier = Horizon.objects.values_list("occurred_at", flat=True)
        moments = [old.aggregate(at=Max("occurred_at"))["at"], *earlier]
        Horizon(id=1, position=end, occurred_at=max(filter(None, moments), default=None)).save()
        return old.delete()[0]
