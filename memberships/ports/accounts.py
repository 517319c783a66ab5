"""The accounts that an agency's people have in its other systems, kept by `consumers.systems`."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils.module_loading import import_string

from memberships.errors import NotFound


@dataclass(frozen=True)
class OutsideAccount:
    id: UUID
    card_id: UUID
    system_name: str
    login: str
    closed_at: datetime | None
    checked: bool
    """Whether the system itself has shown that it is closed."""
    is_in_use: bool
    """It is active, and its person works here."""
    is_automatic: bool
    """PIN closes it itself."""


@dataclass(frozen=True)
class HandedClients:
    """What has passed to a leaver's successors in one system."""

    id: UUID
    card_id: UUID
    system_name: str
    is_settled: bool
    leads: int = 0
    deals: int = 0
    contacts: int = 0
    companies: int = 0
    given_back: int = 0


class Register:
    """This one is empty, for an installation that has switched the context off."""

    is_on = False

    def accounts(self, company_id: UUID, card_ids: Collection[UUID]) -> list[OutsideAccount]:
        return []

    def handovers(self, card_ids: Collection[UUID]) -> list[HandedClients]:
        return []

    def handing_over(self, company_id: UUID) -> list[str]:
        """The names of the systems in which PIN passes a leaver's clients on."""
        return []

    def is_closing(self, company_id: UUID, user_id: UUID) -> bool:
        """Whether PIN has yet to close an account of this person's."""
        return False

    def unsettled_cards(self, company_id: UUID) -> Iterable[UUID]:
        """Those with an account to close or clients to pass on, as a query for a subquery."""
        return []

    def cards_lacking_accounts(self, company_id: UUID) -> Iterable[UUID]:
        """Likewise, those for whom one is still to be made."""
        return []

    def lacking(self, company_id: UUID, card_ids: Collection[UUID]) -> list[tuple[UUID, str]]:
        """Pairs of a card and the name of a system in which it is still to get an account."""
        return []

    def logins(self, asked: Collection[tuple[UUID, UUID]]) -> Mapping[tuple[UUID, UUID], str]:
        """For each pair of a card and a manager: the accounts that the manager is to close."""
        return {}

    def wake(self, company_id: UUID) -> None:
        """Cards have changed in a way that no event tells of."""

    def move(self, card_id: UUID, to_id: UUID | None) -> None:
        """The card is about to be merged into another, or deleted."""

    def adopt(
        self, actor: Any, company_id: UUID, name: str, owner_id: UUID, holders: Mapping[UUID, bool]
    ) -> None:
        """Turn an issued item into a system. `holders` says of each card whether it was given."""
        raise NotFound


def register() -> Register:
    is_on = "systems" in settings.PIN_CONSUMERS
    return import_string(settings.OUTSIDE_ACCOUNTS)() if is_on else Register()
