from typing import Any
from uuid import UUID

from django.dispatch import receiver

from consumers.systems import steps
from consumers.systems.models import Account, System
from consumers.systems.operations import connections
from consumers.systems.queries import CONNECTED
from memberships.ports.closing import agency_closing


@receiver(agency_closing)
def _disconnect(company_id: UUID, **kwargs: Any) -> None:
    """Disconnect a closing agency's systems, and stop watching its accounts.

    Everyone is about to leave, and those exits must close no account, either now or after the
    agency is reopened.
    """
    steps.lock(company_id)
    for system in System.objects.filter(CONNECTED, company_id=company_id):
        connections.drop(system, None)
    Account.objects.filter(company_id=company_id, is_watched=True).update(is_watched=False)
