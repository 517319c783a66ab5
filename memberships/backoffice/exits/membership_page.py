"""The base of the pages that act on one period of work that still lasts."""

from functools import cached_property
from typing import Any
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from memberships import ports, queries
from memberships.access import MANAGE_OFFICE
from memberships.backoffice.base.components import Panel, url
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.exits.handover import chosen_before
from memberships.backoffice.people.agent import why_out_of_reach
from memberships.models import ScheduledExit
from memberships.pages.exit_page import ExitPage

_ENDED = _("This period of work has already ended. Nothing more was changed.")


class MembershipPage(ActionPage):
    needs = MANAGE_OFFICE
    ends_membership = False

    def find(self, membership_id: UUID) -> Any:
        return queries.one(queries.roster(self.request.rights).filter(id=membership_id))

    def load(self, membership_id: UUID) -> None:
        self.membership = self.find(membership_id)
        self.title = f"{self.title}: {self.membership.card}"

    def obstacle(self) -> Any:
        if self.membership.left_at:
            return _ENDED
        agent_id = self.membership.agent_user_id
        return why_out_of_reach(self.request.rights, agent_id, would_go=self.ends_membership)

    def back_url(self) -> str:
        return url("agent", self.membership.company_id, self.membership.agent_user_id)


class HandoverPage(ExitPage, MembershipPage):
    """Its form is a `HandoverForm`, which starts with those who are named for a scheduled exit."""

    def lock(self, membership_id: UUID) -> None:
        seen = self.find(membership_id)
        self.lock_exit(self.request.caller, seen.agent_user_id, [seen.company_id])

    @cached_property
    def processes(self) -> list[ports.Process] | None:
        return self.live_work_or_none(self.membership.agent_user_id, self.membership.company_id)

    @cached_property
    def schedules(self) -> list[ScheduledExit]:
        return queries.pending_exits(self.membership) if self.membership.leaves_at else []

    def get_initial(self) -> dict[str, Any]:
        named = (chosen_before(each) for each in self.schedules)
        return next((each for each in named if each["handover"].user_ids), {})

    def get_form_kwargs(self) -> dict[str, Any]:
        about = {"rights": self.request.rights, "leaver_id": self.membership.agent_user_id}
        return {**super().get_form_kwargs(), **about, "processes": self.processes}

    def panels(self) -> list[Panel]:
        if self.processes is None:
            return [Panel(_("Live work"), [], [], empty=self.crm_trouble)]
        return [self.form.panel()]
