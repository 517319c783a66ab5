"""A commission that differs from its deal is put right by a ledger entry, and never in place."""

from decimal import Decimal
from uuid import UUID

from consumers.contracts import DealClosed
from consumers.rewards import ledger
from consumers.rewards.models import Commission, EntryKind

NOBODY = UUID(int=0)
"""The actor of such an entry."""


def standing_amount(commission: Commission) -> Decimal:
    """Its deal's amount as last mended, without any manager's adjustment."""
    mended = (entry.amount for entry in commission.entries.all() if entry.actor_id == NOBODY)
    return commission.amount + sum(mended)


def due(commission: Commission, deal: DealClosed) -> Decimal:
    """What it should stand at. Nothing, unless the deal was won, and by this agent."""
    is_theirs = deal.outcome == "Won" and deal.executor_agent_user_id == commission.agent_user_id
    return (is_theirs and deal.commission) or Decimal(0)


def differs(commission: Commission, deal: DealClosed) -> bool:
    return commission.is_earned and standing_amount(commission) != due(commission, deal)


def correct(deals: list[DealClosed]) -> None:
    """What has been paid stays paid, and shows as overpaid."""
    listed = stored([deal.deal_id for deal in deals])
    for deal in deals:
        if (commission := listed.get(deal.deal_id)) and differs(commission, deal):
            change = due(commission, deal) - standing_amount(commission)
            ledger.enter(commission, EntryKind.ADJUSTMENT, change, actor_id=NOBODY)


def withdrawn(ids: list[UUID]) -> list[DealClosed]:
    """Each commission that still stands for a deal that is not closed, as a lost deal."""
    return [
        DealClosed(
            c.id,
            c.company_id,
            c.agent_user_id,
            c.membership_id,
            "Lost",
            None,
            c.closed_at,
            version=1,
        )
        for c in stored(ids).values()
        if c.is_earned and standing_amount(c)
    ]


def stored(ids: list[UUID]) -> dict[UUID, Commission]:
    return Commission.objects.prefetch_related("entries").in_bulk(ids)
