from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet

from consumers.rewards.models import Commission
from memberships import ports
from memberships import queries as identity


def commissions(**filters: Any) -> QuerySet[Commission]:
    return Commission.objects.filter(**filters).prefetch_related("entries")


def add_names(rows: Iterable[Any], *, with_titles: bool = True) -> None:
    """Give each commission its `deal_title` and `agent_name`, in two queries."""
    titles = ports.process_titles([row.id for row in rows]) if with_titles else {}
    agents = identity.contacts({row.agent_user_id for row in rows})
    for row in rows:
        row.deal_title = titles.get(row.id, "")
        row.agent_name = agents[row.agent_user_id].name if row.agent_user_id in agents else ""
