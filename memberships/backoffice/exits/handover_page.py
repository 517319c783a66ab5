"""The base of the pages on which a manager chooses an agent's successors."""

from functools import cached_property
from typing import Any
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from memberships import ports, queries
from memberships.access import MANAGE_OFFICE, Rights
from memberships.backoffice.base import targets
from memberships.backoffice.base.components import Panel, url
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.exits.handover import chosen_before
from memberships.backoffice.people.agent import why_out_of_reach
from memberships.models import Membership, ScheduledExit
from memberships.pages.exit_page import ExitPage, Leaver
from memberships.ports.accounts import register


def obstacle_to_exit(rights: Rights, membership: Membership, *, would_go: bool) -> Any:
    if membership.left_at:
        return _("This period of work has already ended. Nothing more was changed.")
    return why_out_of_reach(rights, membership.agent_user_id, would_go=would_go)


class HandoverPage(ExitPage, ActionPage):
    """A page whose `HandoverForm` starts with any successors named for a scheduled exit."""

    needs, about = MANAGE_OFFICE, targets.MEMBERSHIP

    def leaver(self, membership_id: UUID) -> Leaver:
        seen = queries.one(queries.roster(self.request.rights).filter(id=membership_id))
        return Leaver(self.request.caller, seen.agent_user_id, [seen.company_id])

    def back_url(self) -> str:
        return url("agent", self.target.company_id, self.target.agent_user_id)

    @cached_property
    def processes(self) -> list[ports.Process] | None:
        return self.live_work_or_none(self.target.agent_user_id, self.target.company_id)

    @cached_property
    def schedules(self) -> list[ScheduledExit]:
        return queries.pending_exits(self.target) if self.target.leaves_at else []

    def get_initial(self) -> dict[str, Any]:
        named = (chosen_before(each) for each in self.schedules)
        return next((each for each in named if each["handover"].user_ids), {})

    def get_form_kwargs(self) -> dict[str, Any]:
        about = {"rights": self.request.rights, "leaver_id": self.target.agent_user_id}
        about["clients_in"] = register().handing_over(self.target.company_id)
        return {
            **super().get_form_kwargs(),
            **about,
            "processes": self.processes,
            "card": self.target.card,
        }

    def panels(self) -> list[Panel]:
        if self.processes is None:
            return [Panel(_("Live work"), [], [], empty=self.crm_trouble)]
        return [self.form.panel()]
