from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.db.models import Case, F, OuterRef, QuerySet, Subquery, Sum, When
from django.db.models.functions import Coalesce
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from consumers.rewards.models import (
    AgentPerformance,
    Commission,
    CommissionStatus,
    EntryKind,
    LedgerEntry,
)
from memberships import ports
from memberships import queries as identity
from memberships.access import Rights

_EARNED = (CommissionStatus.ACCRUED, CommissionStatus.PAID)


def commissions(rights: Rights) -> QuerySet[Commission]:
    return rights.limit(Commission.objects.prefetch_related("entries"))


def own_commissions(user_id: UUID) -> QuerySet[Commission]:
    """In every agency."""
    return Commission.objects.filter(agent_user_id=user_id).prefetch_related("entries")


def performances(rights: Rights) -> QuerySet[AgentPerformance]:
    return rights.limit(AgentPerformance.objects.all())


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
    own = list(own_commissions(user_id))
    balances: dict[UUID, Decimal] = defaultdict(Decimal)
    for commission in own:
        balances[commission.company_id] += commission.outstanding
    return (
        any(balance > 0 for balance in balances.values())
        or any(each.status == CommissionStatus.HELD and each.amount for each in own)
        or not {each.id for each in own}.issuperset(ports.won_deals(user_id))
    )


def with_balance(found: QuerySet[Commission]) -> QuerySet[Any]:
    """`Commission.outstanding` in SQL, as `balance`, for filtering and sorting."""
    signed = Case(When(kind=EntryKind.ADJUSTMENT, then=F("amount")), default=-F("amount"))
    entries = LedgerEntry.objects.filter(commission=OuterRef("pk")).order_by().values("commission")
    entered = Coalesce(Subquery(entries.values(total=Sum(signed))), Decimal(0))
    accrued = Case(When(status__in=_EARNED, then=F("amount")), default=Decimal(0))
    return found.alias(balance=accrued + entered)


@dataclass(frozen=True)
class Movement:
    """A line of a statement. A positive `change` raises what the agency owes."""

    at: datetime
    commission: Commission
    what: StrOrPromise
    change: Decimal
    note: str = ""


def movements(rights: Rights, user_id: UUID) -> list[Movement]:
    """Everything that has changed an agent's balance with an agency, oldest first."""
    own = list(commissions(rights).filter(agent_user_id=user_id, status__in=_EARNED))
    add_names(own)
    found = [Movement(each.closed_at, each, _("Deal won"), each.amount) for each in own]
    for each in own:
        for entry in each.entries.all():
            change = entry.amount if entry.kind == EntryKind.ADJUSTMENT else -entry.amount
            found.append(Movement(entry.at, each, entry.get_kind_display(), change, entry.note))
    return sorted(found, key=lambda movement: movement.at)
