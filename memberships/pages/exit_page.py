from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple
from uuid import UUID

from memberships import access, ports
from memberships.errors import Unavailable
from memberships.operations import handover as handovers
from memberships.operations.handover import NO_HANDOVER, Handover
from memberships.pages.form_page import FormPage, named_ids
from memberships.ports.guards import trouble_with


class Leaver(NamedTuple):
    actor: access.Actor
    user_id: UUID
    company_ids: Iterable[UUID]
    """The agencies whose work they give up."""
    successor_ids: Iterable[UUID] = ()
    """The successors to lock besides those whom the form names."""


class ExitPage(FormPage):
    """The base of the forms by which someone leaves and their live work is handed over.

    An outside CRM is never called while a lock is held.
    """

    _asked = NO_HANDOVER
    _outage: Unavailable | None = None
    crm_trouble = ""

    def leaver(self, *args: Any, **ids: Any) -> Leaver:
        raise NotImplementedError

    def lock(self, **ids: Any) -> None:
        """Ask an outside CRM for the live work, then lock the actor, leaver and successors."""
        actor, user_id, company_ids, successor_ids = self.leaver(**ids)
        try:
            self._asked = handovers.with_live_work(NO_HANDOVER, user_id, company_ids)
        except Unavailable as outage:
            self._outage = outage
        else:
            access.lock_actor(actor, user_id, *successor_ids, *named_ids(self.request))

    def live_work(self, user_id: UUID, company_id: UUID) -> list[ports.Process]:
        if self._outage:
            raise self._outage
        return list(handovers.live_work(self._asked, user_id, company_id))

    def live_work_or_none(self, user_id: UUID, company_id: UUID) -> list[ports.Process] | None:
        """Return the live work, or None if the CRM does not answer.

        The page can then still open, and keep its input.
        """
        try:
            return self.live_work(user_id, company_id)
        except Unavailable as error:
            self.crm_trouble = trouble_with(error)
            return None

    def as_asked(self, handover: Handover = NO_HANDOVER) -> Handover:
        """Return `handover` with the live work already fetched, so the CRM is not asked again."""
        if self._outage:
            raise self._outage
        return replace(handover, live=self._asked.live)
