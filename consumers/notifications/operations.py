from uuid import UUID

from django.db.models.functions import Now

from consumers.notifications import delivery
from consumers.notifications.queries import notifications_of, troubled_deliveries
from memberships import access, audit
from memberships.access import Actor
from memberships.operations.shared.atomic import operation
from outbox import db


def mark_read(*, actor: Actor, notification_id: UUID | None = None) -> None:
    """Mark one of the actor's notifications as read, or all of them if no id is given."""
    unread = notifications_of(actor.id).filter(read_at=None)
    (unread.filter(id=notification_id) if notification_id else unread).update(read_at=Now())


@operation()
def retry_deliveries(*, actor: Actor) -> int:
    """Queue every failed SMS and e-mail to be tried again at once, and return how many."""
    access.authorise_operator(actor)
    if count := delivery.retry(troubled_deliveries()):
        action = audit.Action.MESSAGES_RETRIED
        audit.write(audit.entry(action, at=db.now(), actor_id=actor.id, count=count))
    return count
