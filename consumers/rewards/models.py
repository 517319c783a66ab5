from decimal import Decimal
from typing import Any
from uuid import UUID

import pgtrigger
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from consumers.replica import MembershipReplica
from memberships.lib.formats import day
from memberships.schema import append_only, changed, forbid, only_update


def _money(name: Any = None, *, digits: int = 14) -> models.DecimalField:
    return models.DecimalField(name, max_digits=digits, decimal_places=2)


class Basis(MembershipReplica):
    """A membership, as the ground on which commission accrues."""

    class Meta:
        db_table = "rewards_bases"
        indexes = [models.Index(fields=["agent_user_id", "company_id"], name="ix_rewards_bases")]


class AgentPerformance(models.Model):
    """An agent's totals in one agency.

    `accrual.refresh_performance` derives them from the bases and commissions.
    """

    agent_user_id = models.UUIDField()
    company_id = models.UUIDField()
    may_accrue = models.BooleanField()
    review_at = models.DateTimeField(null=True, help_text="When a future exit takes effect.")
    deals_won = models.IntegerField()
    earned = _money(digits=20)
    paid = _money(digits=20)

    class Meta:
        db_table = "rewards_agent_performance"
        constraints = [
            models.UniqueConstraint(
                fields=["agent_user_id", "company_id"], name="ux_rewards_performance"
            )
        ]
        indexes = [
            models.Index(
                fields=["review_at"], condition=Q(review_at__isnull=False), name="ix_rewards_review"
            ),
            models.Index(
                fields=["company_id"], condition=Q(deals_won__gt=0), name="ix_rewards_earners"
            ),
        ]

    @property
    def read_only(self) -> bool:
        return not self.may_accrue

    @property
    def role(self) -> str | None:
        """The agent's rewards role in the agency, which an exit revokes."""
        return "agent" if self.may_accrue else None


class CommissionStatus(models.TextChoices):
    HELD = "Held", _("Being checked")
    ACCRUED = "Accrued", _("To be paid")
    # Paid means that nothing is left to pay, even if nothing was ever due.
    PAID = "Paid", _("Paid")
    NOT_ACCRUED = "NotAccrued", _("No accrual")


class Commission(models.Model):
    """The commission on one won deal. It has the deal's id, so it cannot accrue twice."""

    id = models.UUIDField(primary_key=True)
    agent_user_id = models.UUIDField()
    company_id = models.UUIDField()
    membership_id = models.UUIDField(null=True, db_index=True)
    amount = _money(_("amount"))
    closed_at = models.DateTimeField(_("deal closed"))
    status = models.CharField(_("status"), max_length=16, choices=CommissionStatus)

    class Meta:
        db_table = "rewards_commissions"
        verbose_name = _("commission")
        verbose_name_plural = _("commissions")
        indexes = [
            models.Index(fields=["company_id", "closed_at", "id"], name="ix_commissions_company"),
            models.Index(fields=["agent_user_id", "company_id"], name="ix_commissions_agent"),
        ]
        triggers = [
            forbid(
                "never_recalculated",
                pgtrigger.Update,
                "rewards_history_is_kept",
                "a commission is corrected by an adjustment, never in place",
                condition=changed(
                    "agent_user_id", "company_id", "membership_id", "amount", "closed_at"
                ),
            )
        ]

    def __str__(self) -> str:
        return getattr(self, "deal_title", "") or gettext("The deal of %s") % day(self.closed_at)

    @property
    def is_earned(self) -> bool:
        return self.status in (CommissionStatus.ACCRUED, CommissionStatus.PAID)

    @property
    def status_text(self) -> str:
        if self.outstanding < 0:
            return gettext("Overpaid")
        is_void = self.status == CommissionStatus.PAID and not self.paid
        return gettext("Nothing to pay") if is_void else self.get_status_display()

    @property
    def earned(self) -> Decimal:
        return self.amount + self._sum(EntryKind.ADJUSTMENT) if self.is_earned else Decimal("0.00")

    @property
    def paid(self) -> Decimal:
        """The amount paid, net of refunds and cancellations."""
        return self._sum(*(kind for kind in EntryKind if kind != EntryKind.ADJUSTMENT))

    @property
    def outstanding(self) -> Decimal:
        """The amount still owed. It is negative if an adjustment took it below what was paid."""
        return self.earned - self.paid

    @property
    def cancellable_payment(self) -> "LedgerEntry | None":
        return self.cancellable(EntryKind.PAYMENT)

    @property
    def cancellable_refund(self) -> "LedgerEntry | None":
        return self.cancellable(EntryKind.REFUND)

    def cancellable(self, kind: str) -> "LedgerEntry | None":
        """Return the entry of this kind that can be cancelled, or None.

        Only the latest of the uncancelled payments and refunds can be. So a payment cannot be
        cancelled while a later refund shows that it was really made.
        """
        standing: list[LedgerEntry] = []
        for entry in self.entries.all():
            if entry.kind == EntryKind.REFUND or (
                entry.kind == EntryKind.PAYMENT and entry.amount > 0
            ):
                standing.append(entry)
            elif entry.kind in CANCELLED_AS.values():
                standing.pop()
        return standing[-1] if standing and standing[-1].kind == kind else None

    def _sum(self, *kinds: str) -> Decimal:
        return sum((e.amount for e in self.entries.all() if e.kind in kinds), Decimal("0.00"))


class EntryKind(models.TextChoices):
    ADJUSTMENT = "Adjustment", _("Adjustment")
    PAYMENT = "Payment", _("Payment")
    REFUND = "Refund", _("Refund")
    CANCELLED_PAYMENT = "CancelledPayment", _("Cancelled payment")
    CANCELLED_REFUND = "CancelledRefund", _("Cancelled refund")


CANCELLED_AS = {
    EntryKind.PAYMENT: EntryKind.CANCELLED_PAYMENT,
    EntryKind.REFUND: EntryKind.CANCELLED_REFUND,
}
BY_DEAL = UUID(int=0)
"""The actor id of a resync's entry that brings a commission's amount in line with its deal."""
BY_OFFSET = UUID(int=1)
"""The actor id of a resync's entry that sets managers' adjustments aside, or brings them back."""


class LedgerEntry(models.Model):
    commission = models.ForeignKey(Commission, models.PROTECT, related_name="entries")
    kind = models.CharField(max_length=16, choices=EntryKind)
    amount = _money(digits=20)
    note = models.TextField(blank=True)
    actor_id = models.UUIDField()
    at = models.DateTimeField()

    class Meta:
        db_table = "rewards_ledger"
        ordering = ["id"]
        triggers = [
            append_only("rewards_history_is_kept", erasable=True),
            only_update("rewards_history_is_kept", "note", "NEW.note = ''"),
        ]

    @property
    def title(self) -> str:
        """Its kind or, for a resync's entry, which has no note, its cause."""
        causes = {
            BY_DEAL: gettext("The deal has changed"),
            BY_OFFSET: gettext("Adjustments recounted for the changed deal"),
        }
        return causes.get(self.actor_id) or self.get_kind_display()
