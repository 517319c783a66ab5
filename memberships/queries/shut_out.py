"""Whose accounts in other systems should be closed or opened, and which managers may do that."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce, Greatest, Least, Now

from memberships import access
from memberships.access import Rights
from memberships.models import (
    Card,
    IssuedItem,
    Membership,
    Pause,
    Resignation,
    RoleAssignment,
    ScheduledTermination,
)
from memberships.ports.accounts import register
from memberships.queries.team import plain_cards
from memberships.vocabulary import MANAGER_ROLES, ItemStatus, ScheduleStatus

NEW_FOR = timedelta(days=30)
"""How long after their first day a person counts as a newcomer."""
_OWNER = Coalesce(OuterRef("agent_user"), OuterRef("manager"))


def agency_cards(company_id: UUID) -> QuerySet[Card]:
    """Return all of an agency's cards. It checks no rights, so it is for a context's own work."""
    return Card.objects.filter(company=company_id)


def card_names(ids: Iterable[UUID | None]) -> dict[UUID | None, str]:
    found = Card.objects.filter(id__in=set(filter(None, ids))).only("full_name", "phone")
    return {card.id: str(card) for card in found}


def shut_out_cards(company_id: UUID) -> QuerySet[Any]:
    """Return the cards of the people whose accounts in other systems should be closed.

    They have left and not come back, are cut off, or have a scheduled exit whose moment has come.
    If the leaver may have been the wrong person, the card is left out until a manager decides.
    """
    is_here = Exists(RoleAssignment.objects.filter(company=company_id, user=_OWNER))
    has_left = Q(listed_until__isnull=False, is_in_doubt=False) & ~is_here
    is_out = Q(has_left, *map(Exists, _stops(company_id)), _connector=Q.OR)
    return agency_cards(company_id).filter(is_out)


def out_since(company_id: UUID) -> Coalesce:
    """Return an expression for when the owner of a card in `shut_out_cards` was shut out."""
    return Coalesce(_stopped_at(company_id), "listed_until")


def last_out(company_id: UUID) -> Greatest:
    """Return an expression for the latest moment at which a card's owner was shut out.

    It is later than `out_since` if they have since come back and left again.
    """
    exits = Membership.objects.filter(company=company_id, agent_user=_OWNER).exclude(left_at=None)
    left_at = Subquery(exits.order_by("-left_at").values("left_at")[:1])
    return Greatest(_stopped_at(company_id), left_at, "ended_at")


def _stopped_at(company_id: UUID) -> Least:
    return Least(*(Subquery(moments[:1]) for moments in _stops(company_id)))


def _stops(company_id: UUID) -> list[QuerySet[Any]]:
    """Return subqueries for the moments of a card owner's cut-off and of their due exits."""
    cut_off = Pause.objects.filter(access.lasting(), company=company_id, cut_off_at__isnull=False)
    found: list[QuerySet[Any]] = [cut_off.filter(user=_OWNER).values("cut_off_at")]
    for kind in (ScheduledTermination, Resignation):
        due = kind.objects.filter(
            status=ScheduleStatus.PENDING,
            effective_at__lte=Now(),
            membership__company=company_id,
            membership__agent_user=_OWNER,
        )
        found.append(due.values("effective_at"))
    return found


def next_exit_at(company_id: UUID) -> datetime | None:
    """Return the moment of the agency's next scheduled exit that is still in the future, if any."""
    coming = Q(
        status=ScheduleStatus.PENDING, effective_at__gt=Now(), membership__company=company_id
    )
    first, second = (
        kind.objects.filter(coming).values_list("effective_at", flat=True)
        for kind in (ScheduledTermination, Resignation)
    )
    return min(first.union(second), default=None)


def open_cards_of(company_id: UUID, user_ids: Iterable[UUID]) -> dict[UUID, UUID]:
    """Return the id of each user's open card in the agency, by user id."""
    at_work = agency_cards(company_id).filter(listed_until=None)
    theirs = Q(agent_user__in=(user_ids := list(user_ids))) | Q(manager__in=user_ids)
    return dict(at_work.filter(theirs).values_list(Coalesce("agent_user", "manager"), "id"))


def cards_in_reach(rights: Rights) -> QuerySet[Card]:
    """Return the cards of the people whom the caller has the right to terminate."""
    rights.require(access.MANAGE_OFFICE)
    if access.MANAGE_MANAGERS in rights:
        return plain_cards(rights)
    held = RoleAssignment.objects.filter(company=rights.company_id, role__in=MANAGER_ROLES)
    return plain_cards(rights).exclude(Exists(held.filter(user=_OWNER)))


def is_of_a_newcomer() -> Q:
    """Return the condition that a card is open, and was made for a newcomer.

    It must have been made no more than `NEW_FOR` after its first day. That leaves out a card that
    was entered for someone who had long been working there.
    """
    return Q(listed_until=None, listed_from__gte=F("created_at") - NEW_FOR)


def waiting_cards(rights: Rights) -> QuerySet[Card]:
    """Return the cards of the people who are still waiting for a thing or an outside account.

    A thing counts only until `NEW_FOR` after the person's first day.
    """
    recent = plain_cards(rights).filter(listed_until=None, listed_from__gte=Now() - NEW_FOR)
    to_give = IssuedItem.objects.filter(status=ItemStatus.TO_GIVE, card__in=recent)
    lacking = plain_cards(rights).filter(
        id__in=register().cards_lacking_accounts(rights.company_id)
    )
    return plain_cards(rights).filter(
        id__in=to_give.order_by().values("card").union(lacking.values("id"))
    )
