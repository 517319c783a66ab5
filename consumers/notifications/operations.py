from uuid import UUID

from django.db.models.functions import Now

from consumers.notifications.queries import notifications_of
from memberships.access import Actor


def mark_read(*, actor: Actor, notification_id: UUID | None = None) -> None:
    """One of the actor's notifications, or all of them."""
    unread = notifications_of(actor.id).filter(read_at=None)
    (unread.filter(id=notification_id) if notification_id else unread).update(read_at=Now())
