"""Whose accounts in other systems should be closed, and who may see to that."""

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
_OWNER = Coalesce(OuterRef("agent_user"), OuterRef("manager"))


def agency_cards(company_id: UUID) -> QuerySet[Card]:
    """For a context's own work, which no caller's rights limit."""
    return Card.objects.filter(company=company_id)


def card_names(ids: Iterable[UUID | None]) -> dict[UUID | None, str]:
    found = Card.objects.filter(id__in=set(filter(None, ids))).only("full_name", "phone")
    return {card.id: str(card) for card in found}


def shut_out_cards(company_id: UUID) -> QuerySet[Any]:
    """Those whose people have left and not come back, are cut off, or have an exit whose moment
    has come. An exit that may have been a stranger's waits for a manager."""
    is_here = Exists(RoleAssignment.objects.filter(company=company_id, user=_OWNER))
    has_left = Q(listed_until__isnull=False, is_in_doubt=False) & ~is_here
    is_out = Q(has_left, *map(Exists, _stops(company_id)), _connector=Q.OR)
    return agency_cards(company_id).filter(is_out)


def out_since(company_id: UUID) -> Coalesce:
    """For a query of `shut_out_cards`."""
    return Coalesce(_stopped_at(company_id), "listed_until")


def last_out(company_id: UUID) -> Greatest:
    """It is later than `out_since` if they have come and gone again."""
    exits = Membership.objects.filter(company=company_id, agent_user=_OWNER).exclude(left_at=None)
    left_at = Subquery(exits.order_by("-left_at").values("left_at")[:1])
    return Greatest(_stopped_at(company_id), left_at, "ended_at")


def _stopped_at(company_id: UUID) -> Least:
    return Least(*(Subquery(moments[:1]) for moments in _stops(company_id)))


def _stops(company_id: UUID) -> list[QuerySet[Any]]:
    """Subqueries about a card: the moments of its owner's cut-off, and of their due exits."""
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
    """The first of the agency's scheduled exits whose moment has yet to come."""
    coming = Q(
        status=ScheduleStatus.PENDING, effective_at__gt=Now(), membership__company=company_id
    )
    first, second = (
        kind.objects.filter(coming).values_list("effective_at", flat=True)
        for kind in (ScheduledTermination, Resignation)
    )
    return min(first.union(second), default=None)


def open_cards_of(company_id: UUID, user_ids: Iterable[UUID]) -> dict[UUID, UUID]:
    """By user, the id of the card on which they work."""
    at_work = agency_cards(company_id).filter(listed_until=None)
    theirs = Q(agent_user__in=(user_ids := list(user_ids))) | Q(manager__in=user_ids)
    return dict(at_work.filter(theirs).values_list(Coalesce("agent_user", "manager"), "id"))


def cards_in_reach(rights: Rights) -> QuerySet[Card]:
    """Those whose people the caller could terminate."""
    rights.require(access.MANAGE_OFFICE)
    if access.MANAGE_MANAGERS in rights:
        return plain_cards(rights)
    held = RoleAssignment.objects.filter(company=rights.company_id, role__in=MANAGER_ROLES)
    return plain_cards(rights).exclude(Exists(held.filter(user=_OWNER)))


def is_of_a_newcomer() -> Q:
    """For cards. It was made at about its first day, and not for someone long at work."""
    return Q(listed_until=None, listed_from__gte=F("created_at") - NEW_FOR)


def waiting_cards(rights: Rights) -> QuerySet[Card]:
    """Those of people who have lately begun and lack a thing, or who lack an account."""
    recent = plain_cards(rights).filter(listed_until=None, listed_from__gte=Now() - NEW_FOR)
    to_give = IssuedItem.objects.filter(status=ItemStatus.TO_GIVE, card__in=recent)
    lacking = plain_cards(rights).filter(
        id__in=register().cards_lacking_accounts(rights.company_id)
    )
    return plain_cards(rights).filter(
        id__in=to_give.order_by().values("card").union(lacking.values("id"))
    )
