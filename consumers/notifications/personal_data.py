from typing import Any
from uuid import UUID

from django.db.models import Q
from django.dispatch import receiver

from consumers.notifications.models import Notification
from memberships.ports.personal_data import Traces, erasing, exporting


@receiver(exporting)
def export(user_id: UUID, **kwargs: Any) -> dict[str, Any]:
    own = Notification.objects.filter(recipient_id=user_id).order_by("created_at")
    return {"notifications": own.values("kind", "company_id", "created_at", "read_at")}


@receiver(erasing)
def erase(traces: Traces, **kwargs: Any) -> None:
    """Delete the person's notifications.

    That also deletes their queued messages, and failed ones, whose errors may quote an address.
    """
    to_them = Q(recipient_id=traces.user_id) | Q(invitation_id__in=traces.invitation_ids)
    Notification.objects.filter(to_them).delete()
