"""Making a join link, printing it, and revoking it."""

from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import QuerySet
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import MANAGE_OFFICE, VIEW_OFFICE
from memberships.backoffice.base import office_fields
from memberships.backoffice.base.components import Link, url
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.pages import ActionPage, Page
from memberships.backoffice.base.site import AdminRequest
from memberships.lib.formats import moment
from memberships.models import JoinLink
from memberships.operations import join_links
from memberships.vocabulary import CompanyStatus

_WHAT_IT_IS = _(
    "Anyone who has a join link, or scans its QR code, can ask to join. They get no access until "
    "a manager approves."
)


def make_buttons(request: AdminRequest, style: str = "") -> list[Link]:
    make = Link(NewJoinLink.title, url("new_join_link", request.agency.id), style, returns=False)
    return [make] if request.agency.status == CompanyStatus.ACTIVE else []


def leads_to(link: JoinLink) -> Any:
    return link.office.name if link.office else _("The whole agency")


class JoinLinks(ListAdmin):
    needs = VIEW_OFFICE
    model = JoinLink
    title = _("Join links")
    empty_text = _("There is no join link yet.")
    ordering = ("-created_at", "-id")
    list_display = ("target", "made", "choices")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        return queries.join_links(request.rights)

    def intro(self, request: AdminRequest) -> list[Any]:
        return [_WHAT_IT_IS]

    def buttons(self, request: AdminRequest) -> list[Link]:
        return make_buttons(request, "primary")

    @admin.display(description=_("Leads to"))
    def target(self, row: JoinLink) -> Any:
        return leads_to(row)

    @admin.display(description=_("When"))
    def made(self, row: JoinLink) -> str:
        return moment(row.created_at)

    @admin.display(description=_("Actions"))
    def choices(self, row: JoinLink) -> list[Link]:
        return [
            Link(_("Show and print"), url("join_link", row.company_id, row.id)),
            Link(_("Revoke"), url("revoke_join_link", row.company_id, row.id)),
        ]


class NewJoinLink(ActionPage):
    needs = MANAGE_OFFICE
    title = submit = _("Make a join link")
    returns_to, adds = "join_links", True

    def obstacle(self) -> Any:
        return self.if_suspended()

    def intro(self) -> list[Any]:
        return [_WHAT_IT_IS]

    def get_form(self, form_class: Any = None) -> Any:
        form, rights = super().get_form(), self.request.rights
        offices = office_fields.open_offices(rights)
        self.office_ids = {office.name: office.id for office in offices}
        office_fields.add_choice(form, rights, offices)
        return form

    def act(self, office: str = "") -> Any:
        agency_id = self.request.agency.id
        link = join_links.make_link(
            actor=self.request.caller, company_id=agency_id, office_id=self.office_ids.get(office)
        )
        return redirect(url("join_link", agency_id, link.id))


class Poster(Page):
    needs = VIEW_OFFICE
    title = _("Join link")
    template_name = "backoffice/join_link.html"

    def load(self, link_id: UUID) -> None:
        self.link = queries.one(queries.join_links(self.request.rights).filter(id=link_id))

    def intro(self) -> list[Any]:
        return [_("Send the link to a candidate, or print this page from your browser's menu.")]

    def buttons(self) -> list[Link]:
        return [Link(JoinLinks.title, url("join_links", self.link.company_id), returns=False)]


class RevokeJoinLink(ActionPage):
    needs = MANAGE_OFFICE
    title: Any = _("Join link")
    submit, is_dangerous = _("Revoke"), True
    returns_to = "join_links"

    def load(self, link_id: UUID) -> None:
        self.link = queries.one(queries.join_links(self.request.rights).filter(id=link_id))
        self.title = f"{self.title}: {leads_to(self.link)}"

    def intro(self) -> list[Any]:
        return [_("The link and its printed QR codes stop working. Requests already made stand.")]

    def act(self) -> Any:
        join_links.revoke_link(
            actor=self.request.caller, company_id=self.link.company_id, link_id=self.link.id
        )
        return _("The link is revoked.")
