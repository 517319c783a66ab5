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
    """Whether the system's own list has shown that it is closed."""
    is_in_use: bool
    """It is active, and its person works here."""


class Register:
    """This one is empty, for an installation that has switched the context off."""

    is_on = False

    def accounts(self, company_id: UUID, card_ids: Collection[UUID]) -> list[OutsideAccount]:
        return []

    def cards_with_accounts_to_close(self, company_id: UUID) -> Iterable[UUID]:
        """Those that have such an account. It answers with a query, which can be a subquery."""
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
        """Make a system of a line of things. `holders` says of each card whether it was given."""
        raise NotFound


def register() -> Register:
    is_on = "systems" in settings.PIN_CONSUMERS
    return import_string(settings.OUTSIDE_ACCOUNTS)() if is_on else Register()
