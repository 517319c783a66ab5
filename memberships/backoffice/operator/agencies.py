from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Count, QuerySet
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext

from memberships import queries
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.forms import Form, SearchField, ZoneField
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.base.site import OPERATOR, AdminRequest
from memberships.backoffice.people.managers import send_offered_link
from memberships.errors import CompanyClosed, CompanyNotSuspended
from memberships.lib import phones, zones
from memberships.models import Card, Company
from memberships.models.company import DEFAULT_TIME_ZONE
from memberships.operations import companies
from memberships.operations.closing import close_company
from memberships.pages.fields import LineField, PhoneField
from memberships.schema import folded
from memberships.vocabulary import AGENCY_TYPES, CompanyStatus

LIST = "memberships_company_changelist"


class AgencyFilter(Form):
    q = SearchField(_("Title"))


class Agencies(ListAdmin):
    model = Company
    needs = OPERATOR
    title = _("Agencies")
    empty_text = _("There are no agencies yet.")
    filter_form = AgencyFilter
    ordering = ("name", "id")
    list_display = ("opening", "kind", "state", "agents", "zone", "identifier", "choices")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        named = Company.objects.alias(search_name=folded("name"))
        return named.filter(queries.matching_name(filters["q"] or ""))

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        active = Card.objects.filter(queries.is_on_team(), company__in=rows)
        counts = dict(active.values_list("company").annotate(Count("id")))
        for row in rows:
            row.headcount = counts.get(row.id, 0)

    def buttons(self, request: AdminRequest) -> list[Link]:
        return [Link(_("Create an agency"), url("create_agency"), "primary")]

    @admin.display(description=_("Title"), ordering="name")
    def opening(self, row: Company) -> Link:
        return Link(row.name, url("home", row.id), returns=False)

    @admin.display(description=_("Type"))
    def kind(self, row: Company) -> str:
        return row.get_type_display()

    @admin.display(description=_("Status"))
    def state(self, row: Company) -> str:
        if row.closed_at:
            return badge(pgettext("company", "Closed"))
        return badge(
            row.get_status_display(), "good" if row.status == CompanyStatus.ACTIVE else "bad"
        )

    @admin.display(description=_("People on the team"))
    def agents(self, row: Any) -> str:
        return str(row.headcount)

    @admin.display(description=_("Time zone"))
    def zone(self, row: Company) -> str:
        return zones.label(row.time_zone)

    @admin.display(description=_("Id, for imports"))
    def identifier(self, row: Company) -> str:
        return format_html("<small>{}</small>", row.id)

    @admin.display(description=_("Actions"))
    def choices(self, row: Company) -> list[Link]:
        if row.closed_at:
            return [Link(_("Reopen"), url("reopen_agency", row.id))]
        if row.status == CompanyStatus.ACTIVE:
            return [Link(_("Suspend"), url("suspend", row.id))]
        return [
            Link(_("Reactivate"), url("reactivate", row.id)),
            Link(_("Close the agency"), url("close_agency", row.id)),
        ]


class HeadForm(Form):
    head_phone = PhoneField(label=_("The head's phone"))
    head_name = LineField(label=_("The head's name"), max_length=200, required=False)


def _whose_number(chosen: Mapping[str, Any]) -> Iterator[Any]:
    """Yield a warning if the head's phone belongs to an account with a different name.

    A mistyped number would make a stranger the head.
    """
    if owner := queries.other_owner(chosen.get("head_phone", ""), chosen.get("head_name", "")):
        text = _("%(phone)s belongs to the account of %(name)s, who would become the head.")
        name = owner.full_name or _("someone who has given no name")
        yield text % {"phone": phones.display(owner.phone), "name": name}


class AgencyForm(HeadForm):
    name = LineField(label=_("Title"), max_length=200)
    company_type = forms.ChoiceField(
        label=_("Type"), choices=[(kind.value, kind.label) for kind in AGENCY_TYPES]
    )
    time_zone = ZoneField(initial=DEFAULT_TIME_ZONE)
    field_order = ("name", "company_type", "time_zone")


class CreateAgency(ActionPage):
    needs, returns_to = OPERATOR, LIST
    title, submit = _("New agency"), _("Create an agency")
    form_class, claims_token, adds = AgencyForm, True, True

    def intro(self) -> list[Any]:
        return [_("Someone who has no password gets a link to set one, by SMS.")]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        if "name" in chosen and Company.objects.filter(name=chosen["name"]).exists():
            yield _("There is already an agency with this title.")
        yield from _whose_number(chosen)

    def act(self, **details: Any) -> Any:
        _company, head = companies.create_agency(actor=self.request.caller, **details)
        send_offered_link(self.request, head)
        return _("The agency is created.")


class Suspend(ActionPage):
    needs, returns_to = OPERATOR, LIST
    title, submit, is_dangerous = _("Suspending the agency"), _("Suspend"), True

    def obstacle(self) -> Any:
        return (
            None
            if self.request.agency.status == CompanyStatus.ACTIVE
            else _("The agency is suspended.")
        )

    def intro(self) -> list[Any]:
        return [_("Nobody can join a suspended agency. Its agents stay, and can still leave.")]

    def act(self) -> Any:
        companies.suspend_company(actor=self.request.caller, company_id=self.request.agency.id)
        return _("The agency is suspended.")


class Reactivate(ActionPage):
    needs, returns_to = OPERATOR, LIST
    title, submit = _("Reactivating the agency"), _("Reactivate")

    def obstacle(self) -> Any:
        if self.request.agency.closed_at:
            return CompanyClosed.title
        return (
            _("The agency is not suspended.")
            if self.request.agency.status == CompanyStatus.ACTIVE
            else None
        )

    def intro(self) -> list[Any]:
        return [_("Agents can then be invited and join again.")]

    def act(self) -> Any:
        companies.reactivate_company(actor=self.request.caller, company_id=self.request.agency.id)
        return _("The agency is active again.")


class Close(ActionPage):
    needs, returns_to = OPERATOR, LIST
    title, submit, is_dangerous = _("Closing the agency"), _("Close the agency"), True

    def obstacle(self) -> Any:
        agency = self.request.agency
        if agency.closed_at:
            return CompanyClosed.title
        return CompanyNotSuspended.title if agency.status == CompanyStatus.ACTIVE else None

    @cached_property
    def people(self) -> dict[Any, object]:
        rights = self.request.rights
        return {
            _("People on the team"): queries.plain_cards(rights).filter(listed_until=None).count(),
            _("Managers"): queries.managers(rights).count(),
        }

    def facts(self) -> dict[Any, object]:
        return self.people

    def intro(self) -> list[Any]:
        return [
            _(
                "Every agent leaves by agreement, and is told by SMS in neutral words. Every "
                "manager's role, invitation and key ends. Webhooks hear of it, and are deleted."
            ),
            _("All live leads, deals and fixations are closed as lost. That cannot be undone."),
            _("The history stays, and you can still record what the agency pays."),
            _("Things that agents still have stay listed, and only an operator can mark them."),
        ]

    def panels(self) -> list[Panel]:
        return [Panel(self.request.agency.name, list(self.people), [list(self.people.values())])]

    def act(self) -> Any:
        close_company(actor=self.request.caller, company_id=self.request.agency.id)
        return _("The agency is closed.")


class Reopen(ActionPage):
    needs, returns_to = OPERATOR, LIST
    title, submit = _("Reopening the agency"), _("Reopen")
    form_class, claims_token = HeadForm, True

    def obstacle(self) -> Any:
        return None if self.request.agency.closed_at else _("The agency is not closed.")

    def intro(self) -> list[Any]:
        return [
            _("It becomes active, with this head, its history and nobody else."),
            _("Someone who has no password gets a link to set one, by SMS."),
        ]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        return _whose_number(chosen)

    def act(self, **head: str) -> Any:
        company_id = self.request.agency.id
        user = companies.appoint_head(actor=self.request.caller, company_id=company_id, **head)
        send_offered_link(self.request, user)
        return _("The agency is active again.")
