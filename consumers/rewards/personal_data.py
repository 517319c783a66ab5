from typing import Any
from uuid import UUID

from django.conf import settings
from django.dispatch import receiver

from consumers import locks
from consumers.rewards import queries
from consumers.rewards.models import Commission, LedgerEntry
from memberships.errors import IsOwed
from memberships.ports.personal_data import Traces, erasing, erasure_asked, exporting


@receiver(exporting)
def export(user_id: UUID, **kwargs: Any) -> dict[str, Any]:
    own = Commission.objects.filter(agent_user_id=user_id).order_by("closed_at")
    entries = LedgerEntry.objects.filter(commission__agent_user_id=user_id)
    return {
        "commissions": own.values("id", "company_id", "status", "amount", "closed_at"),
        "commission_entries": entries.values("commission_id", "kind", "amount", "note", "at"),
    }


@receiver(erasure_asked)
def refuse_if_owed(user_id: UUID, **kwargs: Any) -> None:
    locks.lock_keys("rewards", [user_id])
    if "rewards" in settings.PIN_CONSUMERS and queries.is_owed(user_id):
        raise IsOwed


@receiver(erasing)
def erase(traces: Traces, **kwargs: Any) -> None:
    noted = LedgerEntry.objects.filter(commission__agent_user_id=traces.user_id).exclude(note="")
    noted.update(note="")
