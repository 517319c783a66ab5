"""A commission that differs from its deal is put right by a ledger entry, and never in place."""

from decimal import Decimal
from uuid import UUID

from consumers.contracts import DealClosed
from consumers.rewards import accrual
from consumers.rewards.models import Commission, EntryKind, LedgerEntry
from outbox import db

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
    wrong = [
        (listed[d.deal_id], d)
        for d in deals
        if d.deal_id in listed and differs(listed[d.deal_id], d)
    ]
    LedgerEntry.objects.bulk_create(
        LedgerEntry(
            commission=commission,
            kind=EntryKind.ADJUSTMENT,
            amount=due(commission, deal) - standing_amount(commission),
            actor_id=NOBODY,
            at=db.now(),
        )
        for commission, deal in wrong
    )
    accrual.refresh_performance((each.agent_user_id, each.company_id) for each, _deal in wrong)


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
