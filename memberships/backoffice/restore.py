"""The page on which a head checks what a restore brought back, and confirms it."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import MANAGE_MANAGERS
from memberships.auth import agency_keys
from memberships.backoffice import components, hooks
from memberships.backoffice.components import Link, Panel, url
from memberships.backoffice.join_links import leads_to
from memberships.backoffice.pages import ActionPage
from memberships.backoffice.statuses import access_badges, status_of
from memberships.formats import NOTHING, moment
from memberships.operations.confirm_restore import confirm_restore
from memberships.pages.hooks import collect

_SHOWN_AGENTS = 200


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
                "Before you confirm, terminate, pause or remove again anyone who should not be "
                "here, and revoke any key, webhook or join link that you had done away with."
            ),
            _(
                "Until you confirm, the keys and webhooks are stopped, and nothing can be marked "
                "as paid. If a commission below has been paid, mark it afterwards, and do not pay "
                "it twice."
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
            *others,
        ]

    def act(self) -> Any:
        confirm_restore(actor=self.request.caller, company_id=self.request.agency.id)
        return _("Confirmed. The keys and webhooks work again.")

    def _team(self) -> Panel:
        agency = self.request.agency
        team = self.request.rights.limit(queries.memberships()).filter(left_at=None)
        shown = list(team.order_by("card__full_name", "id")[:_SHOWN_AGENTS])
        rows = [
            [
                Link(str(each.card), url("agent", agency.id, each.agent_user_id)),
                components.phone(each.card.phone),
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
        return Panel(_("Keys"), [_("Title"), _("When"), _("Actions")], rows, _("None."))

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
