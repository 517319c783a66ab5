"""Appointing and removing an agency's managers."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from memberships import access, ports, queries
from memberships.access import MANAGE_MANAGERS, VIEW_USERS
from memberships.auth import passwords
from memberships.backoffice import parts
from memberships.backoffice.forms import PickerForm
from memberships.backoffice.lists import ListAdmin
from memberships.backoffice.pages import ActionPage
from memberships.backoffice.parts import NOTHING, Link, Panel, url
from memberships.backoffice.roster import access_badges
from memberships.backoffice.site import AdminRequest
from memberships.backoffice.termination import HandoverForm
from memberships.errors import Refusal
from memberships.models import RoleAssignment, User
from memberships.operations import managers
from memberships.operations.handover import Handover
from memberships.vocabulary import Role

LIST = "memberships_roleassignment_changelist"


class Managers(ListAdmin):
    needs = VIEW_USERS
    model = RoleAssignment
    title, icon = _("Managers"), "badge"
    empty_text = _("The agency has no managers.")
    ordering = ("-role", "id")
    list_display = ("name", "phone", "position", "choices")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        return queries.managers(request.agency.id)

    def get_list_display(self, request: AdminRequest) -> tuple[str, ...]:
        return self.list_display if MANAGE_MANAGERS in request.rights else self.list_display[:-1]

    def buttons(self, request: AdminRequest) -> list[Link]:
        if MANAGE_MANAGERS not in request.rights:
            return []
        return [
            Link(_("Appoint from the team"), url("appoint", request.agency.id), "primary"),
            Link(_("Invite a manager"), url("invite", request.agency.id, role=Role.ADMIN.value)),
        ]

    @admin.display(description=_("Name"))
    def name(self, row: Any) -> str:
        return parts.beside(
            [
                row.known_name or NOTHING,
                *access_badges(row.user, row.paused_since, row.paused_until),
            ]
        )

    @admin.display(description=_("Phone"))
    def phone(self, row: RoleAssignment) -> str:
        return parts.phone(row.user.phone)

    @admin.display(description=_("Role"))
    def position(self, row: RoleAssignment) -> str:
        return row.get_role_display()

    @admin.display(description=_("Actions"))
    def choices(self, row: RoleAssignment) -> str:
        return parts.links(
            Link(_("Change the role"), url("appoint", row.company_id, user_id=row.user_id)),
            Link(_("Password link"), url("password_link", row.company_id, row.user_id)),
            Link(_("Remove"), url("remove_manager", row.company_id, row.user_id)),
        )


def offer_password(request: AdminRequest, company_id: UUID, manager: User) -> None:
    """A new manager with no password is sent a link. They stay appointed if that fails."""
    if manager.has_usable_password():
        return
    try:
        passwords.send_password_link(actor=request.user, company_id=company_id, user_id=manager.id)
        messages.info(request, _("A link to set a password has been sent to their phone."))
    except Refusal as refusal:
        messages.warning(request, _("The link to set a password was not sent. %s") % refusal)


class AppointmentForm(PickerForm):
    role = forms.ChoiceField(
        label=_("Role"), choices=[(role.value, role.label) for role in (Role.ADMIN, Role.HEAD)]
    )


class Appoint(ActionPage):
    needs = MANAGE_MANAGERS
    title, submit = _("Appointing a manager"), _("Appoint")
    form_class = AppointmentForm
    returns_to = LIST

    def intro(self) -> list[Any]:
        return [
            _("An office manager invites and terminates agents, and pays commissions."),
            _("A head also appoints and removes managers."),
        ]

    def get_initial(self) -> dict[str, Any]:
        return {"user_id": self.request.GET.get("user_id")}

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        form.add_pickers(self.request.agency.id, {"user_id": {"label": _("Who")}})
        form.order_fields(["user_id"])
        return form

    def act(self, user_id: UUID, role: str) -> Any:
        company_id = self.request.agency.id
        manager = managers.appoint_manager(
            actor=self.request.user, company_id=company_id, user_id=user_id, role=role
        )
        offer_password(self.request, company_id, manager)
        return _("%s is appointed.") % manager


class _ManagerPage(ActionPage):
    needs = MANAGE_MANAGERS
    returns_to = LIST

    def load(self, user_id: UUID) -> None:
        self.ids = {"company_id": self.request.agency.id, "user_id": user_id}
        held = queries.one(queries.managers(self.request.agency.id).filter(user=user_id))
        self.title = f"{self.title}: {held.known_name or held.user}"


class PasswordLink(_ManagerPage):
    title, submit = _("Password link"), _("Send the link by SMS")

    def intro(self) -> list[Any]:
        return [_("The link works once, and goes only to the manager's own phone.")]

    def act(self) -> Any:
        passwords.send_password_link(actor=self.request.user, **self.ids)
        return _("A link to set a password has been sent to their phone.")


class RemoveManager(_ManagerPage):
    title, submit, is_dangerous = _("Removing a manager"), _("Remove"), True
    form_class = HandoverForm

    def get_form_kwargs(self) -> dict[str, Any]:
        stays_as_agent = access.active_membership(**self.ids)
        return {
            **super().get_form_kwargs(),
            "company_id": self.ids["company_id"],
            "leaver_id": self.ids["user_id"],
            "processes": [] if stays_as_agent else ports.executor_guard().live_work(**self.ids),
        }

    def intro(self) -> list[Any]:
        return [_("They lose access to the back-office. One who is also an agent stays an agent.")]

    def panels(self) -> list[Panel]:
        return [self.form.panel()] if self.form.processes else []

    def act(self, handover: Handover) -> Any:
        managers.remove_manager(actor=self.request.user, **self.ids, handover=handover)
        return _("The manager is removed.")
