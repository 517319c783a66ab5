"""The team, and each agent's page."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import JsonResponse
from django.utils.html import format_html
from django.utils.timesince import timesince
from django.utils.translation import gettext_lazy as _

from memberships import ports, queries
from memberships.access import VIEW_USERS
from memberships.backoffice import hooks, parts
from memberships.backoffice.forms import DayField, Form, SearchField, person_label
from memberships.backoffice.lists import ListAdmin
from memberships.backoffice.pages import Page
from memberships.backoffice.parts import NOTHING, Link, Panel, badge, moment, url
from memberships.backoffice.site import AdminRequest
from memberships.errors import NotFound, Unavailable
from memberships.models import Card, Membership, User
from memberships.spreadsheets import exports
from memberships.vocabulary import LeaveReason, MembershipStatus, ProcessKind

SHOWN_PROCESSES = 100
_FOUND_COLLEAGUES = 20


_STATUSES = {
    "Active": Q(listed_until=None),
    "Left": Q(listed_until__isnull=False),
    "Scheduled": Q(terminates_at__isnull=False),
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
            ("Scheduled", _("To be terminated")),
            ("Paused", _("Paused")),
            ("SetAside", _("Entered by mistake, or undone")),
        ],
    )
    on = DayField(_("On the team on this date"))
    reason = forms.ChoiceField(
        label=_("Reason"), required=False, choices=[("", _("Any")), *LeaveReason.choices]
    )
    joined_from = DayField(_("Joined from"))
    joined_to = DayField(_("Joined until"))
    left_from = DayField(_("Left from"))
    left_to = DayField(_("Left until"))


def status_of(membership: Membership | Card) -> str:
    """A card must come from `queries.cards`."""
    row: Any = queries.as_row(membership) if isinstance(membership, Membership) else membership
    card = row.card if isinstance(membership, Membership) else row
    if card.is_withdrawn:
        return badge(_("Termination undone"))
    if card.is_mistake:
        return badge(_("Entered by mistake"))
    if card.listed_until:
        return badge(card.get_listed_reason_display() or MembershipStatus.LEFT.label)
    found = access_badges(row.agent_user, row.paused_since, row.paused_until)
    if row.held_up_at:
        found.append(badge(_("Termination held up"), "bad"))
    elif row.terminates_at:
        found.append(badge(_("Until %s") % parts.day(row.terminates_at), "warn"))
    return parts.beside(found or [badge(MembershipStatus.ACTIVE.label, "good")])


def access_badges(
    user: User, paused_since: datetime | None, paused_until: datetime | None
) -> list[str]:
    """Why someone who belongs to the agency cannot work in it."""
    found = [] if user.is_active else [badge(user.get_status_display(), "bad")]
    if paused_until:
        found.append(badge(_("Paused until %s") % parts.day(paused_until), "warn"))
    elif paused_since:
        found.append(badge(_("Paused"), "warn"))
    return found


def tenure_of(membership: Membership | Card) -> str:
    card = membership.card if isinstance(membership, Membership) else membership
    return timesince(card.listed_from, card.listed_until)


def first_day(card: Card) -> str:
    return _marked(parts.day(card.listed_from), card.started_on and card.membership_id)


def last_day(card: Card) -> str:
    return _marked(parts.day(card.listed_until), card.ended_on and card.membership_id)


def _marked(day: str, is_corrected: object) -> str:
    return format_html("{} <small>{}</small>", day, _("corrected")) if is_corrected else day


class Roster(ListAdmin):
    needs = VIEW_USERS
    model = Card
    title, icon = _("Team"), "groups"
    empty_text = _("Nobody has joined yet. Invite your agents by phone.")
    filter_form = RosterFilter
    exporter = staticmethod(exports.team)
    ordering = ("-listed_from", "-id")
    list_display = ("name", "phone", "state", "joined", "left", "tenure", "live_deals")
    change_list_template = "backoffice/roster.html"

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        found = queries.cards(request.agency.id).filter(queries.matching_card(filters["q"] or ""))
        set_aside = Q(is_mistake=True) | Q(is_withdrawn=True)
        found = found.filter(set_aside if filters["status"] == "SetAside" else ~set_aside)
        found = found.filter(_STATUSES.get(filters["status"], Q()))
        if filters["reason"]:
            found = found.filter(listed_reason=filters["reason"])
        if day := filters["on"]:
            found = found.filter(
                Q(listed_until=None) | Q(listed_until__gt=day[0]), listed_from__lt=day[1]
            )
        for event, column in (("joined", "listed_from"), ("left", "listed_until")):
            if day := filters[f"{event}_from"]:
                found = found.filter(**{f"{column}__gte": day[0]})
            if day := filters[f"{event}_to"]:
                found = found.filter(**{f"{column}__lt": day[1]})
        return found

    def get_list_display(self, request: AdminRequest) -> tuple[str, ...]:
        has_crm = hooks.live_deal_counts.has_listeners()
        return self.list_display if has_crm else self.list_display[:-1]

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        about = {"company_id": request.agency.id, "user_ids": {row.agent_user_id for row in rows}}
        deals = dict(hooks.collect(hooks.live_deal_counts, **about))
        for row in rows:
            row.deals = NOTHING if row.listed_until else deals.get(row.agent_user_id, 0)

    def buttons(self, request: AdminRequest) -> list[Link]:
        return [Link(_("Invite an agent"), url("invite", request.agency.id), "primary")]

    @admin.display(description=_("Name"), ordering="search_name")
    def name(self, row: Card) -> str:
        return format_html(
            '<span class="pin-links"><input type="checkbox" name="id" value="{}" aria-label="{}"'
            " {}>{}</span>",
            row.membership_id,
            row,
            "disabled" if row.listed_until else "",
            parts.link(row, url("agent", row.company_id, row.agent_user_id)),
        )

    @admin.display(description=_("Phone"))
    def phone(self, row: Card) -> str:
        return parts.phone(row.phone)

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


def live_work_panel(processes: list[ports.Process], *extra: Any) -> Panel:
    """`extra` is another column's heading and a function that gives its cell."""
    rows = [
        [ProcessKind(p.kind).label if p.kind in ProcessKind.values else p.kind, p.title]
        + [cell(p) for cell in extra[1:]]
        for p in processes[:SHOWN_PROCESSES]
    ]
    more = len(processes) - len(rows)
    return Panel(
        _("Live work"),
        [_("Type"), _("Title"), *extra[:1]],
        rows,
        empty=_("No live leads, deals or fixations."),
        footer=_("Not shown: %d more.") % more if more else "",
    )


class AgentPage(Page):
    needs = VIEW_USERS

    def load(self, user_id: UUID) -> None:
        periods = queries.roster(self.request.agency.id).filter(agent_user=user_id)
        related = periods.select_related("invitation")
        self.periods = list(related.order_by("-joined_at"))
        if not self.periods:
            raise NotFound
        self.latest, self.agent = self.periods[0], self.periods[0].agent_user
        self.title = str(self.latest.card)

    def intro(self) -> list[Any]:
        found: list[Any] = [
            format_html("{} {}", parts.phone(self.latest.card.phone), status_of(self.latest))
        ]
        if self.latest.terminates_at and (termination := queries.pending_termination(self.latest)):
            who = {"name": termination.scheduled_by, "when": moment(termination.effective_at)}
            found.append(_("%(name)s has scheduled a termination for %(when)s.") % who)
            if termination.note:
                found.append(_("Note: %(note)s") % {"note": termination.note})
            if termination.blocked_at:
                found.append(
                    _(
                        "It could not be carried out, though the agent has already lost access. "
                        "Press “Terminate” and name who takes the live work."
                    )
                )
        return found

    def buttons(self) -> list[Link]:
        ids = (self.request.agency.id, self.latest.id)
        if self.latest.left_at:
            return [Link(_("Invite again"), url("invite", ids[0], agent=self.agent.id))]
        found = [Link(_("Terminate"), url("terminate", *ids), "danger")]
        if self.latest.terminates_at:
            found.append(Link(_("Cancel the termination"), url("cancel_termination", *ids)))
        return found

    def panels(self) -> list[Panel]:
        others = hooks.collect(hooks.agent_panels, request=self.request, agent=self.agent)
        return [self._periods(), self._live_work(), *others]

    def _periods(self) -> Panel:
        agency_id = self.request.agency.id
        people = {p.invitation.created_by_user_id for p in self.periods if p.invitation}
        people |= {p.updated_by_user_id for p in self.periods}
        known = queries.known_as((agency_id, user_id) for user_id in people)

        def started(period: Membership) -> Any:
            if period.invitation:
                return _("Invited by %s") % known[agency_id, period.invitation.created_by_user_id]
            return _("Open enrolment") if period.created_by_user_id else _("Imported")

        def ended(period: Membership) -> Any:
            if not period.left_at:
                return NOTHING
            who = known.get((agency_id, period.updated_by_user_id), _("Imported"))
            return parts.lines([period.get_leave_reason_display(), who])

        return Panel(
            _("Periods with the agency"),
            [_("Joined"), _("How it started"), _("Left"), _("Who ended it"), _("Tenure")],
            [
                [moment(p.joined_at), started(p), moment(p.left_at), ended(p), tenure_of(p)]
                for p in self.periods
            ],
        )

    def _live_work(self) -> Panel:
        who = {"user_id": self.agent.id, "company_id": self.request.agency.id}
        try:
            return live_work_panel(ports.executor_guard().live_work(**who))
        except Unavailable:
            return Panel(_("Live work"), [], [], empty=_("The CRM does not answer."))


class ColleagueSearch(Form):
    term = SearchField()
    but = forms.UUIDField(required=False)


class Colleagues(Page):
    """What the pickers search."""

    needs = VIEW_USERS

    def get(self, request: Any, *args: Any, **kwargs: Any) -> JsonResponse:
        if not (form := ColleagueSearch(request.GET)).is_valid():
            return JsonResponse({"results": []})
        found = queries.colleagues(
            request.agency.id, search=form.cleaned_data["term"], by_phone=True
        )
        found = found.exclude(id=form.cleaned_data["but"]).order_by("known_order", "id")
        results = [
            {"id": user.id, "text": person_label(user)} for user in found[:_FOUND_COLLEAGUES]
        ]
        return JsonResponse({"results": results})
