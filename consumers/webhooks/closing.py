from typing import Any
from uuid import UUID

from django.dispatch import receiver

from consumers.webhooks import operations
from memberships.ports.closing import agency_closing


@receiver(agency_closing)
def _delete_webhooks(company_id: UUID, actor_id: UUID | None, **kwargs: Any) -> None:
    operations.delete_all(company_id, actor_id)
