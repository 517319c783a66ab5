"""The one way to change what a commission is worth, or what has been paid of it."""

from decimal import Decimal
from uuid import UUID

from consumers.rewards import accrual
from consumers.rewards.models import Commission, CommissionStatus, EntryKind, LedgerEntry
from outbox import db


def enter(
    commission: Commission, kind: EntryKind, amount: Decimal, *, actor_id: UUID, note: str = ""
) -> LedgerEntry:
    """Add a ledger entry, and update the commission's status and the agent's totals.

    The commission must have accrued, and its agent must be locked.
    """
    entry = commission.entries.create(
        kind=kind, amount=amount, note=note, actor_id=actor_id, at=db.now()
    )
    commission.refresh_from_db()
    is_owed = commission.outstanding > 0
    commission.status = CommissionStatus.ACCRUED if is_owed else CommissionStatus.PAID
    commission.save(update_fields=["status"])
    accrual.refresh_performance([(commission.agent_user_id, commission.company_id)])
    return entry
