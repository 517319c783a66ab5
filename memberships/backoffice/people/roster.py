"""The team, and the search behind the pickers of colleagues."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import F, Q, QuerySet
from django.http import JsonResponse
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import VIEW_OFFICE, of_office
from memberships.backoffice import hooks
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, badge, url
from memberships.backoffice.base.dates import PaperDateField
from memberships.backoffice.base.forms import Form, SearchField, picker_choices
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.pages import Page
from memberships.backoffice.base.site import AdminRequest
from memberships.backoffice.base.statuses import (
    first_day,
    last_day,
    link_to,
    marks_of,
    status_of,
    tenure_of,
)
from memberships.backoffice.joining.card_invitations import InviteEveryone
from memberships.backoffice.joining.invitations import invite_buttons
from memberships.exporting import exporters
from memberships.lib import phones
from memberships.lib.formats import NOTHING
from memberships.models import Card
from memberships.models.card import UNCLAIMED
from memberships.operations import terminate_many
from memberships.pages.fields import LineField
from memberships.pages.hooks import collect
from memberships.schema import folded
from memberships.vocabulary import ExitGround, MembershipStatus

_FOUND_COLLEAGUES, _FOUND_INVITEES = 20, 5


_STATUSES = {
    "Active": queries.is_on_team(),
    "Starting": Q(listed_until=None) & ~queries.is_on_team(),
    "Unclaimed": UNCLAIMED & Q(manager=None),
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
            ("Unclaimed", _("Not signed in")),
            ("Starting", _("Yet to start")),
            ("Scheduled", _("Due to leave")),
            ("Paused", _("Paused")),
            ("SetAside", _("Entered by mistake, or undone")),
        ],
    )
    on = PaperDateField(_("On the team on this date"))
    personnel_number = LineField(label=_("Personnel number"), max_length=50, required=False)
    reason = forms.ChoiceField(
        label=_("Reason"), required=False, choices=[("", _("Any")), *ExitGround.choices]
    )
    joined_from = PaperDateField(_("Joined from"))
    joined_to = PaperDateField(_("Joined until"))
    left_from = PaperDateField(_("Left from"))
    left_to = PaperDateField(_("Left until"))
    ranges = (("joined_from", "joined_to"), ("left_from", "left_to"))


def _on_timeline(request: AdminRequest, cards: QuerySet, filters: Any) -> QuerySet | None:
    """None if the filters name no day. The first that does says whose office of the day counts."""
    rights = request.rights.within(filters.get("office"))
    timeline = queries.Timeline(rights, request.agency.zone, cards)
    joined, left = (
        [filters[f"{what}_{end}"] for end in ("from", "to")] for what in ("joined", "left")
    )
    asked = [timeline.on(filters["on"])] if filters["on"] else []
    asked += [timeline.joined(*joined)] if any(joined) else []
    asked += [timeline.left(*left)] if any(left) else []
    if not asked:
        return None
    return asked[0].filter(*(Q(id__in=also.values("id")) for also in asked[1:]))


def _has_offices(request: Any) -> bool:
    """Whether the caller has several to tell apart."""
    return "office" in request.filter_form.fields


class Roster(ListAdmin):
    needs = VIEW_OFFICE
    model = Card
    title, icon = _("Team"), "groups"
    empty_text = _("Nobody is here yet. Import your staff list, or invite an agent.")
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
        set_aside = Q(is_mistake=True) | Q(is_withdrawn=True)
        cards = queries.card_rows().filter(
            set_aside if filters["status"] == "SetAside" else ~set_aside
        )
        search, office_id = filters["q"] or "", filters.get("office")
        if (found := _on_timeline(request, cards, filters)) is not None:
            found = queries.search_then(request.rights, found, search)
            found = found.alias(shown_office=F("office_name_then"))
        else:
            found = request.rights.limit(cards, in_office=of_office("latest_office"))
            found = found.filter(queries.matching_card(request.agency.id, search))
            found = found.filter(Q(office=office_id) if office_id else Q())
            found = found.alias(shown_office=F("office_name"))
        details = _STATUSES.get(filters["status"], Q())
        if filters["personnel_number"]:
            details &= Q(personnel_number=filters["personnel_number"])
        if filters["reason"]:
            details &= Q(listed_reason=filters["reason"])
        if details or filters["status"]:  # These would tell of someone who is shown by name only.
            found = request.rights.limit(found, in_office=of_office("latest_office"))
        return found.filter(details)

    def get_exporter(self, request: Any) -> exporters.Team:
        on = request.filter_form.is_valid() and request.filter_form.cleaned_data["on"]
        return exporters.Team(on.isoformat() if on else "")

    def intro(self, request: Any) -> list[Any]:
        """Those whom the search finds among the invited, and who have no card yet."""
        if not (search := request.filter_form.is_valid() and request.filter_form.cleaned_data["q"]):
            return []
        sent = queries.among_sent(request.rights, queries.open_invitations())
        sent = sent.filter(for_card=None, reinstates=None).alias(search_name=folded("full_name"))
        address = url("invitations", request.agency.id, q=search, status="Pending")
        return [
            components.cell(
                [
                    _("Invited, and yet to answer:"),
                    Link(f"{each.full_name} {phones.display(each.phone)}".strip(), address),
                ]
            )
            for each in sent.filter(queries.matching(search)).order_by("-created_at")[
                :_FOUND_INVITEES
            ]
        ]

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
        queries.keep_as_seen(request.rights, rows)
        agents = {row.agent_user_id for row in rows} - {None}
        deals = dict(collect(hooks.live_deal_counts, company_id=request.agency.id, user_ids=agents))
        for row in rows:
            is_agent = row.agent_user_id and not row.listed_until
            row.deals = deals.get(row.agent_user_id, 0) if is_agent else NOTHING

    def shows(self, row: Card, column: str) -> bool:
        return not row.is_by_name_only or column in ("name", "place")

    def buttons(self, request: AdminRequest) -> list[Link]:
        if not (found := invite_buttons(request)):
            return []
        found.insert(1, Link(_("Add a person"), url("add_card", request.agency.id)))
        has_unclaimed = queries.unclaimed_cards(request.rights).filter(manager=None).exists()
        everyone = Link(InviteEveryone.title, url("invite_everyone", request.agency.id))
        return found + [everyone] * has_unclaimed

    def bulk_buttons(self, request: AdminRequest) -> list[Link]:
        transfer = Link(_("Transfer the selected"), url("transfer", request.agency.id))
        invite = Link(_("Invite the selected to sign in"), url("invite_cards", request.agency.id))
        return [
            *[invite] * bool(invite_buttons(request)),
            *[transfer] * _has_offices(request),
            Link(
                _("Terminate the selected"),
                url("terminate_many", request.agency.id),
                "danger",
            ),
        ]

    def tick(self, request: AdminRequest, row: Card) -> UUID | None:
        return None if row.listed_until or row.is_by_name_only else row.membership_id or row.id

    @admin.display(description=_("Name"), ordering="search_name")
    def name(self, row: Card) -> Any:
        if row.is_by_name_only:
            return str(row)
        marks = marks_of(row)
        marks += (
            [badge(_("In their account: %s") % row.other_name, "warn")] if row.other_name else []
        )
        return [link_to(row), *marks] if marks else link_to(row)

    @admin.display(description=_("Personnel number"), ordering="personnel_number")
    def number(self, row: Card) -> str:
        return row.personnel_number or NOTHING

    @admin.display(description=_("Office"), ordering="shown_office")
    def place(self, row: Card) -> str:
        return row.office_name or NOTHING

    @admin.display(description=_("Phone"))
    def phone(self, row: Card) -> str:
        return components.phone(row.phone) if row.phone else NOTHING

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
