from typing import Any
from uuid import UUID

from django.dispatch import receiver

from consumers.messenger.models import ChatMember
from memberships.ports.personal_data import exporting


@receiver(exporting)
def export(user_id: UUID, **kwargs: Any) -> dict[str, Any]:
    return {"chats": ChatMember.objects.filter(user_id=user_id).values("chat_id", "removed_at")}
