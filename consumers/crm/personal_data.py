from typing import Any
from uuid import UUID

from django.db.models import F
from django.dispatch import receiver

from consumers.crm.models import Participant, ReportedDeal, Task
from memberships.ports.personal_data import exporting, history_asked


@receiver(exporting)
def export(user_id: UUID, **kwargs: Any) -> dict[str, Any]:
    where = {"kind": F("process__kind"), "company_id": F("process__origin_agency_company_id")}
    parts = Participant.objects.filter(agent_user_id=user_id)
    tasks = Task.objects.filter(assignee_user_id=user_id).order_by("due_at")
    return {
        "participations": parts.values("process_id", "role", "added_at", "removed_at", **where),
        "tasks": tasks.values("process_id", "type", "due_at", "completed_at"),
        "reported_deals": ReportedDeal.objects.filter(executor_id=user_id).values(
            "id", "company_id", "outcome", "commission", "closed_at"
        ),
    }


@receiver(history_asked)
def has_worked(user_id: UUID, **kwargs: Any) -> bool:
    return Participant.objects.filter(agent_user_id=user_id).exists()
