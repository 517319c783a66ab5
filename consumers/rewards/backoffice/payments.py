"""The pages that pay or adjust a commission, record a refund, and cancel a payment or a refund."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from consumers.rewards import operations, queries
from consumers.rewards.backoffice.commissions import LIST
from consumers.rewards.backoffice.fields import AmountField
from consumers.rewards.errors import NoPayment, NoRefund, NotAccrued
from consumers.rewards.models import Commission, CommissionStatus
from memberships import queries as identity
from memberships.access import MANAGE_USERS, Rights
from memberships.backoffice.base.components import Panel
from memberships.backoffice.base.forms import Form, NoteField
from memberships.backoffice.base.pages import ActionPage, TickedPage
from memberships.backoffice.base.statuses import names_with_badges
from memberships.backoffice.base.targets import Target
from memberships.errors import RestoreUnconfirmed
from memberships.lib.formats import NOTHING, currency, moment, money


class PaymentForm(Form):
    seen = forms.DecimalField(widget=forms.HiddenInput, max_digits=20, decimal_places=2)
    """The figure on the page. If it has since changed, nothing is done."""


class AdjustmentForm(PaymentForm):
    total = AmountField(_("The right amount"))
    note = NoteField(label=_("Why"))


def _overpayments(rights: Rights, paying: list[Commission]) -> Iterator[str]:
    for other in queries.overpaid(rights, {each.agent_user_id for each in paying}):
        about = {"name": other.known_agent, "deal": other, "amount": money(-other.outstanding)}
        yield (
            _("%(name)s was overpaid by %(amount)s for “%(deal)s”, and has not refunded it.")
            % about
        )


class _CommissionPage(ActionPage):
    needs, about = MANAGE_USERS, Target(operations.lock)
    returns_to = LIST

    def load(self, commission_id: UUID) -> None:
        own = queries.commissions(self.request.rights).filter(id=commission_id)
        self.commission: Any = identity.one(own)
        queries.add_names([self.commission])

    def obstacle(self) -> Any:
        return None if self.commission.is_earned else NotAccrued.title

    def facts(self) -> dict[Any, object]:
        return {
            _("Earned"): money(self.commission.earned),
            _("Paid out"): money(self.commission.paid),
        }

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        for field in form.fields.values():
            if isinstance(field, AmountField):
                field.label = f"{field.label}, {currency()}"
        if "note" in form.fields and identity.is_erased(self.commission.agent_user_id):
            form.fields["note"].help_text = _("This person has been erased, so it is not kept.")
        return form

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        # The page now shows the present figure, so a resubmitted form must carry that one.
        if "form" in kwargs and "seen" in kwargs["form"].fields:
            kwargs["form"].data = kwargs["form"].data.copy()
            kwargs["form"].data["seen"] = self.get_initial()["seen"]
        return super().get_context_data(**kwargs)

    def panels(self) -> list[Panel]:
        commission = self.commission
        closing = [moment(commission.closed_at), _("Deal won"), money(commission.amount), ""]
        entries = [
            [moment(entry.at), entry.title, money(entry.amount), entry.note]
            for entry in commission.entries.all()
        ]
        return [
            Panel(
                f"{commission.agent_name}: {commission}",
                [_("When"), _("What happened"), _("Amount"), _("Note")],
                [closing, *entries],
                footer=f"{_('Overpaid')}: {money(-commission.outstanding)}"
                if commission.outstanding < 0
                else _("Still to pay: %s") % money(commission.outstanding),
            )
        ]


class Pay(_CommissionPage):
    title, submit = _("Paying a commission"), _("Mark as paid")
    form_class = PaymentForm

    def obstacle(self) -> Any:
        if self.request.agency.restored_to:
            return RestoreUnconfirmed.title
        is_paid = self.commission.status == CommissionStatus.PAID
        return _("Nothing is left to pay.") if is_paid else super().obstacle()

    def get_initial(self) -> dict[str, Any]:
        return {"seen": self.commission.outstanding}

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[str]:
        return _overpayments(self.request.rights, [self.commission])

    def act(self, seen: Decimal) -> Any:
        operations.pay_commission(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            commission_id=self.commission.id,
            seen_due=seen,
        )
        return _("The commission is marked as paid.")


class CancellationForm(Form):
    note = NoteField(label=_("Reason"))


class CancelPayment(_CommissionPage):
    title, submit, is_dangerous = _("Cancelling a payment"), _("Cancel this payment"), True
    form_class = CancellationForm

    def obstacle(self) -> Any:
        if not self.commission.cancellable_payment:
            return NoPayment.title
        return operations.obstacle_to_favour(
            self.request.caller, self.request.rights, self.commission
        )

    def revision(self) -> object:
        return self.commission.cancellable_payment.id

    def intro(self) -> list[Any]:
        payment = self.commission.cancellable_payment
        text = _(
            "Do this if the payment of %(amount)s, marked on %(when)s, was never made. "
            "Its entry stays, with the cancellation beside it."
        )
        return [text % {"amount": money(payment.amount), "when": moment(payment.at)}]

    def act(self, note: str) -> Any:
        seen_id = self.commission.cancellable_payment.id
        operations.cancel_payment(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            commission_id=self.commission.id,
            note=note,
            seen_id=seen_id,
        )
        return _("The payment is cancelled.")


class Adjust(_CommissionPage):
    title, submit = _("Adjusting a commission"), _("Adjust")
    form_class = AdjustmentForm

    def intro(self) -> list[Any]:
        return [_("The difference is added as an entry of its own. The original amount stays.")]

    def get_initial(self) -> dict[str, Any]:
        return {"seen": self.commission.earned}

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        if "total" in chosen and (excess := self.commission.paid - chosen["total"]) > 0:
            yield _("The agent will have been overpaid by %s.") % money(excess)

    def act(self, seen: Decimal, total: Decimal, note: str) -> Any:
        operations.adjust_commission(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            commission_id=self.commission.id,
            amount=total - seen,
            note=note,
            seen_total=seen,
        )
        return _("The commission is adjusted.")


class RefundForm(Form):
    amount = AmountField(_("What the agent gave back"))
    note = NoteField(label=_("Note"), required=False)


class Refund(_CommissionPage):
    title, submit = _("Recording a refund"), _("Record a refund")
    form_class, adds = RefundForm, True

    def obstacle(self) -> Any:
        if self.commission.outstanding >= 0:
            return _("Nothing is overpaid for this deal.")
        return operations.obstacle_to_favour(
            self.request.caller, self.request.rights, self.commission
        )

    def get_initial(self) -> dict[str, Any]:
        return {"amount": -self.commission.outstanding}

    def act(self, amount: Decimal, note: str) -> Any:
        operations.refund_commission(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            commission_id=self.commission.id,
            amount=amount,
            note=note,
        )
        return _("The refund is recorded.")


class CancelRefund(_CommissionPage):
    title, submit, is_dangerous = _("Cancelling a refund"), _("Cancel this refund"), True
    form_class = CancellationForm

    def obstacle(self) -> Any:
        return None if self.commission.cancellable_refund else NoRefund.title

    def revision(self) -> object:
        return self.commission.cancellable_refund.id

    def intro(self) -> list[Any]:
        refund = self.commission.cancellable_refund
        text = _(
            "Do this if the refund of %(amount)s, recorded on %(when)s, was never made. "
            "Its entry stays, with the cancellation beside it."
        )
        return [text % {"amount": money(-refund.amount), "when": moment(refund.at)}]

    def act(self, note: str) -> Any:
        operations.cancel_refund(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            commission_id=self.commission.id,
            note=note,
            seen_id=self.commission.cancellable_refund.id,
        )
        return _("The refund is cancelled.")


class PayMany(TickedPage):
    needs = MANAGE_USERS
    title, submit = _("Paying commissions"), _("Mark as paid")
    returns_to = LIST

    def find(self, ids: list[UUID]) -> Any:
        found = list(
            queries.commissions(self.request.rights).filter(id__in=ids).order_by("closed_at")
        )
        queries.add_names(found)
        return found

    @property
    def due(self) -> list[Any]:
        return [each for each in self.ticked if each.status == CommissionStatus.ACCRUED]

    def obstacle(self) -> Any:
        if self.request.agency.restored_to:
            return RestoreUnconfirmed.title
        return None if self.due else _("Nothing is left to pay.")

    def facts(self) -> dict[Any, object]:
        return {_("Total"): money(sum((each.outstanding for each in self.due), Decimal(0)))}

    def revision(self) -> object:
        return [str(each.outstanding) for each in self.ticked]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[str]:
        return _overpayments(self.request.rights, self.due)

    def panels(self) -> list[Panel]:
        names = names_with_badges(self.request.rights, {each.agent_user_id for each in self.due})
        rows = [[names.get(e.agent_user_id, NOTHING), e, money(e.outstanding)] for e in self.due]
        total = _("Still to pay: %s") % self.facts()[_("Total")]
        return [Panel(_("Commissions"), [_("Agent"), _("Deal"), _("Amount")], rows, footer=total)]

    def act(self) -> Any:
        def pay(seen: Commission) -> None:
            operations.pay_commission(
                actor=self.request.caller,
                company_id=seen.company_id,
                commission_id=seen.id,
                seen_due=seen.outstanding,
            )

        if done := self.each(self.due, pay, str):
            messages.success(self.request, _("Marked as paid: %d.") % done)
        return redirect(self.get_success_url())
