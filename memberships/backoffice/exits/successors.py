"""Naming who takes the work at a notice, or at a scheduled termination."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.utils.translation import gettext_lazy as _

from memberships.backoffice.exits.forecast import Forecast, announcement
from memberships.backoffice.exits.handover import HandoverForm, leaving_too, successors_in
from memberships.backoffice.exits.handover_page import HandoverPage, obstacle_to_exit
from memberships.lib.formats import moment
from memberships.operations.handover import Handover
from memberships.operations.shared.successors import named_by_managers
from memberships.operations.terminate import name_successors


class NameSuccessors(HandoverPage):
    title, submit = _("Successors"), _("Save")
    form_class = HandoverForm

    def obstacle(self) -> Any:
        if reason := obstacle_to_exit(self.request.rights, self.target, would_go=False):
            return reason
        nothing = _("This agent has not given notice, and no termination is scheduled.")
        return None if self.schedules else nothing

    def get_form_kwargs(self) -> dict[str, Any]:
        """Offer the successor field even with no live work, since there may be some by the exit."""
        return {**super().get_form_kwargs(), "processes": self.processes or None}

    def facts(self) -> dict[Any, object]:
        return {_("Leaves"): moment(self.target.leaves_at)}

    def revision(self) -> object:
        return [(str(each.id), each.handover) for each in self.schedules]

    def intro(self) -> list[Any]:
        forecast = Forecast(self.request.rights, self.schedules[0], self.processes)
        said: list[Any] = [*map(announcement, self.schedules), *forecast.sentences()]
        if self.target.resigns_at and not named_by_managers(self.schedules):
            said.append(_("Whoever you save here is your choice, which the agent cannot change."))
        return said

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        if self.target.held_up_at:
            yield _("The termination is held up, and will be made as soon as you save.")
        named = Forecast(self.request.rights, self.schedules[0], None).named
        if named and "handover" in chosen and not successors_in(chosen):
            yield _("You have chosen nobody. Saving takes the work away from: %s.") % named
        yield from leaving_too(self.request.rights, successors_in(chosen))

    def act(self, handover: Handover) -> Any:
        name_successors(
            actor=self.request.caller,
            company_id=self.target.company_id,
            agent_user_id=self.target.agent_user_id,
            handover=self.as_asked(handover) if self.target.terminates_at else handover,
            etags=[self.target.etag],
        )
        return _("The successors are saved.")
