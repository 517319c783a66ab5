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
    """Whether they manage the whole agency, and not just an office."""
    heads_an_office: bool = False
    is_fallback: bool = False
    """Whether this is a successor whom nobody named. Work they get is listed for reassignment."""


class ExecutorGuard(Protocol):
    """The CRM's part in an exit: it lists a person's live work, and hands it over.

    It is called inside the exit's transaction, with the leaver and the successors locked, except
    that a remote guard is asked for the live work before the locks. If either call raises, the exit
    is refused.
    """

    def live_work(self, *, user_id: UUID, company_id: UUID) -> list[Process]:
        """Return the agency's active processes of which this person is the Executor."""

    def hand_over(
        self, *, user_id: UUID, company_id: UUID, successors: Mapping[UUID, Seat], at: datetime
    ) -> None:
        """Give each process, by id, to its successor, if this person still executes it."""


def executor_guard() -> ExecutorGuard:
    return import_string(settings.EXECUTOR_GUARD)()


def process_titles(process_ids: Collection[UUID]) -> Mapping[UUID, str]:
    """Return the processes' titles for display. No event carries one, as it may name a client."""
    return import_string(settings.PROCESS_TITLES)(process_ids)


def processes_named(company_id: UUID, words: str) -> Iterable[UUID]:
    """Return the ids of the processes whose title matches, as a query that can be a subquery."""
    return import_string(settings.PROCESSES_NAMED)(company_id, words)


def invitation_deliveries(invitation_ids: Collection[UUID]) -> Mapping[UUID, str]:
    """Return the `DeliveryStatus` of each invitation's latest SMS.

    The result is empty if another system sends them.
    """
    if settings.INVITATION_DELIVERIES is None:
        return {}
    return import_string(settings.INVITATION_DELIVERIES)(invitation_ids)


def won_deals(user_id: UUID) -> Collection[UUID]:
    """Return the deals that this person won for a commission, even if rewards has not heard yet."""
    return import_string(settings.WON_DEALS)(user_id)


@dataclass(frozen=True)
class System:
    """A program that is told of exits, and confirms each one."""

    key: str
    """An identifier that never changes, and is never reused for another system."""
    name: str
    company_id: UUID | None = None
    """Set if the system is an agency's own, and hears only of that agency's exits."""
    is_on: bool = True
    """A system that is off still gets a line on each receipt, marked as never told."""
    hears_until: datetime | None = None
    """Set if the system is being retired. Exits after this moment do not wait for it."""


def confirming_systems(company_ids: Collection[UUID]) -> Iterable[System]:
    """Return the bundled consumers, the platform's webhooks and these agencies' webhooks."""
    return import_string(settings.CONFIRMING_SYSTEMS)(company_ids)
