"""An agency's offices, and who is or was in each."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Now

from memberships import access
from memberships.access import Rights, of_office
from memberships.models import Card, Office, Posting
from memberships.queries.directory import manager_ids
from memberships.queries.team import counted_cards, is_on_team, plain_cards
from memberships.vocabulary import PostingCause, Role


def offices(rights: Rights) -> QuerySet[Office]:
    """Closed ones too."""
    return rights.limit(Office.objects.order_by("key"), in_office=of_office("id"))


def office_of(user_id: UUID, company_id: UUID) -> UUID | None:
    working = Card.objects.filter(agent_user=user_id, company=company_id, listed_until=None)
    return working.values_list("office", flat=True).first()


def office_names(ids: Iterable[UUID | None]) -> dict[UUID | None, str]:
    return dict(Office.objects.filter(id__in=set(ids) - {None}).values_list("id", "name"))


def postings_of(rights: Rights, user_id: UUID) -> QuerySet[Posting]:
    theirs = Posting.objects.filter(card__in=plain_cards(rights).filter(agent_user=user_id))
    return theirs.select_related("office").order_by("-since")


def with_first_office(cards: QuerySet[Card]) -> QuerySet[Any]:
    """Each with the `first_office`, which it joined. A transfer does not change that."""
    first = Posting.objects.filter(card=OuterRef("pk"), began_by=PostingCause.JOIN)
    return cards.annotate(first_office=Subquery(first.order_by("-since").values("office")[:1]))


def office_figures(rights: Rights, since: datetime) -> dict[UUID | None, list[int]]:
    """By office: its size now, and how many joined it and left from it since that moment."""
    cards = counted_cards(rights)
    counted = [
        cards.filter(is_on_team()).values_list("office"),
        with_first_office(cards.filter(listed_from__range=(since, Now()))).values_list(
            "first_office"
        ),
        cards.filter(listed_until__gte=since).values_list("office"),
    ]
    counts = [dict(rows.annotate(Count("id"))) for rows in counted]
    return {
        id_: [each.get(id_, 0) for each in counts]
        for id_ in set().union(*counts)
        if rights.covers(id_)
    }


def office_heads(company_ids: Iterable[UUID]) -> dict[UUID | None, list[UUID]]:
    """By office, those of its heads who may work now, longest-serving first."""
    held = access.live_roles().filter(company__in=set(company_ids), role=Role.OFFICE_HEAD)
    found: dict[UUID | None, list[UUID]] = {}
    for user_id, office_ids in held.order_by("id").values_list("user", "office_ids"):
        for office_id in office_ids:
            found.setdefault(office_id, []).append(user_id)
    return found


def heads_over(pairs: Iterable[tuple[UUID, UUID]]) -> dict[tuple[UUID, UUID | None], list[UUID]]:
    """For pairs of an agency and an agent: the heads of that agent's office, if it has any."""
    wanted = set(pairs)
    if not (heads := office_heads(company_id for company_id, _user_id in wanted)):
        return {}
    cards = Card.objects.filter(
        agent_user__in={id_ for _company_id, id_ in wanted}, latest_office__in=list(heads)
    )
    rows = cards.values_list("company", "agent_user", "latest_office")
    return {(company_id, user_id): heads[office_id] for company_id, user_id, office_id in rows}


def standing_successors(pairs: Iterable[tuple[UUID, UUID]]) -> dict[tuple[UUID, UUID], UUID]:
    """For pairs of an agency and a leaver: who takes the work that nobody else was named for.

    That is the longest-serving working head of their office, or else of the agency.
    """
    wanted = set(pairs)
    of_offices, of_agencies = heads_over(wanted), manager_ids(id_ for id_, _leaver_id in wanted)
    found = {}
    for pair in wanted:
        company_id, leaver_id = pair
        heads = [*of_offices.get(pair, ()), *of_agencies[company_id]]
        if head_id := next((each for each in heads if each != leaver_id), None):
            found[pair] = head_id
    return found


def managers_over(company_id: UUID, user_id: UUID, roles: Collection[str]) -> list[UUID]:
    """Who is to hear about this person: the managers with these roles, and their office's heads."""
    pair = company_id, user_id
    found = manager_ids([company_id], roles)[company_id] + heads_over([pair]).get(pair, [])
    return [manager_id for manager_id in found if manager_id != user_id]
