"""What identity needs from other contexts. They implement it; settings bind it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol
from uuid import UUID

from django.conf import settings
from django.utils.module_loading import import_string


@dataclass(frozen=True)
class Process:
    """A live lead, deal or fixation."""

    id: UUID
    kind: str
    title: str


@dataclass(frozen=True)
class Seat:
    """A person's place in an agency right now. A manager may have no membership."""

    user_id: UUID
    membership_id: UUID | None
    is_manager: bool
    """Of the whole agency."""
    heads_an_office: bool = False
    is_fallback: bool = False
    """For a successor whom nobody named. What they get is to be listed for reassignment."""


class ExecutorGuard(Protocol):
    """Called inside the exit's transaction, with the leaver and the successors locked.

    If either call raises, the exit is refused.
    """

    def live_work(self, *, user_id: UUID, company_id: UUID) -> list[Process]:
        """The agency's active processes that this person executes."""

    def hand_over(
        self, *, user_id: UUID, company_id: UUID, successors: Mapping[UUID, Seat], at: datetime
    ) -> None:
        """Give each process, by id, to its successor, if this person still executes it."""


def executor_guard() -> ExecutorGuard:
    return import_string(settings.EXECUTOR_GUARD)()


def process_titles(process_ids: Collection[UUID]) -> Mapping[UUID, str]:
    """For display. A title may name a client, so it travels in no event."""
    return import_string(settings.PROCESS_TITLES)(process_ids)


def processes_named(company_id: UUID, words: str) -> Iterable[UUID]:
    """For a search by title. It answers with a query, which can be a subquery."""
    return import_string(settings.PROCESSES_NAMED)(company_id, words)


def invitation_deliveries(invitation_ids: Collection[UUID]) -> Mapping[UUID, str]:
    """The `DeliveryStatus` of each invitation's latest SMS; empty if another system sends them."""
    if settings.INVITATION_DELIVERIES is None:
        return {}
    return import_string(settings.INVITATION_DELIVERIES)(invitation_ids)


def won_deals(user_id: UUID) -> Collection[UUID]:
    """The deals that this person won for a commission, whether or not rewards has heard yet."""
    return import_string(settings.WON_DEALS)(user_id)


@dataclass(frozen=True)
class System:
    """A reader of exits that confirms each one."""

    key: str
    """It never changes, and no other system ever gets it."""
    name: str
    company_id: UUID | None = None
    """For one that is an agency's own, and hears only of that agency."""
    is_on: bool = True
    """One that is off is still asked, and is listed as never told."""
    hears_until: datetime | None = None
    """For one that is being wound up: later exits do not ask it."""


def confirming_systems(company_ids: Collection[UUID]) -> Iterable[System]:
    """The bundled consumers and the webhooks: the platform's, and these agencies'."""
    return import_string(settings.CONFIRMING_SYSTEMS)(company_ids)
