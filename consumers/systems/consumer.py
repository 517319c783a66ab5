from collections.abc import Sequence
from typing import Any

from django.db.models import Exists, OuterRef

from consumers.definition import Consumer, Subscription
from consumers.systems import steps, upkeep
from consumers.systems.models import Account, System
from memberships import jobs
from memberships import queries as identity
from memberships.contracts import (
    CardExit,
    CompanyChanged,
    MembershipChanged,
    PauseChanged,
    ResignationChanged,
    TerminationChanged,
)
from memberships.vocabulary import JobKind


def wake(events: Sequence[Any]) -> None:
    for event in _with_systems(events):
        steps.wake(event.company_id)


def unattended(events: list[Any]) -> list[Any]:
    """Return an event for each agency that has systems but no upkeep job queued."""
    found = _with_systems(events)
    return [each for each in found if not jobs.of(JobKind.ACCOUNTS, each.company_id).exists()]


def mislinked(agencies: list[CompanyChanged]) -> list[CompanyChanged]:
    """Return the agencies that have an account linked to a card that is not one of theirs."""

    def has_stray_link(agency: CompanyChanged) -> bool:
        own = identity.agency_cards(agency.company_id).filter(id=OuterRef("card_id"))
        linked = Account.objects.filter(company_id=agency.company_id).exclude(card_id=None)
        return linked.exclude(Exists(own)).exists()

    return list(filter(has_stray_link, _with_systems(agencies)))


def correct(events: list[Any]) -> None:
    for event in events:
        steps.lock(event.company_id)
        upkeep.look_over(event.company_id)
        steps.wake(event.company_id)


def _with_systems(events: Sequence[Any]) -> list[Any]:
    """Return one event for each agency that has systems, in order of agency id."""
    by_agency = {event.company_id: event for event in events}
    found = System.objects.filter(company_id__in=by_agency).values_list("company_id", flat=True)
    return [by_agency[company_id] for company_id in sorted(set(found))]


CONSUMER = Consumer(
    "systems",
    [
        Subscription(MembershipChanged, wake, unattended, correct=correct),
        *(
            Subscription(event, wake)
            for event in (CardExit, PauseChanged, TerminationChanged, ResignationChanged)
        ),
        Subscription(CompanyChanged, wake, mislinked, correct=correct),
    ],
)
