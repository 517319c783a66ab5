"""The team, and the search behind the pickers of colleagues."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import JsonResponse
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import VIEW_OFFICE
from memberships.backoffice import hooks
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, badge, url
from memberships.backoffice.base.dates import DayField
from memberships.backoffice.base.forms import Form, SearchField, picker_choices
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.pages import Page
from memberships.backoffice.base.site import AdminRequest
from memberships.backoffice.base.statuses import first_day, last_day, status_of, tenure_of
from memberships.backoffice.joining.invitations import invite_buttons
from memberships.exporting import exporters
from memberships.lib.formats import NOTHING
from memberships.models import Card
from memberships.operations import terminate_many
from memberships.pages.fields import LineField
from memberships.pages.hooks import collect
from memberships.vocabulary import LeaveReason, MembershipStatus

_FOUND_COLLEAGUES = 20


_STATUSES = {
    "Active": queries.is_on_team(),
    "Starting": Q(listed_until=None) & ~queries.is_on_team(),
    "Left": Q(listed_until__isnull=False),
    "Scheduled": Q(leaves_at__isnull=False),
    "Paused": Q(paused_since__isnull=False),
}


class RosterFilter(Form):
    q = SearchField()
    status = forms.ChoiceField(
        label=_("Status"),
        required=False,
        choices=[
            ("", _("Any")),
            *MembershipStatus.choices,
            ("Starting", _("Yet to start")),
            ("Scheduled", _("Due to leave")),
            ("Paused", _("Paused")),
            ("SetAside", _("Entered by mistake, or undone")),
        ],
    )
    on = DayField(_("On the team on this date"))
    personnel_number = LineField(label=_("Personnel number"), max_length=50, required=False)
    reason = forms.ChoiceField(
        label=_("Reason"), required=False, choices=[("", _("Any")), *LeaveReason.choices]
    )
    joined_from = DayField(_("Joined from"))
    joined_to = DayField(_("Joined until"))
    left_from = DayField(_("Left from"))
    left_to = DayField(_("Left until"))
    ranges = (("joined_from", "joined_to"), ("left_from", "left_to"))


def _has_offices(request: Any) -> bool:
    """Whether the caller has several to tell apart."""
    return "office" in request.filter_form.fields


class Roster(ListAdmin):
    needs = VIEW_OFFICE
    model = Card
    title, icon = _("Team"), "groups"
    empty_text = _("Nobody has joined yet. Invite your agents by phone.")
    filter_form, filters_by_office = RosterFilter, True
    ordering = ("-listed_from", "-id")
    list_display = (
        "name",
        "phone",
        "number",
        "place",
        "state",
        "joined",
        "left",
        "tenure",
        "live_deals",
    )
    list_max_show_all = terminate_many.MOST

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        matching = queries.matching_card(request.agency.id, filters["q"] or "")
        found = queries.cards(request.rights).filter(matching)
        set_aside = Q(is_mistake=True) | Q(is_withdrawn=True)
        found = found.filter(set_aside if filters["status"] == "SetAside" else ~set_aside)
        found = found.filter(_STATUSES.get(filters["status"], Q()))
        if filters["personnel_number"]:
            found = found.filter(personnel_number=filters["personnel_number"])
        if filters["reason"]:
            found = found.filter(listed_reason=filters["reason"])
        if day := filters["on"]:
            found = found.filter(
                Q(listed_until=None) | Q(listed_until__gt=day[0]), listed_from__lt=day[1]
            )
            found = found.annotate(office_then=queries.office_on(day[1] - timedelta.resolution))
        if office_id := filters.get("office"):
            found = found.filter(**{"office_then" if day else "office": office_id})
        for event, column in (("joined", "listed_from"), ("left", "listed_until")):
            if day := filters[f"{event}_from"]:
                found = found.filter(**{f"{column}__gte": day[0]})
            if day := filters[f"{event}_to"]:
                found = found.filter(**{f"{column}__lt": day[1]})
        return found

    def get_exporter(self, request: Any) -> exporters.Team:
        on = request.filter_form.is_valid() and request.filter_form.cleaned_data["on"]
        return exporters.Team(on[0].date().isoformat() if on else "")

    def rows_to_count(self, request: Any, rows: QuerySet) -> QuerySet:
        form, cards = request.filter_form, queries.counted_cards(request.rights)
        if not form.is_valid() or form.changed_data not in ([], ["office"]):
            return rows
        return cards.filter(office=form.cleaned_data["office"]) if form.changed_data else cards

    def get_list_display(self, request: AdminRequest) -> tuple[str, ...]:
        shown = {
            "live_deals": hooks.live_deal_counts.has_listeners(),
            "place": _has_offices(request),
        }
        return tuple(name for name in self.list_display if shown.get(name, True))

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        about = {"company_id": request.agency.id, "user_ids": {row.agent_user_id for row in rows}}
        deals = dict(collect(hooks.live_deal_counts, **about))
        then = queries.office_names(getattr(row, "office_then", None) for row in rows)
        for row in rows:
            if hasattr(row, "office_then"):
                row.office_name = then.get(row.office_then, "")
            row.deals = NOTHING if row.listed_until else deals.get(row.agent_user_id, 0)

    def buttons(self, request: AdminRequest) -> list[Link]:
        return invite_buttons(request)

    def bulk_buttons(self, request: AdminRequest) -> list[Link]:
        transfer = Link(_("Transfer the selected agents"), url("transfer", request.agency.id))
        return [
            *[transfer] * _has_offices(request),
            Link(
                _("Terminate the selected agents"),
                url("terminate_many", request.agency.id),
                "danger",
            ),
        ]

    def tick(self, request: AdminRequest, row: Card) -> UUID | None:
        return None if row.listed_until else row.membership_id

    @admin.display(description=_("Name"), ordering="search_name")
    def name(self, row: Card) -> Any:
        if row.other_name:
            link = Link(str(row), url("agent", row.company_id, row.agent_user_id))
            return [link, badge(_("In their account: %s") % row.other_name, "warn")]
        if row.agent_user_id:
            return Link(str(row), url("agent", row.company_id, row.agent_user_id))
        return Link(str(row), url("card", row.company_id, row.id))

    @admin.display(description=_("Personnel number"), ordering="personnel_number")
    def number(self, row: Card) -> str:
        return row.personnel_number or NOTHING

    @admin.display(description=_("Office"), ordering="office_name")
    def place(self, row: Card) -> str:
        return row.office_name or NOTHING

    @admin.display(description=_("Phone"))
    def phone(self, row: Card) -> str:
        return components.phone(row.phone)

    @admin.display(description=_("Status"))
    def state(self, row: Card) -> str:
        return status_of(row)

    @admin.display(description=_("Joined"), ordering="listed_from")
    def joined(self, row: Card) -> str:
        return first_day(row)

    @admin.display(description=_("Left"), ordering="listed_until")
    def left(self, row: Card) -> str:
        return last_day(row)

    @admin.display(description=_("Tenure"))
    def tenure(self, row: Card) -> str:
        return tenure_of(row)

    @admin.display(description=_("Live deals"))
    def live_deals(self, row: Any) -> str:
        return str(row.deals)


class ColleagueSearch(Form):
    term = SearchField()
    but = forms.UUIDField(required=False)


class Colleagues(Page):
    """What the pickers search."""

    needs = VIEW_OFFICE

    def get(self, request: Any, *args: Any, **kwargs: Any) -> JsonResponse:
        if not (form := ColleagueSearch(request.GET)).is_valid():
            return JsonResponse({"results": []})
        found = queries.first_colleagues(
            request.rights, form.cleaned_data["term"], _FOUND_COLLEAGUES + 1
        )
        found = found.exclude(id=form.cleaned_data["but"])
        choices = picker_choices(request.rights, found[:_FOUND_COLLEAGUES])
        return JsonResponse({"results": [{"id": id_, "text": text} for id_, text in choices]})
