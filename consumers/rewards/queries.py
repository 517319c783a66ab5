from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from consumers.rewards.models import Commission, CommissionStatus
from memberships import ports
from memberships import queries as identity


def commissions(**filters: Any) -> QuerySet[Commission]:
    return Commission.objects.filter(**filters).prefetch_related("entries")


def add_names(rows: Iterable[Any], *, with_titles: bool = True) -> None:
    """Give each commission its `deal_title` and `agent_name`, in two queries."""
    titles = ports.process_titles([row.id for row in rows]) if with_titles else {}
    agents = identity.known_as((row.company_id, row.agent_user_id) for row in rows)
    for row in rows:
        row.deal_title = titles.get(row.id, "")
        row.known_agent = agent = agents.get((row.company_id, row.agent_user_id))
        row.agent_name = agent.full_name or agent.phone if agent else ""


def is_owed(user_id: UUID) -> bool:
    """Whether some agency owes them, or may once a won deal has been heard of or decided."""
    own = list(commissions(agent_user_id=user_id))
    balances: dict[UUID, Decimal] = defaultdict(Decimal)
    for commission in own:
        balances[commission.company_id] += commission.outstanding
    return (
        any(balance > 0 for balance in balances.values())
        or any(each.status == CommissionStatus.HELD and each.amount for each in own)
        or not {each.id for each in own}.issuperset(ports.won_deals(user_id))
    )
