from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, Sum, When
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
from outbox import db

_EARNED = (CommissionStatus.ACCRUED, CommissionStatus.PAID)


def _of_agents(rights: Rights) -> Q:
    return Q(db.among_few("agent_user_id", rights.people()))


def commissions(rights: Rights) -> QuerySet[Commission]:
    return rights.limit(Commission.objects.prefetch_related("entries"), in_office=_of_agents)


def own_commissions(user_id: UUID) -> QuerySet[Commission]:
    """Return the user's commissions in every agency."""
    return Commission.objects.filter(agent_user_id=user_id).prefetch_related("entries")


def performances(rights: Rights) -> QuerySet[AgentPerformance]:
    return rights.limit(AgentPerformance.objects.all(), in_office=_of_agents)


def add_names(rows: Iterable[Any], *, with_titles: bool = True) -> None:
    """Give each commission its `deal_title` and `agent_name`, in two queries."""
    titles = ports.process_titles([row.id for row in rows]) if with_titles else {}
    agents = identity.known_as((row.company_id, row.agent_user_id) for row in rows)
    for row in rows:
        row.deal_title = titles.get(row.id, "")
        row.known_agent = agent = agents.get((row.company_id, row.agent_user_id))
        row.agent_name = agent.full_name or agent.phone if agent else ""


def debts_to(user_id: UUID) -> dict[UUID, Decimal]:
    """Return what each agency owes the user, leaving out those that owe nothing."""
    balances: dict[UUID, Decimal] = defaultdict(Decimal)
    for commission in own_commissions(user_id):
        balances[commission.company_id] += commission.outstanding
    return {company_id: balance for company_id, balance in balances.items() if balance > 0}


def has_undecided_deal(user_id: UUID) -> bool:
    """Return whether the user has a won deal whose commission is held, or is not yet recorded."""
    own = list(Commission.objects.filter(agent_user_id=user_id))
    is_held = any(each.status == CommissionStatus.HELD and each.amount for each in own)
    return is_held or not {each.id for each in own}.issuperset(ports.won_deals(user_id))


def totals(rights: Rights) -> dict[str, Decimal]:
    """Return the total earned, paid, owed and overpaid, for the agents whom the caller may see.

    `owed` and `overpaid` sum each agent's own balance, so an overpayment to one agent does not hide
    a debt to another.
    """
    balance, nothing = F("earned") - F("paid"), Decimal(0)
    return (
        performances(rights)
        .filter(deals_won__gt=0)
        .aggregate(
            all_earned=Sum("earned", default=nothing),
            all_paid=Sum("paid", default=nothing),
            owed=Sum(balance, filter=Q(earned__gt=F("paid")), default=nothing),
            overpaid=Sum(-balance, filter=Q(earned__lt=F("paid")), default=nothing),
        )
    )


def overpaid(rights: Rights, user_ids: Iterable[UUID]) -> list[Any]:
    """Return these agents' overpaid commissions, with the names that `add_names` gives them."""
    theirs = with_balance(commissions(rights).filter(agent_user_id__in=list(user_ids)))
    add_names(found := list(theirs.filter(balance__lt=0).order_by("closed_at")))
    return found


def with_balance(found: QuerySet[Commission]) -> QuerySet[Any]:
    """Add the alias `balance`, which is `Commission.outstanding` in SQL, to filter and sort by."""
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


@dataclass(frozen=True)
class Statement:
    opening: Decimal
    lines: list[tuple[Movement, Decimal]]
    """The movements, each paired with the balance after it."""
    closing: Decimal


def statement(
    rights: Rights, user_id: UUID, since: datetime | None, until: datetime | None
) -> Statement:
    opening = balance = Decimal(0)
    lines = []
    for each in movements(rights, user_id):
        if until and each.at >= until:
            break
        balance += each.change
        if since and each.at < since:
            opening = balance
        else:
            lines.append((each, balance))
    return Statement(opening, lines, balance)


def movements(rights: Rights, user_id: UUID) -> list[Movement]:
    """Everything that has changed an agent's balance with an agency, oldest first."""
    own = list(commissions(rights).filter(agent_user_id=user_id, status__in=_EARNED))
    add_names(own)
    found = [Movement(each.closed_at, each, _("Deal won"), each.amount) for each in own]
    for each in own:
        for entry in each.entries.all():
            change = entry.amount if entry.kind == EntryKind.ADJUSTMENT else -entry.amount
            found.append(Movement(entry.at, each, entry.title, change, entry.note))
    return sorted(found, key=lambda movement: movement.at)
