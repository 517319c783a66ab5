from datetime import datetime
from typing import Any
from uuid import UUID

from django.dispatch import receiver

from consumers.webhooks import operations
from memberships.ports.closing import agency_closing


@receiver(agency_closing)
def _wind_up(company_id: UUID, at: datetime, **kwargs: Any) -> None:
    operations.wind_up(company_id, at)
