"""What a manager does to a commission, before the agent's exit or after it."""

from decimal import Decimal
from uuid import UUID

from django.utils.translation import gettext as _

from consumers import locks
from consumers.rewards import accrual
from consumers.rewards.errors import NotAccrued
from consumers.rewards.models import Commission, CommissionStatus, EntryKind
from memberships import access, audit, ports
from memberships.access import Actor
from memberships.errors import ConcurrencyConflict, NotFound, ValidationFailed
from memberships.operations.atomic import operation
from outbox import db

_ACTIONS = {
    EntryKind.PAYMENT: audit.Action.COMMISSION_PAID,
    EntryKind.ADJUSTMENT: audit.Action.COMMISSION_ADJUSTED,
    EntryKind.REFUND: audit.Action.COMMISSION_REFUNDED,
}


@operation()
def pay_commission(
    *, actor: Actor, company_id: UUID, commission_id: UUID, seen_due: Decimal | None = None
) -> Commission:
    """Record that what is outstanding was paid. A repeat pays nothing more."""
    commission = _lock(actor, company_id, commission_id)
    if commission.status != CommissionStatus.PAID:
        if seen_due not in (None, commission.outstanding):
            raise ConcurrencyConflict
        _enter(actor, commission, EntryKind.PAYMENT, commission.outstanding)
    return commission


@operation()
def adjust_commission(
    *,
    actor: Actor,
    company_id: UUID,
    commission_id: UUID,
    amount: Decimal,
    note: str,
    seen_total: Decimal | None = None,
) -> Commission:
    """Add `amount`, which may be negative, as an entry of its own. The original stays."""
    commission = _lock(actor, company_id, commission_id)
    if seen_total not in (None, commission.earned):
        raise ConcurrencyConflict
    if not amount or commission.earned + amount < 0:
        message = _("An adjustment must change the commission, and not take it below zero.")
        raise ValidationFailed.on("amount", message)
    _enter(actor, commission, EntryKind.ADJUSTMENT, amount, note)
    return commission


@operation()
def refund_commission(
    *, actor: Actor, company_id: UUID, commission_id: UUID, amount: Decimal, note: str = ""
) -> Commission:
    """Record that the agent gave back `amount` of what was paid."""
    commission = _lock(actor, company_id, commission_id)
    if not 0 < amount <= commission.paid:
        raise ValidationFailed.on(
            "amount", _("A refund must be above zero, and no more than was paid.")
        )
    _enter(actor, commission, EntryKind.REFUND, -amount, note)
    return commission


def _lock(actor: Actor, company_id: UUID, commission_id: UUID) -> Commission:
    access.require(access.lock_actor(actor)[actor.id], company_id, access.MANAGE_USERS)
    commission = Commission.objects.filter(id=commission_id, company_id=company_id).first()
    if commission is None:
        raise NotFound
    locks.lock_keys("rewards", [commission.agent_user_id])
    commission.refresh_from_db()
    if not commission.is_earned:
        raise NotAccrued
    return commission


def _enter(
    actor: Actor, commission: Commission, kind: EntryKind, amount: Decimal, note: str = ""
) -> None:
    at = db.now()
    commission.entries.create(kind=kind, amount=amount, note=note, actor_id=actor.id, at=at)
    is_settled = commission.outstanding <= 0 and (
        kind != EntryKind.ADJUSTMENT or commission.paid > 0
    )
    commission.status = CommissionStatus.PAID if is_settled else CommissionStatus.ACCRUED
    commission.save(update_fields=["status"])
    accrual.refresh_performance([(commission.agent_user_id, commission.company_id)])
    audit.write(
        audit.entry(
            _ACTIONS[kind],
            at=at,
            actor_id=actor.id,
            subject_id=commission.agent_user_id,
            company_id=commission.company_id,
            commissionId=commission.id,
            deal=ports.process_titles([commission.id]).get(commission.id, ""),
            amount=-amount if kind == EntryKind.REFUND else amount,
            note=note,
        )
    )
