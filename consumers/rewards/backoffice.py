"""An agency's commissions: paying them and correcting them."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.dispatch import receiver
from django.utils.translation import gettext_lazy as _

from consumers.rewards import operations, queries
from consumers.rewards.models import Commission, CommissionStatus
from memberships import queries as identity
from memberships.access import MANAGE_USERS, VIEW_USERS, Actor
from memberships.backoffice import hooks, parts
from memberships.backoffice.forms import Form, NoteField, SearchField
from memberships.backoffice.lists import ListAdmin
from memberships.backoffice.pages import ActionPage
from memberships.backoffice.parts import NOTHING, Link, Panel, badge, money, url
from memberships.backoffice.site import AdminRequest, site

LIST = "rewards_commission_changelist"
_SHOWN_FOR_AGENT = 20
_TONES: dict[str, str] = {CommissionStatus.ACCRUED: "warn", CommissionStatus.PAID: "good"}


def _status_of(row: Commission) -> str:
    return badge(row.get_status_display(), _TONES.get(row.status, ""))


def _choices_for(row: Commission) -> str:
    ids = (row.company_id, row.id)
    pay = (
        [Link(_("Mark as paid"), url("pay", *ids))]
        if row.status == CommissionStatus.ACCRUED
        else []
    )
    return parts.links(*pay, Link(_("Adjust"), url("adjust", *ids))) if row.is_earned else NOTHING


class CommissionFilter(Form):
    q = SearchField()
    agent = forms.UUIDField(required=False, widget=forms.HiddenInput)
    status = forms.ChoiceField(
        label=_("Status"), required=False, choices=[("", _("Any")), *CommissionStatus.choices]
    )


class Commissions(ListAdmin):
    needs = VIEW_USERS
    model = Commission
    title, icon = _("Commissions"), "payments"
    empty_text = _("No deal has been won yet.")
    filter_form = CommissionFilter
    ordering = ("-closed_at", "-id")
    list_display = ("closed", "deal", "agent", "earned_sum", "paid_sum", "state", "choices")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        found = queries.commissions(company_id=request.agency.id)
        if filters["agent"]:
            found = found.filter(agent_user_id=filters["agent"])
        if filters["q"]:
            found = found.filter(
                agent_user_id__in=identity.known_ids(request.agency.id, filters["q"])
            )
        return found.filter(status=filters["status"]) if filters["status"] else found

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        queries.add_names(rows)

    @admin.display(description=_("Closed"), ordering="closed_at")
    def closed(self, row: Commission) -> str:
        return parts.day(row.closed_at)

    @admin.display(description=_("Deal"))
    def deal(self, row: Any) -> str:
        return row.deal_title or NOTHING

    @admin.display(description=_("Agent"))
    def agent(self, row: Any) -> str:
        return str(row.known_agent or NOTHING)

    @admin.display(description=_("Earned"))
    def earned_sum(self, row: Commission) -> str:
        return money(row.earned)

    @admin.display(description=_("Paid out"))
    def paid_sum(self, row: Commission) -> str:
        return money(row.paid)

    @admin.display(description=_("Status"))
    def state(self, row: Commission) -> str:
        return _status_of(row)

    @admin.display(description=_("Actions"))
    def choices(self, row: Commission) -> str:
        return _choices_for(row)


class PaymentForm(Form):
    seen = forms.DecimalField(widget=forms.HiddenInput, max_digits=20, decimal_places=2)
    """The figure on the page. If it has since changed, as after a double click, nothing is done."""


class AmountField(forms.DecimalField):
    def to_python(self, value: Any) -> Any:
        """As people type it: `150 000,50`. A comma before three digits fails as too precise."""
        return super().to_python("".join(str(value or "").split()).replace(",", "."))


class AdjustmentForm(PaymentForm):
    total = AmountField(
        label=_("The right amount"),
        min_value=0,
        max_digits=14,
        decimal_places=2,
        widget=forms.TextInput({"inputmode": "decimal"}),
    )
    note = NoteField(label=_("Why"))


class _CommissionPage(ActionPage):
    needs = MANAGE_USERS
    returns_to = LIST

    def load(self, commission_id: UUID) -> None:
        self.ids = {"company_id": self.request.agency.id, "commission_id": commission_id}
        own = queries.commissions(company_id=self.request.agency.id, id=commission_id)
        self.commission: Any = identity.one(own)
        queries.add_names([self.commission])

    def form_invalid(self, form: Any) -> Any:
        # The page now shows the current figure, so a repeat is about that.
        form.data = form.data.copy()
        form.data["seen"] = self.get_initial()["seen"]
        return super().form_invalid(form)

    def panels(self) -> list[Panel]:
        commission = self.commission
        closing = [parts.moment(commission.closed_at), _("Deal won"), money(commission.amount), ""]
        entries = [
            [parts.moment(entry.at), entry.get_kind_display(), money(entry.amount), entry.note]
            for entry in commission.entries.all()
        ]
        return [
            Panel(
                f"{commission.agent_name}: {commission.deal_title}",
                [_("When"), _("What happened"), _("Amount"), _("Note")],
                [closing, *entries],
                footer=_("Still to pay: %s") % money(commission.outstanding),
            )
        ]


class Pay(_CommissionPage):
    title, submit = _("Paying a commission"), _("Mark as paid")
    form_class = PaymentForm

    def get_initial(self) -> dict[str, Any]:
        return {"seen": self.commission.outstanding}

    def act(self, seen: Decimal) -> Any:
        operations.pay_commission(actor=self.request.user, **self.ids, seen_due=seen)
        return _("The commission is marked as paid.")


class Adjust(_CommissionPage):
    title, submit = _("Adjusting a commission"), _("Adjust")
    form_class = AdjustmentForm

    def intro(self) -> list[Any]:
        return [_("The difference is added as an entry of its own. The original amount stays.")]

    def get_initial(self) -> dict[str, Any]:
        return {"seen": self.commission.earned}

    def act(self, seen: Decimal, total: Decimal, note: str) -> Any:
        operations.adjust_commission(
            actor=self.request.user, **self.ids, amount=total - seen, note=note, seen_total=seen
        )
        return _("The commission is adjusted.")


@receiver(hooks.agent_panels)
def _agent_panel(request: AdminRequest, agent: Actor, **kwargs: Any) -> Iterator[Panel]:
    own = queries.commissions(company_id=request.agency.id, agent_user_id=agent.id)
    rows: list[Any] = list(own.order_by("-closed_at")[:_SHOWN_FOR_AGENT])
    queries.add_names(rows)
    everything = parts.link(_("All their commissions"), url(LIST, agent=agent.id))
    yield Panel(
        _("Commissions"),
        [_("Closed"), _("Deal"), _("Earned"), _("Status"), _("Actions")],
        [
            [parts.day(r.closed_at), r.deal_title, money(r.earned), _status_of(r), _choices_for(r)]
            for r in rows
        ],
        empty=_("No deal has been won yet."),
        footer=everything if len(rows) == _SHOWN_FOR_AGENT else "",
    )


urlpatterns = [
    site.route("rewards/commission/", Commissions, "rewards_commission_changelist"),
    site.route("agency/<uuid:company_id>/commissions/<uuid:commission_id>/pay/", Pay, "pay"),
    site.route(
        "agency/<uuid:company_id>/commissions/<uuid:commission_id>/adjust/", Adjust, "adjust"
    ),
]
