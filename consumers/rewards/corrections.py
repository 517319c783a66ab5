"""Corrects commissions that differ from their deals, by a ledger entry and never in place."""

from decimal import Decimal
from uuid import UUID

from consumers.contracts import DealClosed
from consumers.rewards import ledger
from consumers.rewards.models import BY_DEAL, BY_OFFSET, Commission, EntryKind


def standing_amount(commission: Commission) -> Decimal:
    """Return the commission's amount with its corrections, but without managers' adjustments."""
    return commission.amount + _entered_by(commission, BY_DEAL)


def _entered_by(commission: Commission, actor_id: UUID) -> Decimal:
    return sum((e.amount for e in commission.entries.all() if e.actor_id == actor_id), Decimal(0))


def _is_theirs(commission: Commission, deal: DealClosed) -> bool:
    return deal.outcome == "Won" and deal.executor_agent_user_id == commission.agent_user_id


def _deals_change(commission: Commission, deal: DealClosed) -> Decimal:
    """Return how far the deal's commission is from the standing amount.

    A deal pays nothing unless the commission's own agent won it.
    """
    due = (_is_theirs(commission, deal) and deal.commission) or Decimal(0)
    return due - standing_amount(commission)


def _right_total(commission: Commission, deal: DealClosed) -> Decimal:
    """Return what the agent should have earned on the deal, with managers' adjustments.

    It is zero unless the deal is theirs, and is never below zero. Adjustments that were set aside
    come back with the deal, but a deal that has not fallen never lowers the total.
    """
    if not _is_theirs(commission, deal):
        return Decimal(0)
    change = _deals_change(commission, deal)
    adjusted = commission.earned + change - _entered_by(commission, BY_OFFSET)
    return max(adjusted, commission.earned if change >= 0 else Decimal(0), Decimal(0))


def differs(commission: Commission, deal: DealClosed) -> bool:
    return commission.is_earned and (
        _deals_change(commission, deal) != 0 or commission.earned != _right_total(commission, deal)
    )


def correct(deals: list[DealClosed]) -> None:
    """Adjust each commission that differs from its deal.

    Payments are left alone, so a commission that is lowered after payment shows as overpaid.
    """
    listed = stored([deal.deal_id for deal in deals])
    for deal in deals:
        if (commission := listed.get(deal.deal_id)) and differs(commission, deal):
            total = _right_total(commission, deal)
            if change := _deals_change(commission, deal):
                ledger.enter(commission, EntryKind.ADJUSTMENT, change, actor_id=BY_DEAL)
            if offset := total - commission.earned:
                ledger.enter(commission, EntryKind.ADJUSTMENT, offset, actor_id=BY_OFFSET)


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
        if c.is_earned and (standing_amount(c) or c.earned)
    ]


def stored(ids: list[UUID]) -> dict[UUID, Commission]:
    return Commission.objects.prefetch_related("entries").in_bulk(ids)
