"""The list of an agency's commissions."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any, cast
from uuid import UUID

from django import forms
from django.conf import settings
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from consumers.rewards import queries, recovery
from consumers.rewards.models import Commission, CommissionStatus
from memberships import ports
from memberships import queries as identity
from memberships.access import MANAGE_USERS, VIEW_OFFICE, Account, Rights
from memberships.backoffice import hooks
from memberships.backoffice.base.components import Link, Panel, badge, cell, url
from memberships.backoffice.base.dates import DayField
from memberships.backoffice.base.forms import Form, SearchField
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.site import AdminRequest
from memberships.backoffice.base.statuses import names_with_badges
from memberships.exporting.exporters import Exporter, Lines
from memberships.lib.formats import NOTHING, day, money

LIST = "commissions"
_SHOWN_FOR_AGENT = 20
_SHOWN_AFTER_RESTORE = 200
_TONES: dict[str, str] = {CommissionStatus.ACCRUED: "warn", CommissionStatus.PAID: "good"}


def _status_of(row: Commission) -> str:
    return badge(row.status_text, "bad" if row.outstanding < 0 else _TONES.get(row.status, ""))


def _choices_for(row: Commission) -> list[Link]:
    offered = {
        "pay": (_("Mark as paid"), row.status == CommissionStatus.ACCRUED),
        "cancel_payment": (_("Cancel this payment"), row.cancellable_payment is not None),
        "adjust": (_("Adjust"), row.is_earned),
        "refund": (_("Record a refund"), row.outstanding < 0),
        "cancel_refund": (_("Cancel this refund"), row.cancellable_refund is not None),
    }
    return [
        Link(text, url(page, row.company_id, row.id))
        for page, (text, may) in offered.items()
        if may
    ]


def in_currency(*headings: object) -> list[str]:
    """Add the currency to these column headings, since an export's amounts are bare numbers."""
    return [f"{heading}, {settings.PIN_CURRENCY}" for heading in headings]


def agency_totals(rights: Rights) -> list[tuple[Any, object]]:
    found = queries.totals(rights)
    overpaid = [(_("Overpaid"), money(found["overpaid"]))] if found["overpaid"] else []
    return [
        (_("Earned in all"), money(found["all_earned"])),
        (_("Paid out in all"), money(found["all_paid"])),
        (_("Owed to agents"), money(found["owed"])),
        *overpaid,
    ]


class CommissionsFile(Exporter):
    def rows(self, rights: Rights) -> QuerySet:
        return queries.commissions(rights)

    def headings(self) -> list[str]:
        sums = in_currency(_("Earned"), _("Paid out"), _("Balance"))
        return [str(each) for each in (_("Closed"), _("Deal"), _("Agent"), *sums, _("Status"))]

    def lines(self, rows: list[Any]) -> Lines:
        queries.add_names(rows)
        for row in rows:
            who: list[Any] = [
                timezone.localtime(row.closed_at),
                str(row),
                str(row.known_agent or ""),
            ]
            yield [*who, row.earned, row.paid, row.outstanding, row.status_text]


class CommissionFilter(Form):
    q = SearchField(_("Agent or deal"))
    status = forms.ChoiceField(
        label=_("Status"),
        required=False,
        choices=[("", _("Any")), *CommissionStatus.choices, ("Overpaid", _("Overpaid"))],
    )
    since = DayField(_("From"))
    until = DayField(_("Until"))
    agent = forms.UUIDField(required=False, widget=forms.HiddenInput)
    ranges = (("since", "until"),)


class Commissions(ListAdmin):
    needs, model = VIEW_OFFICE, Commission
    title = _("Commissions")
    empty_text = _("No deal has been won yet.")
    filter_form, filters_by_office = CommissionFilter, True
    exporter = CommissionsFile()
    ordering = ("-closed_at", "-id")
    list_display = (
        "closed",
        "deal",
        "agent",
        "earned_sum",
        "paid_sum",
        "left_to_pay",
        "state",
        "choices",
    )

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        found = queries.with_balance(queries.commissions(self.filtered(request)))
        if filters["agent"]:
            found = found.filter(agent_user_id=filters["agent"])
        if filters["q"]:
            by_agent = Q(agent_user_id__in=identity.known_ids(request.rights, filters["q"]))
            by_title = Q(id__in=ports.processes_named(request.agency.id, filters["q"]))
            found = found.filter(by_agent | by_title)
        if filters["since"]:
            found = found.filter(closed_at__gte=filters["since"][0])
        if filters["until"]:
            found = found.filter(closed_at__lt=filters["until"][1])
        if filters["status"] == "Overpaid":
            return found.filter(balance__lt=0)
        return found.filter(status=filters["status"]) if filters["status"] else found

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        titles = ports.process_titles([row.id for row in rows])
        names = names_with_badges(request.rights, {row.agent_user_id for row in rows})
        for row in rows:
            row.deal_title, row.agent_name = titles.get(row.id, ""), names.get(row.agent_user_id)

    def figures(self, request: AdminRequest) -> list[tuple[Any, object]]:
        return agency_totals(self.filtered(request))

    def get_list_display(self, request: AdminRequest) -> tuple[str, ...]:
        return self.list_display if MANAGE_USERS in request.rights else self.list_display[:-1]

    def intro(self, request: Any) -> list[Any]:
        if not (agent_id := request.filter_form.cleaned_data.get("agent")):
            return []
        pair = (request.agency.id, agent_id)
        is_ours = queries.performances(request.rights).filter(agent_user_id=agent_id).exists()
        name = identity.known_as([pair]).get(pair, NOTHING) if is_ours else NOTHING
        everyone = Link(_("Show everyone's"), url(LIST, request.agency.id), returns=False)
        return [cell([_("Only the commissions of %s are shown.") % name, everyone])]

    def bulk_buttons(self, request: AdminRequest) -> list[Link]:
        if MANAGE_USERS not in request.rights:
            return []
        return [Link(_("Mark the selected as paid"), url("pay_many", request.agency.id), "primary")]

    def tick(self, request: AdminRequest, row: Commission) -> UUID | None:
        return row.id if row.status == CommissionStatus.ACCRUED else None

    @admin.display(description=_("Closed"), ordering="closed_at")
    def closed(self, row: Commission) -> str:
        return day(row.closed_at)

    @admin.display(description=_("Deal"))
    def deal(self, row: Any) -> str:
        return str(row)

    @admin.display(description=_("Earned"))
    def earned_sum(self, row: Commission) -> str:
        return money(row.earned)

    @admin.display(description=_("Paid out"))
    def paid_sum(self, row: Commission) -> str:
        return money(row.paid)

    @admin.display(description=_("Status"))
    def state(self, row: Commission) -> str:
        return _status_of(row)

    @admin.display(description=_("Agent"))
    def agent(self, row: Any) -> str:
        return row.agent_name or NOTHING

    @admin.display(description=_("Balance"))
    def left_to_pay(self, row: Commission) -> str:
        return money(row.outstanding)

    @admin.display(description=_("Actions"))
    def choices(self, row: Commission) -> list[Link]:
        return _choices_for(row)


@receiver(hooks.agent_panels)
def _agent_panel(request: AdminRequest, agent: Account, **kwargs: Any) -> Iterator[Panel]:
    theirs = queries.commissions(request.rights).filter(agent_user_id=agent.id)
    rows: list[Any] = list(theirs.order_by("-closed_at")[:_SHOWN_FOR_AGENT])
    queries.add_names(rows)
    totals = queries.performances(request.rights).filter(agent_user_id=agent.id).first()
    may_pay = MANAGE_USERS in request.rights
    footer = [
        _("Still to pay: %s") % money(totals.earned - totals.paid if totals else Decimal(0)),
        Link(_("Statement"), url("statement", request.agency.id, agent.id)),
        Link(_("All their commissions"), url(LIST, request.agency.id, agent=agent.id)),
    ]
    yield Panel(
        _("Commissions"),
        [_("Closed"), _("Deal"), _("Earned"), _("Balance"), _("Status"), *[_("Actions")] * may_pay],
        [
            [
                day(r.closed_at),
                str(r),
                money(r.earned),
                money(r.outstanding),
                _status_of(r),
                *[_choices_for(r)] * may_pay,
            ]
            for r in rows
        ],
        empty=_("No deal has been won yet."),
        footer=footer if rows else "",
    )


@receiver(hooks.restore_panels)
def _restore_panel(request: AdminRequest, **kwargs: Any) -> Iterator[Panel]:
    log = identity.audit_log(request.rights).filter(at__gte=request.agency.restored_to)
    if lost := list(log.filter(action__in=recovery.LOST.values()).order_by("id")):
        identity.add_audit_texts(lost)
        advice = _("Enter these again once you have confirmed. They stay in the audit log.")
        sentences = [[cast(Any, entry).text] for entry in lost]
        yield Panel(
            _("Lost payments and corrections"), [_("What happened")], sentences, footer=advice
        )
    unpaid = queries.with_balance(queries.commissions(request.rights)).filter(balance__gt=0)
    rows: list[Any] = list(unpaid.order_by("-closed_at")[:_SHOWN_AFTER_RESTORE])
    queries.add_names(rows)
    more = [
        _("Only the first %d are shown.") % _SHOWN_AFTER_RESTORE,
        Link(_("All commissions"), url(LIST, request.agency.id)),
    ]
    yield Panel(
        _("Unpaid commissions"),
        [_("Closed"), _("Deal"), _("Agent"), _("Balance")],
        [[day(r.closed_at), str(r), r.agent_name, money(r.outstanding)] for r in rows],
        empty=_("None."),
        footer=more if len(rows) == _SHOWN_AFTER_RESTORE else "",
    )
