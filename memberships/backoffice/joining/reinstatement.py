"""Inviting back someone who was terminated."""

from collections.abc import Iterator, Mapping
from typing import Any
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.backoffice.base.person import PersonPage
from memberships.backoffice.people.cards import rehire_warnings, sharing_number
from memberships.errors import AlreadyInAgency
from memberships.lib.formats import moment
from memberships.operations import reinstate
from memberships.operations.invite import out_of_reach
from memberships.pages import returning_work


class Reinstate(PersonPage):
    title, submit = _("Reinstating"), _("Send the invitation")

    def load(self, user_id: UUID) -> None:
        super().load(user_id)
        self.ended = queries.latest_membership(self.request.rights, user_id)

    def obstacle(self) -> Any:
        if self.ended.left_at is None:
            return AlreadyInAgency.title
        if suspended := self.if_suspended():
            return suspended
        if reinstate.is_out_of_reach(self.request.rights, self.ended):
            return str(out_of_reach())
        return reinstate.obstacle(self.ended, timezone.now())

    def facts(self) -> dict[Any, object]:
        return {_("Terminated"): moment(self.ended.left_at)}

    def intro(self) -> list[Any]:
        return [
            _(
                "They get an SMS, and come back when they accept. The termination then no longer "
                "counts."
            ),
            returning_work.beforehand(self.ended),
            _("A manager's role does not come back."),
        ]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        card = self.ended.card
        yield from sharing_number(self.request.rights, card, card.personnel_number)
        yield from rehire_warnings(self.request, [card] * card.do_not_rehire)
        replaced = reinstate.replaced_by_offer(self.request.rights, self.ended)
        if queries.open_invitations().filter(id__in=replaced.values("id")).exists():
            yield _("This replaces the invitation that is awaiting their answer.")

    def act(self) -> Any:
        reinstate.reinstate(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            agent_user_id=self.user_id,
        )
        return _("%s is invited back.") % self.name
