"""Corrects commissions that differ from their deals, by a ledger entry and never in place."""

from decimal import Decimal
from uuid import UUID

from consumers.contracts import DealClosed
from consumers.rewards import ledger
from consumers.rewards.models import Commission, EntryKind

NOBODY = UUID(int=0)
"""The actor id of a correcting entry."""


def standing_amount(commission: Commission) -> Decimal:
    """Return the commission's amount with its corrections, but without managers' adjustments."""
    mended = (entry.amount for entry in commission.entries.all() if entry.actor_id == NOBODY)
    return commission.amount + sum(mended)


def due(commission: Commission, deal: DealClosed) -> Decimal:
    """Return what the commission should be. That is zero unless its own agent won the deal."""
    is_theirs = deal.outcome == "Won" and deal.executor_agent_user_id == commission.agent_user_id
    return (is_theirs and deal.commission) or Decimal(0)


def differs(commission: Commission, deal: DealClosed) -> bool:
    return commission.is_earned and standing_amount(commission) != due(commission, deal)


def correct(deals: list[DealClosed]) -> None:
    """Adjust each commission that differs from its deal.

    Payments are left alone, so a commission that is lowered after payment shows as overpaid.
    """
    listed = stored([deal.deal_id for deal in deals])
    for deal in deals:
        if (commission := listed.get(deal.deal_id)) and differs(commission, deal):
            change = due(commission, deal) - standing_amount(commission)
            ledger.enter(commission, EntryKind.ADJUSTMENT, change, actor_id=NOBODY)


def withdrawn(ids: list[UUID]) -> list[DealClosed]:
    """Return Lost events that cancel the commissions of these deals, which are no longer closed.

    Commissions that did not accrue, or already stand at zero, are left out.
    """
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
