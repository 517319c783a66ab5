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
    """Whether the account is active, and its holder works in the agency."""
    is_automatic: bool
    """Whether PIN closes the account itself."""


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
    """The interface to the outside accounts.

    This base class has none, and is used when the `systems` context is switched off.
    """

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
        """Return the ids of cards with an account to close or clients to pass on, as a subquery."""
        return []

    def cards_lacking_accounts(self, company_id: UUID) -> Iterable[UUID]:
        """Return the ids of cards that are still to get an account, as a subquery."""
        return []

    def lacking(self, company_id: UUID, card_ids: Collection[UUID]) -> list[tuple[UUID, str]]:
        """Pairs of a card and the name of a system in which it is still to get an account."""
        return []

    def logins(self, asked: Collection[tuple[UUID, UUID]]) -> Mapping[tuple[UUID, UUID], str]:
        """Return, for each pair of a card and a manager, the logins that the manager must close."""
        return {}

    def wake(self, company_id: UUID) -> None:
        """Queue a pass over the agency's accounts, after a change to cards that sends no event."""

    def move(self, card_id: UUID, to_id: UUID | None) -> None:
        """Move a card's accounts to the card that it is being merged into.

        With `to_id=None` the card is about to be deleted, and its accounts are unlinked.
        """

    def adopt(
        self, actor: Any, company_id: UUID, name: str, owner_id: UUID, holders: Mapping[UUID, bool]
    ) -> None:
        """Turn an issued item into a system.

        `holders` maps each card's id to whether its owner has been given the item.
        """
        raise NotFound


def register() -> Register:
    is_on = "systems" in settings.PIN_CONSUMERS
    return import_string(settings.OUTSIDE_ACCOUNTS)() if is_on else Register()
