from collections.abc import Iterator, Mapping
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Count, QuerySet
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from memberships import queries, zones
from memberships.backoffice.components import Link, badge, url
from memberships.backoffice.forms import Form, SearchField, ZoneField
from memberships.backoffice.lists import ListAdmin
from memberships.backoffice.managers import offer_password
from memberships.backoffice.pages import ActionPage
from memberships.backoffice.site import OPERATOR, AdminRequest
from memberships.models import Card, Company
from memberships.models.company import DEFAULT_TIME_ZONE
from memberships.operations import companies
from memberships.pages.fields import LineField, PhoneField
from memberships.schema import folded
from memberships.vocabulary import AGENCY_TYPES, CompanyStatus

LIST = "memberships_company_changelist"


class AgencyFilter(Form):
    q = SearchField(_("Title"))


class Agencies(ListAdmin):
    model = Company
    needs = OPERATOR
    title, icon = _("Agencies"), "domain"
    empty_text = _("There are no agencies yet.")
    filter_form = AgencyFilter
    ordering = ("name", "id")
    list_display = ("opening", "kind", "state", "agents", "zone", "identifier", "choices")
    change_list_template = "backoffice/list.html"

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
        return badge(
            row.get_status_display(), "good" if row.status == CompanyStatus.ACTIVE else "bad"
        )

    @admin.display(description=_("Agents on the team"))
    def agents(self, row: Any) -> str:
        return str(row.headcount)

    @admin.display(description=_("Time zone"))
    def zone(self, row: Company) -> str:
        return zones.label(row.time_zone)

    @admin.display(description=_("Id, for imports"))
    def identifier(self, row: Company) -> str:
        return format_html("<small>{}</small>", row.id)

    @admin.display(description=_("Actions"))
    def choices(self, row: Company) -> Link:
        if row.status == CompanyStatus.ACTIVE:
            return Link(_("Suspend"), url("suspend", row.id))
        return Link(_("Reactivate"), url("reactivate", row.id))


class AgencyForm(Form):
    name = LineField(label=_("Title"), max_length=200)
    company_type = forms.ChoiceField(
        label=_("Type"), choices=[(kind.value, kind.label) for kind in AGENCY_TYPES]
    )
    time_zone = ZoneField(initial=DEFAULT_TIME_ZONE)
    head_phone = PhoneField(label=_("The head's phone"))
    head_name = LineField(label=_("The head's name"), max_length=200, required=False)


class _OperatorPage(ActionPage):
    needs = OPERATOR
    returns_to = LIST


class CreateAgency(_OperatorPage):
    title, submit = _("New agency"), _("Create an agency")
    form_class, claims_token = AgencyForm, True

    def intro(self) -> list[Any]:
        return [_("Someone who has no password gets a link to set one, by SMS.")]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        if "name" in chosen and Company.objects.filter(name=chosen["name"]).exists():
            yield _("There is already an agency with this title.")

    def act(self, **details: Any) -> Any:
        company, head = companies.create_agency(actor=self.request.caller, **details)
        offer_password(self.request, company.id, head)
        return _("The agency is created.")


class Suspend(_OperatorPage):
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


class Reactivate(_OperatorPage):
    title, submit = _("Reactivating the agency"), _("Reactivate")

    def obstacle(self) -> Any:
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
