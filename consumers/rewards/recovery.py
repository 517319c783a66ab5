"""Reports the ledger entries that a restore has undone."""

from consumers.contracts import LedgerEntryMade
from consumers.rewards.models import EntryKind
from memberships import audit, ports
from memberships import queries as identity
from outbox import db

LOST = {
    EntryKind.PAYMENT: audit.Action.PAYMENT_LOST,
    EntryKind.ADJUSTMENT: audit.Action.ADJUSTMENT_LOST,
    EntryKind.REFUND: audit.Action.REFUND_LOST,
    EntryKind.CANCELLED_PAYMENT: audit.Action.CANCELLATION_LOST,
    EntryKind.CANCELLED_REFUND: audit.Action.REFUND_CANCELLATION_LOST,
}


def list_for_the_head(undone: LedgerEntryMade) -> None:
    """Record a lost ledger entry in the agency's audit log.

    It stays there after the head confirms the restored data. The entry is not made again unless a
    manager enters it.
    """
    if not identity.agencies([undone.company_id]):
        return
    kind, agent_id = EntryKind(undone.kind), undone.agent_user_id
    entry = audit.entry(
        LOST[kind],
        at=db.now(),
        actor_id=None,
        subject_id=agent_id if identity.contacts([agent_id]) else None,
        company_id=undone.company_id,
        commissionId=undone.deal_id,
        deal=ports.process_titles([undone.deal_id]).get(undone.deal_id, ""),
        amount=undone.amount if kind == EntryKind.ADJUSTMENT else abs(undone.amount),
        moment=undone.at,
    )
    audit.write(entry)
