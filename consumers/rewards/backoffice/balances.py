"""What the agency owes each agent, and how it came to that."""

from decimal import Decimal
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import F, QuerySet
from django.utils.translation import gettext_lazy as _

from consumers.rewards import queries
from consumers.rewards.models import AgentPerformance
from memberships import queries as identity
from memberships.access import VIEW_USERS
from memberships.backoffice import components
from memberships.backoffice.components import Link, Panel, badge, url
from memberships.backoffice.forms import DayField, Form, SearchField
from memberships.backoffice.lists import ListAdmin
from memberships.backoffice.pages import Page
from memberships.backoffice.site import AdminRequest
from memberships.backoffice.statuses import names_with_badges
from memberships.errors import NotFound
from memberships.pages.formats import NOTHING, moment, money


class BalanceFilter(Form):
    q = SearchField()
    is_open = forms.BooleanField(label=_("Only those not settled"), required=False)


class Balances(ListAdmin):
    needs, model = VIEW_USERS, AgentPerformance
    title, icon = _("Balances"), "account_balance"
    empty_text = _("No deal has been won yet.")
    filter_form = BalanceFilter
    ordering = ("-earned", "id")
    list_display = ("agent", "deals", "earned_sum", "paid_sum", "balance", "choices")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        found = queries.performances(request.rights).filter(deals_won__gt=0)
        if filters["q"]:
            found = found.filter(agent_user_id__in=identity.known_ids(request.rights, filters["q"]))
        return found.exclude(earned=F("paid")) if filters["is_open"] else found

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        names = names_with_badges(request.rights, {row.agent_user_id for row in rows})
        for row in rows:
            row.agent_name = names.get(row.agent_user_id, NOTHING)

    @admin.display(description=_("Agent"))
    def agent(self, row: Any) -> str:
        return row.agent_name

    @admin.display(description=_("Deals won"), ordering="deals_won")
    def deals(self, row: AgentPerformance) -> int:
        return row.deals_won

    @admin.display(description=_("Earned"), ordering="earned")
    def earned_sum(self, row: AgentPerformance) -> str:
        return money(row.earned)

    @admin.display(description=_("Paid out"), ordering="paid")
    def paid_sum(self, row: AgentPerformance) -> str:
        return money(row.paid)

    @admin.display(description=_("Balance"), ordering=F("earned") - F("paid"))
    def balance(self, row: AgentPerformance) -> str:
        shown = money(row.earned - row.paid)
        return (
            components.beside([shown, badge(_("Overpaid"), "bad")])
            if row.paid > row.earned
            else shown
        )

    @admin.display(description=_("Actions"))
    def choices(self, row: AgentPerformance) -> Link:
        return Link(_("Statement"), url("statement", row.company_id, row.agent_user_id))


class PeriodFilter(Form):
    since = DayField(_("From"))
    until = DayField(_("Until"))
    ranges = (("since", "until"),)


class Statement(Page):
    needs = VIEW_USERS

    def load(self, user_id: UUID) -> None:
        self.pair = (self.request.agency.id, user_id)
        if not queries.performances(self.request.rights).filter(agent_user_id=user_id).exists():
            raise NotFound
        self.title = f"{_('Statement')}: {identity.known_as([self.pair]).get(self.pair, NOTHING)}"
        self.period = PeriodFilter(self.request.GET)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(filter_form=self.period, **kwargs)

    def panels(self) -> list[Panel]:
        if not self.period.is_valid():
            return []
        since, until = self.period.cleaned_data["since"], self.period.cleaned_data["until"]
        opening = balance = Decimal(0)
        rows = []
        for each in queries.movements(self.request.rights, self.pair[1]):
            if until and each.at >= until[1]:
                break
            balance += each.change
            if since and each.at < since[0]:
                opening = balance
            else:
                what = components.lines(filter(None, [each.what, each.note]))
                rows.append(
                    [
                        moment(each.at),
                        each.commission,
                        what,
                        money(each.change),
                        money(balance),
                    ]
                )
        return [
            Panel(
                _("Owed to the agent"),
                [_("At the start"), _("At the end")],
                [[money(opening), money(balance)]],
            ),
            Panel(
                _("What happened"),
                [_("When"), _("Deal"), _("What happened"), _("Amount"), _("Balance")],
                rows,
                empty=_("Nothing in this period."),
            ),
        ]
