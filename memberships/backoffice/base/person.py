"""The base of the pages that act on one of the agency's people, present or past."""

from typing import Any
from uuid import UUID

from memberships import access, queries
from memberships.access import MANAGE_OFFICE
from memberships.backoffice.base.components import url
from memberships.backoffice.base.pages import ActionPage
from memberships.errors import NotFound
from memberships.models import Pause


class PersonPage(ActionPage):
    needs = MANAGE_OFFICE

    def lock(self, user_id: UUID) -> None:
        access.lock_actor(self.request.caller, user_id)

    def load(self, user_id: UUID) -> None:
        agency, rights = self.request.agency, self.request.rights
        self.ids: dict[str, Any] = {"company_id": agency.id, "user_id": user_id}
        self.is_agent = queries.plain_cards(rights).filter(agent_user=user_id).exists()
        self.is_here = queries.roles(rights).filter(user=user_id).exists()
        if not (self.is_agent or self.is_here):
            raise NotFound
        self.name = queries.known_as([(agency.id, user_id)])[agency.id, user_id]
        self.title = f"{self.title}: {self.name}"
        self.pause = Pause.objects.filter(access.lasting(), **self.ids).first()

    def back_url(self) -> str:
        return (
            url("agent", *self.ids.values())
            if self.is_agent
            else url("managers", self.request.agency.id)
        )
