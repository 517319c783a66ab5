"""The bases of the pages that act on one of the agency's people, present or past."""

from typing import Any
from uuid import UUID

from memberships import access, queries
from memberships.access import MANAGE_OFFICE
from memberships.backoffice.base import targets
from memberships.backoffice.base.components import url
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.base.statuses import link_to
from memberships.errors import NotFound
from memberships.models import Pause


class PersonPage(ActionPage):
    needs = MANAGE_OFFICE
    about = targets.PERSON

    def load(self, user_id: UUID) -> None:
        agency, rights = self.request.agency, self.request.rights
        self.user_id = user_id
        self.is_agent = queries.plain_cards(rights).filter(agent_user=user_id).exists()
        self.is_here = queries.roles(rights).filter(user=user_id).exists()
        if not (self.is_agent or self.is_here):
            raise NotFound
        self.name = queries.known_as([(agency.id, user_id)])[agency.id, user_id]
        self.title = f"{self.title}: {self.name}"
        self.pause = Pause.objects.filter(access.lasting(), company=agency, user=user_id).first()

    def back_url(self) -> str:
        agency_id = self.request.agency.id
        return (
            url("agent", agency_id, self.user_id) if self.is_agent else url("managers", agency_id)
        )


class CardPage(ActionPage):
    needs, about = MANAGE_OFFICE, targets.CARD

    def back_url(self) -> str:
        return link_to(self.target).url

    @property
    def ids(self) -> dict[str, Any]:
        card = self.target
        return {"actor": self.request.caller, "company_id": card.company_id, "card_id": card.id}
