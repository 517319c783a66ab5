"""The pages that show what the agency owes each agent, and the statement behind each balance."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import IO, Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import F, QuerySet
from django.http import FileResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from consumers.rewards import queries
from consumers.rewards.backoffice.commissions import agency_totals, in_currency
from consumers.rewards.models import AgentPerformance
from memberships import queries as identity
from memberships.access import VIEW_OFFICE, Rights
from memberships.backoffice.base import components, exporting
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.dates import DayField
from memberships.backoffice.base.forms import Form, SearchField
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.pages import Page
from memberships.backoffice.base.site import AdminRequest
from memberships.backoffice.base.statuses import names_with_badges
from memberships.errors import NotFound
from memberships.exporting.exporters import Exporter, Lines
from memberships.lib.formats import NOTHING, moment, money
from memberships.spreadsheets.writing import FORMATS, Cell, write


class BalanceFilter(Form):
    q = SearchField()
    is_open = forms.BooleanField(label=_("Only those not settled"), required=False)


class BalancesFile(Exporter):
    def rows(self, rights: Rights) -> QuerySet:
        return queries.performances(rights)

    def headings(self) -> list[str]:
        sums = in_currency(_("Earned"), _("Paid out"), _("Balance"))
        return [str(_("Agent")), str(_("Deals won")), *sums]

    def lines(self, rows: list[AgentPerformance]) -> Lines:
        names = identity.known_as((row.company_id, row.agent_user_id) for row in rows)
        for row in rows:
            name = str(names.get((row.company_id, row.agent_user_id), ""))
            yield [name, row.deals_won, row.earned, row.paid, row.earned - row.paid]


class Balances(ListAdmin):
    needs, model = VIEW_OFFICE, AgentPerformance
    title = _("Balances")
    empty_text = _("No deal has been won yet.")
    filter_form, filters_by_office = BalanceFilter, True
    exporter = BalancesFile()
    ordering = ("-earned", "id")
    list_display = ("agent", "deals", "earned_sum", "paid_sum", "balance", "state", "choices")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        found = queries.performances(self.filtered(request)).filter(deals_won__gt=0)
        if filters["q"]:
            found = found.filter(agent_user_id__in=identity.known_ids(request.rights, filters["q"]))
        return found.exclude(earned=F("paid")) if filters["is_open"] else found

    def figures(self, request: AdminRequest) -> list[tuple[Any, object]]:
        return agency_totals(self.filtered(request))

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
        return money(row.earned - row.paid)

    @admin.display(description=_("Status"))
    def state(self, row: AgentPerformance) -> str:
        if row.paid > row.earned:
            return badge(_("Overpaid"), "bad")
        return badge(_("To be paid"), "warn") if row.paid < row.earned else badge(_("Settled"))

    @admin.display(description=_("Actions"))
    def choices(self, row: AgentPerformance) -> Link:
        return Link(_("Statement"), url("statement", row.company_id, row.agent_user_id))


class PeriodFilter(Form):
    since = DayField(_("From"))
    until = DayField(_("Until"))
    ranges = (("since", "until"),)


class Statement(Page):
    needs = VIEW_OFFICE

    def load(self, user_id: UUID) -> None:
        self.pair = (self.request.agency.id, user_id)
        if not queries.performances(self.request.rights).filter(agent_user_id=user_id).exists():
            raise NotFound
        self.title = f"{_('Statement')}: {identity.known_as([self.pair]).get(self.pair, NOTHING)}"
        self.period = PeriodFilter(self.request.GET)

    def get(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if (file_format := request.GET.get("export")) in FORMATS and self.period.is_valid():
            name = f"{exporting.file_name(request, self.title)}.{file_format}"
            return FileResponse(self._file(file_format), as_attachment=True, filename=name)
        return super().get(request, *args, **kwargs)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        if self.period.is_valid():
            kwargs["exports"] = exporting.links(self.request)
            kwargs["figures"] = [
                (_("Owed to the agent at the start"), money(self.account.opening)),
                (_("Owed to the agent at the end"), money(self.account.closing)),
            ]
        return super().get_context_data(filter_form=self.period, **kwargs)

    @cached_property
    def span(self) -> tuple[datetime | None, datetime | None]:
        since, until = self.period.cleaned_data["since"], self.period.cleaned_data["until"]
        return since and since[0], until and until[1]

    @cached_property
    def account(self) -> queries.Statement:
        return queries.statement(self.request.rights, self.pair[1], *self.span)

    def panels(self) -> list[Panel]:
        if not self.period.is_valid():
            return []
        rows = [
            [
                moment(each.at),
                each.commission,
                components.lines(filter(None, [each.what, each.note])),
                money(each.change),
                money(balance),
            ]
            for each, balance in self.account.lines
        ]
        headings = [_("When"), _("Deal"), _("What happened"), _("Amount"), _("Balance")]
        return [Panel(_("What happened"), headings, rows, empty=_("Nothing in this period."))]

    def _file(self, file_format: str) -> IO[bytes]:
        (since, until), account = self.span, self.account
        last_day = (until - timedelta(days=1)).date() if until else timezone.localdate()
        entries: list[list[Cell]] = [
            [timezone.localtime(m.at), str(m.commission), str(m.what), m.note, m.change, balance]
            for m, balance in account.lines
        ]
        lines: list[list[Cell]] = [
            [since and since.date(), "", str(_("Opening balance")), "", None, account.opening],
            *entries,
            [last_day, "", str(_("Closing balance")), "", None, account.closing],
        ]
        words = [str(each) for each in (_("When"), _("Deal"), _("What happened"), _("Note"))]
        return write(file_format, [*words, *in_currency(_("Amount"), _("Balance"))], lines)
