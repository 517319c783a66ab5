"""The lists of those who work in the agency, and of those who have left."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Coalesce, Now
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from memberships import queries
from memberships.access import VIEW_OFFICE, of_office
from memberships.backoffice import hooks
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, badge, url
from memberships.backoffice.base.dates import PaperDateField
from memberships.backoffice.base.forms import Form, SearchField
from memberships.backoffice.base.lists import ListAdmin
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
from memberships.lib import phones, reasons
from memberships.lib.formats import NOTHING, day
from memberships.models import Card
from memberships.models.card import UNCLAIMED
from memberships.operations import terminate_many
from memberships.pages.fields import LineField
from memberships.pages.hooks import collect
from memberships.vocabulary import ExitGround, MembershipStatus

_FOUND_INVITEES = 5
_OPEN, _ENDED = Q(listed_until=None), Q(listed_until__isnull=False)
_OF_AN_EXIT = ("reason", "because", "stay")
_STATUSES = {
    "Active": queries.is_on_team(),
    "Starting": _OPEN & ~queries.is_on_team(),
    "Unclaimed": UNCLAIMED & Q(manager=None),
    "Left": _ENDED,
    "Scheduled": Q(leaves_at__isnull=False),
    "Paused": Q(paused_since__isnull=False),
}


class _PeopleFilter(Form):
    q = SearchField()
    reason = forms.ChoiceField(
        label=_("How they left"),
        required=False,
        choices=[("", _("Any")), *ExitGround.choices, (NOTHING, _("Not known how"))],
    )
    left_from = PaperDateField(_("Left from"))
    left_to = PaperDateField(_("Left until"))
    joined_from = PaperDateField(_("Joined from"))
    joined_to = PaperDateField(_("Joined until"))
    personnel_number = LineField(label=_("Personnel number"), max_length=50, required=False)
    no_office = forms.BooleanField(label=_("With no office"), required=False)
    ranges = (("joined_from", "joined_to"), ("left_from", "left_to"))


class RosterFilter(_PeopleFilter):
    status = forms.ChoiceField(
        label=_("Status"),
        required=False,
        choices=[
            ("", _("All who work here")),
            ("Active", MembershipStatus.ACTIVE.label),
            ("Unclaimed", _("Not signed in")),
            ("Starting", _("Yet to start")),
            ("Scheduled", _("Due to leave")),
            ("Paused", _("Paused")),
            ("Left", MembershipStatus.LEFT.label),
            ("All", _("Everyone, past and present")),
            ("SetAside", _("Entered by mistake, or undone")),
        ],
    )
    on = PaperDateField(_("On the team on this date"))
    lost_early = forms.BooleanField(label=_("Lost within 90 days"), required=False)
    field_order = ("q", "status", "on", "personnel_number", "joined_from", "joined_to")


class LeaverFilter(_PeopleFilter):
    because = forms.ChoiceField(label=_("Why they left"), required=False)
    stay = forms.ChoiceField(
        label=_("Tenure"), required=False, choices=[("", _("Any")), *queries.Stay.choices]
    )
    field_order = ("q", "reason", "because", "left_from", "left_to", "stay")


def _asked(value: str | None) -> str | None:
    """Convert a filter's value for `Timeline`.

    A dash becomes "", which matches only empty values. A blank becomes None, which matches any.
    """
    return "" if value == NOTHING else value or None


def _on_timeline(request: AdminRequest, cards: QuerySet, filters: Any) -> QuerySet | None:
    """Filter the cards by dates and exits, or return None if no such filter is set.

    The first filter that is set decides when each card's office is read: on the chosen day, at
    joining, or at leaving.
    """
    rights = request.rights.within(filters.get("office"))
    timeline = queries.Timeline(rights, request.agency.zone, cards)
    joined, left = (
        [filters[f"{what}_{end}"] for end in ("from", "to")] for what in ("joined", "left")
    )
    how: dict[str, Any] = {"ground": _asked(filters["reason"]), "stay": filters.get("stay") or ""}
    how["reason"] = _asked(filters.get("because"))
    asked = [timeline.on(filters["on"])] if filters.get("on") else []
    if filters.get("lost_early"):
        asked.append(timeline.lost_early(*joined))
    elif any(joined):
        asked.append(timeline.joined(*joined))
    if any(left) or any(filters.get(name) for name in _OF_AN_EXIT):
        asked.append(timeline.left(*left, **how))
    if not asked:
        return None
    return asked[0].filter(*(Q(id__in=also.values("id")) for also in asked[1:]))


def _has_offices(request: Any) -> bool:
    """Return whether the list has an office filter, and so several offices to tell apart."""
    return "office" in request.filter_form.fields


class _People(ListAdmin):
    needs, model = VIEW_OFFICE, Card
    filters_by_office = lists_people = True
    usual: Q
    """The cards to list by default, when no filter names a status or a day."""

    def get_filter_form(self, request: AdminRequest) -> Form:
        form = super().get_filter_form(request)
        if not ("office" in form.fields and request.rights.covers(None)):
            del form.fields["no_office"]
        return form

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        set_aside, status = Q(is_mistake=True) | Q(is_withdrawn=True), filters.get("status") or ""
        cards = queries.card_rows().filter(set_aside if status == "SetAside" else ~set_aside)
        search, office_id = filters["q"] or "", filters.get("office")
        if (found := _on_timeline(request, cards, filters)) is not None:
            found = queries.search_then(request.rights, found, search)
            found = found.alias(shown_office=F("office_name_then"))
        else:
            found = request.rights.limit(cards, in_office=of_office("latest_office"))
            found = found.filter(queries.matching_card(request.agency.id, search))
            found = found.filter(Q(office=office_id) if office_id else Q())
            found = found.filter(Q() if status else self.usual).alias(shown_office=F("office_name"))
        details = _STATUSES.get(status, Q())
        if filters["personnel_number"]:
            details &= Q(personnel_number=filters["personnel_number"])
        if details or any(filters.get(name) for name in (*_OF_AN_EXIT, "status", "lost_early")):
            # These filters would reveal details of people whom the caller may see only by name.
            found = request.rights.limit(found, in_office=of_office("latest_office"))
        return found.filter(details, Q(shown_office="") if filters.get("no_office") else Q())

    def get_exporter(self, request: Any) -> exporters.Team:
        on = request.filter_form.is_valid() and request.filter_form.cleaned_data.get("on")
        return exporters.Team(on.isoformat() if on else "")

    def rows_to_count(self, request: Any, rows: QuerySet) -> QuerySet:
        form, cards = request.filter_form, queries.counted_cards(request.rights).filter(self.usual)
        if not form.is_valid() or form.changed_data not in ([], ["office"]):
            return rows
        return cards.filter(office=form.cleaned_data["office"]) if form.changed_data else cards

    def get_list_display(self, request: AdminRequest) -> tuple[str, ...]:
        return tuple(name for name in self.list_display if name != "place" or _has_offices(request))

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        queries.keep_as_seen(request.rights, rows)

    def shows(self, row: Card, column: str) -> bool:
        return not row.is_by_name_only or column in ("name", "place")

    @admin.display(description=_("Name"), ordering="search_name")
    def name(self, row: Card) -> Any:
        if row.is_by_name_only:
            return str(row)
        marks = marks_of(row)
        marks += (
            [badge(_("In their account: %s") % row.other_name, "warn")] if row.other_name else []
        )
        return [link_to(row), *marks] if marks else link_to(row)

    @admin.display(description=_("Position"), ordering="position")
    def post(self, row: Card) -> str:
        return row.position or NOTHING

    @admin.display(description=_("No."), ordering="personnel_number")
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
    def left(self, row: Any) -> str:
        return last_day(row) if row.listed_until else day(row.leaves_at)

    @admin.display(
        description=_("Tenure"), ordering=Coalesce("listed_until", Now()) - F("listed_from")
    )
    def stay(self, row: Card) -> str:
        return tenure_of(row)


class Roster(_People):
    title, usual = _("Team"), _OPEN
    empty_text = _("Nobody is here yet. Import your staff list, or invite an agent.")
    filter_form, ordering = RosterFilter, ("-listed_from", "-id")
    list_display = ("name", "post", "place", "phone", "number", "state", "joined")
    list_max_show_all = terminate_many.MOST

    def get_list_display(self, request: Any) -> tuple[str, ...]:
        """Return the columns, with the last day only if the filters may match leavers."""
        columns, form = super().get_list_display(request), request.filter_form
        is_past = set(form.changed_data) - {
            "q",
            "office",
            "no_office",
            "personnel_number",
            "status",
        }
        if is_past or form.data.get("status") in ("Left", "All", "SetAside"):
            return (*columns, "stay", "left")
        has_deals = hooks.live_deal_counts.has_listeners() and not request.agency.hides_work
        return (*columns, "tenure", *["live_deals"] * has_deals)

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        super().prepare(request, rows)
        agents = {row.agent_user_id for row in rows} - {None}
        deals = dict(collect(hooks.live_deal_counts, company_id=request.agency.id, user_ids=agents))
        for row in rows:
            is_agent = row.agent_user_id and not row.listed_until
            row.deals = deals.get(row.agent_user_id, 0) if is_agent else NOTHING

    def intro(self, request: Any) -> list[Any]:
        form = request.filter_form
        if request.rights.office_ids and form.is_valid() and form.cleaned_data["lost_early"]:
            return [_("Those who left from another office count in the figure, but are not shown.")]
        return self._found_invitees(request)

    def _found_invitees(self, request: Any) -> list[Any]:
        """Return lines for the invited people who match the search, and have no card yet."""
        if not (search := request.filter_form.is_valid() and request.filter_form.cleaned_data["q"]):
            return []
        address = url("invitations", request.agency.id, q=search, status="Pending")
        return [
            components.cell(
                [
                    _("Invited, and yet to answer:"),
                    Link(f"{each.full_name} {phones.display(each.phone)}".strip(), address),
                ]
            )
            for each in queries.invited_with_no_card(request.rights, search)[:_FOUND_INVITEES]
        ]

    def buttons(self, request: AdminRequest) -> list[Link]:
        if not (found := invite_buttons(request)):
            return []
        found[1:] = [
            Link(pgettext_lazy("button", "Add a person"), url("add_card", request.agency.id)),
            *(replace(each, is_rare=True) for each in found[1:]),
        ]
        has_unclaimed = queries.unclaimed_cards(request.rights).filter(manager=None).exists()
        everyone = Link(
            InviteEveryone.title, url("invite_everyone", request.agency.id), is_rare=True
        )
        return found + [everyone] * has_unclaimed

    def bulk_buttons(self, request: AdminRequest) -> list[Link]:
        transfer = Link(_("Transfer the selected"), url("transfer", request.agency.id))
        invite = Link(_("Invite the selected to sign in"), url("invite_cards", request.agency.id))
        return [
            *[invite] * bool(invite_buttons(request)),
            *[transfer] * _has_offices(request),
            Link(_("Terminate the selected"), url("terminate_many", request.agency.id)),
        ]

    def tick(self, request: AdminRequest, row: Card) -> UUID | None:
        return None if row.listed_until or row.is_by_name_only else row.membership_id or row.id

    @admin.display(description=_("Tenure"), ordering="-listed_from")
    def tenure(self, row: Card) -> str:
        """Return the same value as `stay`, for a list in which everyone still works here.

        This column sorts by the first day, which has an index.
        """
        return tenure_of(row)

    @admin.display(description=_("Live deals"))
    def live_deals(self, row: Any) -> str:
        return str(row.deals)


class Leavers(_People):
    title, usual = _("Former staff"), _ENDED
    empty_text = _("Nobody has left yet.")
    filter_form, ordering = LeaverFilter, ("-listed_until", "-id")
    list_display = ("name", "post", "place", "phone", "state", "why", "joined", "left", "stay")

    def get_filter_form(self, request: AdminRequest) -> Form:
        """Offer the agency's reasons for leaving, and any other that a report links to."""
        form: Any = super().get_filter_form(request)
        listed = filter(None, [*request.agency.exit_reasons, request.GET.get("because")])
        choices = {each: reasons.shown(each) for each in listed if "\0" not in each}
        form.fields["because"].choices = {"": _("Any"), **choices, NOTHING: _("No reason given")}
        return form

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        """Also load the reasons for scheduled exits, since a date range may reach the future."""
        super().prepare(request, rows)
        coming = {r.membership_id: r for r in rows if r.membership_id and not r.listed_until}
        scheduled = queries.scheduled_exits(request.rights, Q(membership__in=list(coming)))
        for each in reversed(scheduled):
            coming[each.membership_id].left_because = each.left_because

    @admin.display(description=_("Why they left"))
    def why(self, row: Card) -> str:
        return reasons.shown(row.left_because) or NOTHING
