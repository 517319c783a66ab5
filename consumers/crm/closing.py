from datetime import datetime
from typing import Any
from uuid import UUID

from django.dispatch import receiver

from consumers.crm import operations
from memberships.ports.closing import agency_closing


@receiver(agency_closing)
def _lose_live_work(company_id: UUID, at: datetime, **kwargs: Any) -> None:
    operations.lose_all(company_id, at)
