"""Appointing and removing an agency's managers."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from memberships import access, jobs, queries
from memberships.access import MANAGE_MANAGERS, VIEW_USERS
from memberships.auth import passwords
from memberships.backoffice.agency.keys import stopping_with
from memberships.backoffice.base import components, office_fields
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.forms import PickerForm, SearchForm
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.base.site import AdminRequest
from memberships.backoffice.base.statuses import access_badges
from memberships.backoffice.exits.handover import (
    HandoverForm,
    as_successors,
    leaving_too,
    successors_in,
)
from memberships.errors import LastAgencyHead, NotFound, Refusal
from memberships.lib import phones
from memberships.lib.formats import NOTHING, moment
from memberships.models import RoleAssignment, User
from memberships.operations import managers
from memberships.operations.handover import Handover
from memberships.operations.shared.atomic import operation
from memberships.pages.exit_page import ExitPage, Leaver
from memberships.pages.form_page import named_ids
from memberships.ports.accounts import register
from memberships.vocabulary import JobKind, Role, outranks

LIST = "managers"


class Managers(ListAdmin):
    needs = VIEW_USERS
    model = RoleAssignment
    title = _("Managers")
    empty_text = _("The agency has no managers.")
    filter_form, ordering = SearchForm, ("-role", "id")
    list_display = ("name", "phone", "position", "factor", "choices")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        return queries.matching_managers(request.rights, filters["q"] or "")

    def get_list_display(self, request: AdminRequest) -> tuple[str, ...]:
        return self.list_display if MANAGE_MANAGERS in request.rights else self.list_display[:-1]

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        last = set(queries.last_heads(request.agency.id).values_list("user", flat=True))
        offices = queries.office_names(id_ for row in rows for id_ in row.office_ids)
        for row in rows:
            row.office_names = [offices[id_] for id_ in row.office_ids if id_ in offices]
            row.is_only_head = row.user_id in last

    def buttons(self, request: AdminRequest) -> list[Link]:
        if MANAGE_MANAGERS not in request.rights:
            return []
        return [
            Link(_("Appoint from the team"), url("appoint", request.agency.id), "primary"),
            Link(_("Invite a manager"), url("invite", request.agency.id, role=Role.ADMIN.value)),
        ]

    @admin.display(description=_("Name"))
    def name(self, row: Any) -> str:
        return components.beside(
            [
                row.known_name or NOTHING,
                *access_badges(row.user, row.paused_since, row.paused_until),
            ]
        )

    @admin.display(description=_("Phone"))
    def phone(self, row: RoleAssignment) -> str:
        return components.phone(row.user.phone)

    @admin.display(description=_("Role"))
    def position(self, row: Any) -> str:
        return components.role_in(row.get_role_display(), row.office_names)

    @admin.display(description=_("Second factor"))
    def factor(self, row: RoleAssignment) -> str:
        return badge(_("Set up"), "good") if row.user.has_second_factor else badge(_("Not set up"))

    @admin.display(description=_("Actions"))
    def choices(self, row: Any) -> list[Link]:
        ids, found = (row.company_id, row.user_id), []
        if row.user.is_active and not (row.paused_since or row.user.is_superuser):
            found.append(Link(_("Password link"), url("password_link", *ids)))
        if not row.is_only_head:
            found += [
                Link(_("Change the role"), url("appoint", row.company_id, user_id=row.user_id)),
                Link(_("Resume access"), url("resume", *ids))
                if row.paused_since
                else Link(_("Pause access"), url("pause", *ids)),
                *[Link(_("Cut off"), url("cut_off", *ids))] * (not row.cut_off_at),
                Link(_("Remove"), url("remove_manager", *ids)),
            ]
        return found


def send_offered_link(request: AdminRequest, manager: User) -> None:
    """Send the link to set a password now, if the appointment has queued one.

    The manager stays appointed even if sending fails.
    """
    if not jobs.of(JobKind.PASSWORD_LINK, manager.id).exists():
        return
    try:
        jobs.run_at_once(JobKind.PASSWORD_LINK, manager.id, passwords.SEND_LINK.run)
        messages.info(request, _("A link to set a password has been sent to their phone."))
    except Refusal as refusal:
        messages.warning(request, _("The link to set a password was not sent. %s") % refusal)


class AppointmentForm(PickerForm):
    role = forms.ChoiceField(
        label=_("Role"),
        choices=[(role.value, role.label) for role in (Role.ADMIN, Role.OFFICE_HEAD, Role.HEAD)],
    )


class Appoint(ActionPage):
    needs = MANAGE_MANAGERS
    title: Any = _("Appointing a manager")
    submit = _("Appoint")
    form_class = AppointmentForm
    returns_to = LIST
    claims_token = True

    @operation()
    def post(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        """Lock the person before the warnings are compared. The SMS is sent after the commit."""
        access.lock_actor(request.caller, *named_ids(request))
        return super().post(request, *args, **kwargs)

    def intro(self) -> list[Any]:
        return [
            _("An administrator invites and terminates agents, and pays commissions."),
            *[_("The head of an office sees and manages only its people, and pays nothing.")]
            * queries.offices(self.request.rights).exists(),
            _("A head also appoints and removes managers."),
            _("Someone who has no password gets a link to set one, by SMS."),
        ]

    def load(self) -> None:
        """Turn this into the page that changes a role, if the URL has a manager's `user_id`."""
        self.initial, self.changed = {}, None
        with suppress(ValueError):
            self.initial["user_id"] = user_id = UUID(self.request.GET.get("user_id", ""))
            self.changed = self._held_by(user_id)
        if self.changed:
            self.initial |= {"role": self.changed.role, "office_ids": self.changed.office_ids}
            self.title, self.submit = _("Change the role"), _("Save")

    def _held_by(self, user_id: UUID) -> Any:
        return queries.managers(self.request.rights).filter(user=user_id).first()

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        form.add_pickers(self.request.rights, {"user_id": {"label": _("Who")}})
        picker = form.fields["user_id"].widget
        if (held := self.changed) and held.user_id not in dict(picker.choices):
            # The picker lists those who can work now, and a manager may be paused.
            label = f"{held.known_name} {phones.display(held.user.phone)}".strip()
            picker.choices = [*picker.choices, (held.user_id, label)]
        office_fields.add_headships(form, self.request.rights)
        form.order_fields(["user_id"])
        return form

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        if not (user_id := chosen.get("user_id")):
            return
        held = self._held_by(user_id)
        role = held.role if held else None
        if role == Role.HEAD:
            if user_id == self.request.user.id:
                yield _("If you step down, only another head can make you a head again.")
            yield from stopping_with(held, held.known_name or held.user)
        if outranks(chosen.get("role") or Role.HEAD, role):
            for ending in queries.scheduled_terminations(self.request.rights).filter(
                membership__agent_user=user_id
            ):
                who = {"name": ending.membership.card, "when": moment(ending.effective_at)}
                yield (
                    _("This cancels the termination of %(name)s, which is set for %(when)s.") % who
                )

    def act(self, user_id: UUID, **role: Any) -> Any:
        company_id, before = self.request.agency.id, self._role_of(user_id)
        manager = managers.appoint_manager(
            actor=self.request.caller, company_id=company_id, user_id=user_id, **role
        )
        transaction.on_commit(partial(send_offered_link, self.request, manager))
        known = queries.known_as([(company_id, user_id)])[company_id, user_id]
        if before == self._role_of(user_id):
            messages.info(self.request, _("%s has this role already. Nothing was changed.") % known)
            return redirect(self.get_success_url())
        return (_("The role of %s is changed.") if before else _("%s is appointed.")) % known

    def _role_of(self, user_id: UUID) -> tuple[str, set[UUID]] | None:
        held = self._held_by(user_id)
        return held and (held.role, set(held.office_ids))


class _ManagerPage(ActionPage):
    needs = MANAGE_MANAGERS
    returns_to = LIST

    def load(self, user_id: UUID) -> None:
        self.held: Any = queries.managers(self.request.rights).filter(user=user_id).first()
        if self.held is None:
            raise NotFound(_("This person is not one of the agency's managers."))
        self.title = f"{self.title}: {self.held.known_name or self.held.user}"

    def facts(self) -> dict[Any, object]:
        return {_("Role"): self.held.get_role_display()}


class PasswordLink(_ManagerPage):
    title, submit = _("Password link"), _("Send the link by SMS")
    claims_token = True

    def intro(self) -> list[Any]:
        return [_("The link works once, and goes only to the manager's own phone.")]

    def act(self) -> Any:
        passwords.send_password_link(
            actor=self.request.caller, company_id=self.held.company_id, user_id=self.held.user_id
        )
        return _("A link to set a password has been sent to their phone.")


class RemoveManager(ExitPage, _ManagerPage):
    title, submit, is_dangerous = _("Removing a manager"), _("Remove"), True
    form_class = HandoverForm

    def leaver(self, user_id: UUID) -> Leaver:
        company_id = self.request.agency.id
        is_here = queries.managers(self.request.rights).filter(user=user_id).exists()
        goes = is_here and not access.active_membership(user_id, company_id)
        return Leaver(self.request.caller, user_id, [company_id] if goes else [])

    def get_form_kwargs(self) -> dict[str, Any]:
        return {
            **super().get_form_kwargs(),
            "rights": self.request.rights,
            "leaver_id": self.held.user_id,
            "clients_in": []
            if self.stays_as_agent
            else register().handing_over(self.held.company_id),
            "processes": []
            if self.stays_as_agent
            else self.live_work_or_none(self.held.user_id, self.held.company_id),
        }

    @cached_property
    def stays_as_agent(self) -> bool:
        return access.active_membership(self.held.user_id, self.held.company_id) is not None

    def obstacle(self) -> Any:
        return (
            LastAgencyHead.title
            if queries.is_last_head(self.held.company_id, self.held.user_id)
            else None
        )

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        if self.held.user == self.request.user:
            yield _("This is you. Only another head can give you your access back.")
        yield from stopping_with(self.held, self.held.known_name or self.held.user)
        if not self.stays_as_agent:
            yield from as_successors(self.request.rights, {self.held.user_id: self.held.known_name})
        yield from leaving_too(self.request.rights, successors_in(chosen))

    def intro(self) -> list[Any]:
        return [_("They lose access to the back-office. One who is also an agent stays an agent.")]

    def panels(self) -> list[Panel]:
        return [self.form.panel()] if self.form.processes else []

    def act(self, handover: Handover) -> Any:
        managers.remove_manager(
            actor=self.request.caller,
            company_id=self.held.company_id,
            user_id=self.held.user_id,
            handover=self.as_asked(handover),
        )
        return _("The manager is removed.")
