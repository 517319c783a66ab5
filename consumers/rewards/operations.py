"""What a manager does to a commission, before the agent's exit or after it."""

from decimal import Decimal
from uuid import UUID, uuid4

from django.utils.translation import gettext as _

from consumers import locks
from consumers.contracts import LedgerEntryMade
from consumers.rewards import ledger, queries
from consumers.rewards.errors import NoPayment, NoRefund, NotAccrued
from consumers.rewards.models import CANCELLED_AS, Commission, EntryKind, LedgerEntry
from memberships import access, audit, ports
from memberships import queries as identity
from memberships.access import Actor, Rights
from memberships.errors import ConcurrencyConflict, PermissionDenied, ValidationFailed
from memberships.operations.shared.atomic import operation
from memberships.queries import one
from outbox.enqueue import enqueue

_ACTIONS = {
    EntryKind.PAYMENT: audit.Action.COMMISSION_PAID,
    EntryKind.ADJUSTMENT: audit.Action.COMMISSION_ADJUSTED,
    EntryKind.REFUND: audit.Action.COMMISSION_REFUNDED,
    EntryKind.CANCELLED_PAYMENT: audit.Action.COMMISSION_PAYMENT_CANCELLED,
    EntryKind.CANCELLED_REFUND: audit.Action.COMMISSION_REFUND_CANCELLED,
}


@operation()
def pay_commission(
    *, actor: Actor, company_id: UUID, commission_id: UUID, seen_due: Decimal | None = None
) -> Commission:
    """Record that what is outstanding was paid. A repeat pays nothing more."""
    _rights, commission = _lock_earned(actor, company_id, commission_id)
    access.require_confirmed(company_id)
    if commission.outstanding > 0:
        if seen_due not in (None, commission.outstanding):
            raise ConcurrencyConflict
        _enter(actor, commission, EntryKind.PAYMENT, commission.outstanding)
    return commission


@operation()
def cancel_payment(
    *, actor: Actor, company_id: UUID, commission_id: UUID, note: str, seen_id: int | None = None
) -> Commission:
    """Cancel the latest payment, which was marked by mistake. Its amount is owed again.

    `seen_id` is the id of the payment that the caller was looking at. Without it, a cancellation
    that follows one with the same note is taken for a repeat, and is refused.
    """
    rights, commission = _lock_earned(actor, company_id, commission_id)
    _require_may_favour(actor, rights, commission)
    if not note:
        raise ValidationFailed.on("note", _("Say why the payment is cancelled."))
    if (payment := commission.cancellable_payment) is None:
        raise NoPayment
    return _cancel(actor, commission, payment, note, seen_id)


@operation()
def cancel_refund(
    *, actor: Actor, company_id: UUID, commission_id: UUID, note: str, seen_id: int | None = None
) -> Commission:
    """Cancel the latest refund, which was recorded by mistake. The agent is overpaid again.

    `seen_id` works as in `cancel_payment`.
    """
    _rights, commission = _lock_earned(actor, company_id, commission_id)
    if not note:
        raise ValidationFailed.on("note", _("Say why the refund is cancelled."))
    if (refund := commission.cancellable_refund) is None:
        raise NoRefund
    return _cancel(actor, commission, refund, note, seen_id)


def _cancel(
    actor: Actor, commission: Commission, entry: LedgerEntry, note: str, seen_id: int | None
) -> Commission:
    kind = CANCELLED_AS[EntryKind(entry.kind)]
    last = max(commission.entries.all(), key=lambda each: each.id)
    if seen_id != entry.id and (seen_id or (last.kind, last.note) == (kind, note)):
        raise ConcurrencyConflict
    _enter(actor, commission, kind, -entry.amount, note)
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
    """Adjust a commission by `amount`, which may be negative. The original amount stays."""
    rights, commission = _lock_earned(actor, company_id, commission_id)
    if amount > 0:
        _require_may_favour(actor, rights, commission)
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
    """Record that the agent gave back `amount` of an overpayment."""
    rights, commission = _lock_earned(actor, company_id, commission_id)
    _require_may_favour(actor, rights, commission)
    if not 0 < amount <= -commission.outstanding:
        message = _(
            "A refund must be above zero, and no more than was overpaid. If a payment was marked "
            "by mistake, cancel it."
        )
        raise ValidationFailed.on("amount", message)
    _enter(actor, commission, EntryKind.REFUND, -amount, note)
    return commission


def lock(actor: Actor, company_id: UUID, commission_id: UUID) -> tuple[Rights, Commission]:
    rights, _users = access.authorise(actor, company_id, access.MANAGE_USERS)
    stored = rights.limit(Commission.objects.filter(id=commission_id))
    locks.lock_keys("rewards", [one(stored).agent_user_id])
    return rights, one(stored)


def obstacle_to_favour(actor: Actor, rights: Rights, commission: Commission) -> str | None:
    """Return why the actor may not raise the agent's balance, or None if they may."""
    if commission.agent_user_id == actor.id and access.MANAGE_MANAGERS not in rights:
        return _("Only a head can change your own commission in your favour.")
    return None


def _require_may_favour(actor: Actor, rights: Rights, commission: Commission) -> None:
    if reason := obstacle_to_favour(actor, rights, commission):
        raise PermissionDenied(reason)


def _lock_earned(actor: Actor, company_id: UUID, commission_id: UUID) -> tuple[Rights, Commission]:
    rights, commission = lock(actor, company_id, commission_id)
    if not commission.is_earned:
        raise NotAccrued
    return rights, commission


def _enter(
    actor: Actor, commission: Commission, kind: EntryKind, amount: Decimal, note: str = ""
) -> None:
    """Add a ledger entry, with its audit entry and its event.

    An erasure is final. So for an erased agent the note is dropped, and an entry that would make
    them owed money is refused.
    """
    is_erased, balance = identity.is_erased(commission.agent_user_id), commission.outstanding
    note = "" if is_erased else note
    entry = ledger.enter(commission, kind, amount, actor_id=actor.id, note=note)
    if (
        is_erased
        and commission.outstanding > balance
        and queries.debts_to(commission.agent_user_id)
    ):
        raise ValidationFailed(_("This person has been erased, so nothing can be owed to them."))
    audit.write(
        audit.entry(
            _ACTIONS[kind],
            at=entry.at,
            actor_id=actor.id,
            subject_id=commission.agent_user_id,
            company_id=commission.company_id,
            commissionId=commission.id,
            deal=ports.process_titles([commission.id]).get(commission.id, ""),
            amount=round(amount if kind == EntryKind.ADJUSTMENT else abs(amount), 2),
            note=note,
        )
    )
    ids = uuid4(), commission.id, commission.agent_user_id, commission.company_id
    enqueue([LedgerEntryMade(*ids, kind.value, round(amount, 2), entry.at, version=1)], at=entry.at)
