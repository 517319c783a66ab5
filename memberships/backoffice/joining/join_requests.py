"""The requests to join, and the answer to each."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import MANAGE_OFFICE, VIEW_OFFICE
from memberships.backoffice.base import components, office_fields, targets
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.forms import Form, SearchField
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.base.site import AdminRequest
from memberships.backoffice.base.statuses import how_it_ended
from memberships.backoffice.joining import join_links
from memberships.backoffice.people.cards import (
    ONCE_ENDED,
    CardForm,
    rehire_warnings,
    sharing_number,
)
from memberships.errors import RequestNotPending
from memberships.lib import names, phones
from memberships.lib.formats import NOTHING, day
from memberships.models import Card, Invitation, JoinRequest
from memberships.models.card import card_fields
from memberships.operations import join_requests
from memberships.operations.shared.card_life import KEPT_ON_REJOINING
from memberships.schema import folded
from memberships.vocabulary import RequestStatus


def _past(period: queries.PastPeriod) -> str:
    if period.since is None:
        return components.beside([badge(_("Former manager")), _("until %s") % day(period.until)])
    marks = [how_it_ended(period.reason)]
    marks += [badge(_("While paused"), "warn")] * period.was_paused
    marks += [badge(_("A termination was scheduled"), "warn")] * period.was_to_be_terminated
    if not period.has_first_day:
        return components.beside([*marks, _("until %s") % day(period.until)])
    return components.beside([*marks, f"{day(period.since)} – {day(period.until)}"])


class RequestFilter(Form):
    q = SearchField()
    status = forms.ChoiceField(
        label=_("Status"), required=False, choices=[("", _("Any")), *RequestStatus.choices]
    )


class JoinRequests(ListAdmin):
    needs = VIEW_OFFICE
    model = JoinRequest
    title = _("Requests")
    empty_text = _("Nobody has asked to join yet. People ask by a join link.")
    filter_form, filters_by_office = RequestFilter, True
    ordering = ("-created_at", "-id")
    list_display = ("who", "number", "before", "state", "asked", "choices")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        found = queries.join_requests(self.filtered(request), status=filters["status"])
        named = found.select_related("office").alias(search_name=folded("full_name"))
        return named.filter(queries.matching(filters["q"] or ""))

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        queries.add_history(request.rights, rows)

    def buttons(self, request: AdminRequest) -> list[Link]:
        return join_links.make_buttons(request, "primary")

    @admin.display(description=_("Name"))
    def who(self, row: JoinRequest) -> str:
        return components.role_in(row.full_name or NOTHING, [row.office.name] if row.office else [])

    @admin.display(description=_("Phone"))
    def number(self, row: JoinRequest) -> str:
        return components.phone(row.phone)

    @admin.display(description=_("Worked here before"))
    def before(self, row: Any) -> str:
        return components.lines(map(_past, row.history)) or NOTHING

    @admin.display(description=_("Status"))
    def state(self, row: JoinRequest) -> str:
        tones = {RequestStatus.PENDING: "warn", RequestStatus.APPROVED: "good"}
        return badge(row.current_status.label, tones.get(row.current_status, ""))

    @admin.display(description=_("When"), ordering="created_at")
    def asked(self, row: JoinRequest) -> str:
        return day(row.created_at)

    @admin.display(description=_("Actions"))
    def choices(self, row: JoinRequest) -> list[Link]:
        answers = [
            Link(_("Approve"), url("approve_request", row.company_id, row.id)),
            Link(_("Decline"), url("decline_request", row.company_id, row.id)),
        ]
        return answers if row.is_open else []


class _Answer(ActionPage):
    needs, about = MANAGE_OFFICE, targets.REQUEST
    title: Any = _("Request")
    returns_to = "join_requests"

    def obstacle(self) -> Any:
        if not self.target.is_open:
            return f"{RequestNotPending.title} {self.target.current_status.label}."
        is_foreign = join_requests.is_out_of_reach(self.request.rights, self.target)
        return join_requests.FOR_AN_ADMINISTRATOR if is_foreign else None

    def facts(self) -> dict[Any, object]:
        return {_("Name"): self.target.full_name, _("Phone"): phones.display(self.target.phone)}

    def panels(self) -> list[Panel]:
        queries.add_history(self.request.rights, [self.target])
        before = components.lines(map(_past, self.target.history)) or NOTHING
        row = [self.target.full_name, components.phone(self.target.phone), before]
        return [Panel(_("Who asks"), [_("Name"), _("Phone"), _("Worked here before")], [row])]


class Approve(_Answer):
    submit = _("Approve")
    form_class = CardForm

    def obstacle(self) -> Any:
        return super().obstacle() or self.if_suspended()

    def intro(self) -> list[Any]:
        return [
            _("They join the team at once, and get an SMS."),
            _("They proved the number, and typed the name themselves. Check that you know them."),
        ]

    @cached_property
    def last_card(self) -> Card | None:
        """Return the applicant's latest card in the agency, if any. A rejoin starts from it."""
        theirs = queries.plain_cards(self.request.rights).filter(agent_user=self.target.user_id)
        return theirs.order_by("membership__joined_at").last()

    @cached_property
    def sent(self) -> Invitation | None:
        return join_requests.open_invitation(self.target)

    @cached_property
    def suggested(self) -> Card | None:
        """Return an unclaimed card with the applicant's number, which may be theirs.

        Return None if their invitation already names a card.
        """
        waiting = queries.unclaimed_cards(self.request.rights).filter(phone=self.target.phone)
        return None if self.sent and self.sent.for_card_id else waiting.first()

    def get_initial(self) -> dict[str, Any]:
        if self.sent and (card := self.sent.for_card):
            return {name: getattr(card, name) for name in card_fields()} | {
                "office": card.office_name
            }
        last, initial = self.last_card, dict[str, Any](full_name=self.target.full_name)
        if last:
            initial |= {name: getattr(last, name) for name in KEPT_ON_REJOINING}
            initial |= {"full_name": last.full_name} if last.name_is_set else {}
        office = self.target.office or (last and last.open_office)
        initial |= {"office": office.name if office else ""}
        return initial | (self.sent.card_fields if self.sent else {})

    def get_form(self, form_class: Any = None) -> Any:
        form, rights = super().get_form(), self.request.rights
        form.without("phone", *ONCE_ENDED)
        if suggested := self.suggested:
            form.fields["is_same"] = forms.BooleanField(
                label=_("This is %s, who is on the team with this number") % suggested,
                required=False,
                initial=names.are_same(suggested.full_name, self.target.full_name),
                help_text=_("They then keep that card, and only what you change here is written."),
            )
        office_fields.add_choice(form, rights, office_fields.open_offices(rights))
        if "office" in form.fields and self.last_card and self.last_card.open_office:
            # An empty choice would put them back in their last office, so it is not offered.
            form.fields["office"].choices = form.fields["office"].choices[1:]
        form.order_fields(["is_same", "full_name", "office"])
        return form

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        number = chosen.get("personnel_number", "")
        own = (self.sent and self.sent.for_card) or self.last_card or Card()
        yield from sharing_number(self.request.rights, own, number)
        if self.sent:
            yield _("This takes the place of their invitation, and keeps its card.")
        marked = queries.not_to_rehire(self.request.rights, [self.target.phone])
        yield from rehire_warnings(self.request, marked[:1])

    def form_valid(self, form: Any) -> Any:
        self.changed = form.changed_data
        return super().form_valid(form)

    def act(self, is_same: bool = False, **card: Any) -> Any:
        takes = self.suggested if is_same else None
        entered: Any = {n: value for n, value in card.items() if not takes or n in self.changed}
        membership = join_requests.approve_request(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            request_id=self.target.id,
            card=entered,
            card_id=takes.id if takes else None,
        )
        return _("%s is on the team.") % membership.card


class Decline(_Answer):
    submit, is_dangerous = _("Decline"), True

    def intro(self) -> list[Any]:
        return [_("They get an SMS, and can ask again after 30 days. You can invite them sooner.")]

    def act(self) -> Any:
        join_requests.decline_request(
            actor=self.request.caller, company_id=self.request.agency.id, request_id=self.target.id
        )
        return _("The request is declined.")
