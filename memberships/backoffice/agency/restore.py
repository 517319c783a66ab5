"""The page on which a head checks what a restore brought back, and confirms it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import MANAGE_MANAGERS
from memberships.auth import agency_keys
from memberships.backoffice import hooks
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, Panel, url
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.base.statuses import access_badges, status_of
from memberships.backoffice.joining.join_links import leads_to
from memberships.lib.formats import NOTHING, moment
from memberships.models import Invitation
from memberships.pages.hooks import collect
from memberships.restore.confirmation import confirm_restore, ended_invitations
from memberships.vocabulary import Role

_SHOWN_AGENTS = 200
_NO_PHONE = _("It had changed. Ask support to set it.")


def _whom(sent: Invitation) -> Any:
    return components.beside([sent.full_name, components.phone(sent.phone)])


class ConfirmRestore(ActionPage):
    needs = MANAGE_MANAGERS
    title, submit = _("Check the restored data"), _("I have checked it")
    returns_to = "home"

    def obstacle(self) -> Any:
        return None if self.request.agency.restored_to else _("There is nothing to confirm.")

    def intro(self) -> list[Any]:
        return [
            _("The data was restored to how it stood on %(when)s. Later changes may be lost.")
            % {"when": moment(self.request.agency.restored_to)},
            _(
                "The exits, pauses and revocations that the platform knows of are made again, but "
                "it may not know of all. Before you confirm, take away anything below that should "
                "not be there."
            ),
            _(
                "Until you confirm, the keys and webhooks are stopped, and nothing can be marked "
                "as paid. If a commission below has been paid, mark it afterwards, and do not pay "
                "it twice."
            ),
            _(
                "Meanwhile only a manager's new invitation or appointment lets anyone in. A "
                "scheduled exit stops access at its moment, and is completed after you confirm."
            ),
        ]

    def panels(self) -> list[Panel]:
        others = collect(hooks.restore_panels, request=self.request)
        return [
            self._team(),
            self._managers(),
            self._settings(),
            self._keys(),
            self._links(),
            self._invitations(),
            *others,
        ]

    @cached_property
    def invitations(self) -> list[Invitation]:
        return list(ended_invitations(self.request.rights).order_by("created_at"))

    def get_form(self, form_class: Any = None) -> Any:
        """Return the form, with checkboxes for sending the ended invitations again.

        All invitations to be an agent share one checkbox. Each to be a manager has its own.
        """
        form = super().get_form()
        if count := sum(each.role == Role.AGENT for each in self.invitations):
            label = _("Send the invitations to be an agent again (%d)") % count
            form.fields["to_agents"] = forms.BooleanField(label=label, required=False)
        if choices := [
            (each.id, components.beside([_whom(each), self._role(each)]))
            for each in self.invitations
            if each.role != Role.AGENT
        ]:
            form.fields["to_managers"] = forms.TypedMultipleChoiceField(
                label=_("Send these invitations to be a manager again"),
                choices=choices,
                coerce=UUID,
                required=False,
                widget=forms.CheckboxSelectMultiple,
            )
        return form

    def act(self, to_agents: bool = False, to_managers: Sequence[UUID] = ()) -> Any:
        agents = [each.id for each in self.invitations if to_agents and each.role == Role.AGENT]
        chosen, company_id = [*agents, *to_managers], self.request.agency.id
        sent = confirm_restore(actor=self.request.caller, company_id=company_id, send_again=chosen)
        if chosen:
            counts = {"sent": sent, "all": len(chosen)}
            messages.info(self.request, _("Invitations sent again: %(sent)d of %(all)d.") % counts)
        return _("Confirmed. The keys and webhooks work again.")

    @cached_property
    def _offices(self) -> dict[UUID, str]:
        return {office.id: office.name for office in queries.offices(self.request.rights)}

    def _role(self, sent: Invitation) -> str:
        headed = ", ".join(self._offices[id_] for id_ in sent.office_ids if id_ in self._offices)
        return f"{sent.get_role_display()} ({headed})" if headed else sent.get_role_display()

    def _invitations(self) -> Panel:
        rows = [
            [_whom(each), self._role(each), moment(each.created_at)]
            for each in self.invitations[:_SHOWN_AGENTS]
        ]
        footer: list[Any] = [_("Any that were sent after the backup are lost, and are not listed.")]
        footer += [_("Only the first %d are shown.") % _SHOWN_AGENTS] * (len(rows) == _SHOWN_AGENTS)
        title = _("Invitations that the restore has ended")
        return Panel(title, [_("Who"), _("Role"), _("When")], rows, _("None."), footer)

    def _team(self) -> Panel:
        agency = self.request.agency
        team = self.request.rights.limit(queries.memberships()).filter(left_at=None)
        shown = list(team.order_by("card__full_name", "id")[:_SHOWN_AGENTS])
        rows = [
            [
                Link(str(each.card), url("agent", agency.id, each.agent_user_id)),
                components.phone(each.card.phone) if each.card.phone else _NO_PHONE,
                status_of(each),
            ]
            for each in shown
        ]
        more = [
            _("Only the first %d are shown.") % _SHOWN_AGENTS,
            Link(_("The whole team"), url("team", agency.id)),
        ]
        footer = more if len(shown) == _SHOWN_AGENTS else ""
        return Panel(_("Team"), [_("Name"), _("Phone"), _("Status")], rows, _("None."), footer)

    def _managers(self) -> Panel:
        rows = [
            [
                components.beside(
                    [
                        each.known_name or NOTHING,
                        *access_badges(each.user, each.paused_since, each.paused_until),
                    ]
                ),
                each.get_role_display(),
                Link(_("Remove"), url("remove_manager", self.request.agency.id, each.user_id)),
            ]
            for each in queries.managers(self.request.rights).order_by("-role", "id")
        ]
        return Panel(_("Managers"), [_("Name"), _("Role"), _("Actions")], rows, _("None."))

    def _settings(self) -> Panel:
        agency = self.request.agency
        settings = {
            _("Any agent may join without an invitation"): agency.open_enrollment,
            _("Managers need a second factor"): agency.requires_second_factor,
        }
        rows = [[name, _("Yes") if is_on else _("No")] for name, is_on in settings.items()]
        footer = [Link(_("Settings"), url("settings", agency.id))]
        return Panel(_("Settings"), [_("Title"), _("Status")], rows, footer=footer)

    def _keys(self) -> Panel:
        rows = [
            [
                key.name,
                moment(key.created_at),
                Link(_("Revoke"), url("revoke_key", self.request.agency.id, key.pk)),
            ]
            for key in agency_keys.listed(self.request.rights).order_by("created_at")
        ]
        return Panel(_("API keys"), [_("Title"), _("When"), _("Actions")], rows, _("None."))

    def _links(self) -> Panel:
        rows = [
            [
                leads_to(link),
                moment(link.created_at),
                Link(_("Revoke"), url("revoke_join_link", link.company_id, link.id)),
            ]
            for link in queries.join_links(self.request.rights).order_by("created_at")
        ]
        return Panel(_("Join links"), [_("Leads to"), _("When"), _("Actions")], rows, _("None."))
