"""An agency's offices, and who is or was in each."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import F, OuterRef, Q, QuerySet, Subquery

from memberships import access
from memberships.access import Question, Rights, of_office
from memberships.models import Card, Company, Office, Posting
from memberships.queries.directory import manager_ids
from memberships.vocabulary import WHOLE_AGENCY_ROLES, PostingCause, Role


def offices(rights: Rights) -> QuerySet[Office]:
    """Return the offices that the caller may see, including closed ones."""
    return rights.limit(Office.objects.order_by("key"), in_office=of_office("id"))


def office_names(ids: Iterable[UUID | None]) -> dict[UUID | None, str]:
    return dict(Office.objects.filter(id__in=set(ids) - {None}).values_list("id", "name"))


VOID = Q(until=F("since"), ended_by=PostingCause.REMOVAL)
"""The postings that were taken back, and so cover no time."""


def postings_of(cards: Iterable[Card]) -> list[tuple[Office, datetime, datetime | None]]:
    """Return each office that these cards were in, with the start and the end, latest first."""
    by_id = {card.id: card for card in cards if card.is_counted}
    stays = Posting.objects.filter(card__in=by_id).exclude(VOID)
    dated = [
        (
            each.office,
            by_id[each.card_id].listed_from if each.began_by == PostingCause.JOIN else each.since,
            by_id[each.card_id].listed_until if each.ended_by == PostingCause.EXIT else each.until,
        )
        for each in stays.select_related("office").order_by("-since")
    ]
    return [(office, since, until) for office, since, until in dated if since <= (until or since)]


def office_heads(company_ids: Iterable[UUID]) -> dict[UUID | None, list[UUID]]:
    """Return, by office, the ids of its heads who may work now, longest-serving first."""
    held = access.live_roles().filter(company__in=set(company_ids), role=Role.OFFICE_HEAD)
    found: dict[UUID | None, list[UUID]] = {}
    for user_id, office_ids in held.order_by("id").values_list("user", "office_ids"):
        for office_id in office_ids:
            found.setdefault(office_id, []).append(user_id)
    return found


def heads_over(pairs: Iterable[tuple[UUID, UUID]]) -> dict[tuple[UUID, UUID | None], list[UUID]]:
    """Return the working heads of each agent's office, by pair of agency id and agent id.

    A pair is left out if the agent has no office, or the office has no such head.
    """
    wanted = set(pairs)
    if not (heads := office_heads(company_id for company_id, _user_id in wanted)):
        return {}
    cards = Card.objects.filter(
        agent_user__in={id_ for _company_id, id_ in wanted}, latest_office__in=list(heads)
    )
    rows = cards.values_list("company", "agent_user", "latest_office")
    return {(company_id, user_id): heads[office_id] for company_id, user_id, office_id in rows}


def standing_successors(pairs: Iterable[tuple[UUID, UUID]]) -> dict[tuple[UUID, UUID], UUID]:
    """Return each leaver's fallback successor, by pair of agency id and leaver id.

    The fallback takes the work for which nobody else was named. It is the longest-serving working
    head of the leaver's office, or else of the agency.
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


def standing_successor_of(card: Card) -> UUID | None:
    """Return the fallback successor of a card's owner, who may have no account.

    The rule is that of `standing_successors`.
    """
    heads = office_heads([card.company_id]).get(card.latest_office_id, [])
    heads = heads + manager_ids([card.company_id])[card.company_id]
    return next((each for each in heads if each != card.owner_id), None)


def managers_over(company_id: UUID, user_id: UUID, roles: Collection[str]) -> list[UUID]:
    """Return the ids of the managers to notify about a person, never including that person.

    They are the working managers with one of `roles`, and the heads of the person's office.
    """
    pair = company_id, user_id
    found = manager_ids([company_id], roles)[company_id] + heads_over([pair]).get(pair, [])
    return [manager_id for manager_id in found if manager_id != user_id]


def managers_of_card(card: Card) -> list[UUID]:
    """Return the ids of the managers to notify about a card's owner, who may have no account.

    They are the working managers of the whole agency, and the heads of the owner's office.
    """
    of_agency = manager_ids([card.company_id], WHOLE_AGENCY_ROLES)[card.company_id]
    found = of_agency + office_heads([card.company_id]).get(card.latest_office_id, [])
    return [manager_id for manager_id in found if manager_id != card.owner_id]


class Place(NamedTuple):
    """An agency, and the office that someone has there."""

    company_id: UUID
    company_external_id: str | None
    office_id: UUID | None


def place_of(user_id: UUID, asked: Question) -> Place | None:
    """Return the agency that an access question names, with the user's office there.

    Return None if the question names no agency, or one that does not exist.
    """
    if not asked.is_in_agency:
        return None
    named = Q(id=asked.company_id) if asked.company_id else Q(external_id=asked.company_external_id)
    card = Card.objects.filter(agent_user=user_id, company=OuterRef("pk"), listed_until=None)
    found = Company.objects.filter(named)
    row = found.values_list("id", "external_id", Subquery(card.values("office"))).first()
    return Place(*row) if row else None
