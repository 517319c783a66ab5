"""Corrects commissions that differ from their deals, by a ledger entry and never in place."""

from decimal import Decimal
from uuid import UUID

from consumers.contracts import DealClosed
from consumers.rewards import ledger
from consumers.rewards.models import Commission, EntryKind

NOBODY = UUID(int=0)
"""The actor id of an entry that brings a commission's amount in line with its deal."""
OFFSET = UUID(int=1)
"""The actor id of an entry that sets aside managers' adjustments, or that brings them back."""


def standing_amount(commission: Commission) -> Decimal:
    """Return the commission's amount with its corrections, but without managers' adjustments."""
    return commission.amount + _entered_by(commission, NOBODY)


def _entered_by(commission: Commission, actor_id: UUID) -> Decimal:
    return sum((e.amount for e in commission.entries.all() if e.actor_id == actor_id), Decimal(0))


def _is_theirs(commission: Commission, deal: DealClosed) -> bool:
    return deal.outcome == "Won" and deal.executor_agent_user_id == commission.agent_user_id


def due(commission: Commission, deal: DealClosed) -> Decimal:
    """Return what the commission should be. That is zero unless its own agent won the deal."""
    return (_is_theirs(commission, deal) and deal.commission) or Decimal(0)


def differs(commission: Commission, deal: DealClosed) -> bool:
    is_wrong = standing_amount(commission) != due(commission, deal) or commission.earned < 0
    return commission.is_earned and is_wrong


def correct(deals: list[DealClosed]) -> None:
    """Adjust each commission that differs from its deal.

    Managers' adjustments count only while the agent has won the deal, and never take the total
    below zero. Payments are left alone, so a commission that is lowered after payment shows as
    overpaid.
    """
    listed = stored([deal.deal_id for deal in deals])
    for deal in deals:
        if (commission := listed.get(deal.deal_id)) and differs(commission, deal):
            if change := due(commission, deal) - standing_amount(commission):
                ledger.enter(commission, EntryKind.ADJUSTMENT, change, actor_id=NOBODY)
            adjusted = commission.earned - _entered_by(commission, OFFSET)
            total = max(adjusted, Decimal(0)) if _is_theirs(commission, deal) else Decimal(0)
            if offset := total - commission.earned:
                ledger.enter(commission, EntryKind.ADJUSTMENT, offset, actor_id=OFFSET)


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
        if c.is_earned and (standing_amount(c) or c.earned < 0)
    ]


def stored(ids: list[UUID]) -> dict[UUID, Commission]:
    return Commission.objects.prefetch_related("entries").in_bulk(ids)
