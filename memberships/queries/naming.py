"""The names and phones by which an agency knows people.

Once a person has left, the agency sees no later changes to their account.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import Case, Exists, OuterRef, QuerySet, UUIDField, Value, When
from django.db.models.functions import Cast, Coalesce, Now
from django.utils.translation import gettext as _

from memberships.access import Rights
from memberships.lib import phones
from memberships.models import Card, FormerManager, RoleAssignment, User
from memberships.queries.searching import matching, matching_card, matching_name
from memberships.queries.team import plain_cards
from outbox import db

_PROFILE, _PAST, _ROLE, _ACTIVE_CARD = range(4)
"""The ranks of the sources of a person's name. The highest rank wins."""


@dataclass(frozen=True)
class Known:
    id: UUID
    full_name: str
    phone: str

    def __str__(self) -> str:
        return self.full_name or phones.display(self.phone) or _("Erased account")

    def by_name_only(self) -> "Known":
        return Known(self.id, self.full_name or (self.phone and _("A colleague")), "")


def known_as(
    pairs: Iterable[tuple[UUID | None, UUID | None]],
) -> dict[tuple[UUID | None, UUID | None], Known]:
    """Return the name and phone for each pair of an agency's id and a user's id, in one query.

    They come from the user's profile if the agency is None or has no record of the user.
    """
    wanted = {(company_id, user_id) for company_id, user_id in pairs if user_id}
    if not wanted:
        return {}
    companies, users = (set(side) for side in zip(*wanted, strict=True))
    here = {"company__in": companies - {None}}
    rank = Case(When(listed_until=None, then=_ACTIVE_CARD), default=_PAST)
    names = User.objects.filter(db.among("id", users)).values_list(
        Value(_PROFILE), Now(), Cast(Value(None), UUIDField()), "id", "full_name", "phone"
    )
    cards = Card.objects.filter(db.among("agent_user", users), **here).values_list(
        rank, Coalesce("membership__left_at", Now()), "company", "agent_user", "full_name", "phone"
    )
    roles = RoleAssignment.objects.filter(db.among("user", users), **here).values_list(
        Value(_ROLE), Now(), "company", "user", "user__full_name", "user__phone"
    )
    former = FormerManager.objects.filter(db.among("user", users), **here).values_list(
        Value(_PAST), "left_at", "company", "user", "full_name", "phone"
    )
    rows: list[Any] = sorted(names.union(cards, roles, former, all=True), key=lambda row: row[:2])
    best = {(row[2], row[3]): Known(*row[3:]) for row in rows}
    return {
        (company_id, user_id): known
        for company_id, user_id in wanted
        if (known := best.get((company_id, user_id)) or best.get((None, user_id)))
    }


def known_to(rights: Rights, user_ids: Iterable[UUID | None]) -> dict[UUID | None, Known]:
    """Return the name and phone by which the caller knows each user, by id.

    The head of an office gets only the names of people outside their offices.
    """
    known = known_as((rights.company_id, user_id) for user_id in user_ids).values()
    if rights.office_ids is None:
        return {each.id: each for each in known}
    own = set(
        rights.people()
        .filter(agent_user__in=[each.id for each in known])
        .values_list("agent_user", flat=True)
    )
    return {each.id: each if each.id in own else each.by_name_only() for each in known}


def known_ids(rights: Rights, search: str) -> QuerySet[Any]:
    """Return a subquery of the ids of the users whom the agency knows by this name or phone."""
    cards = plain_cards(rights)
    matched = cards.filter(matching_card(rights.company_id, search), agent_user__isnull=False)
    found = matched.values("agent_user")
    if rights.office_ids is not None:
        return found
    on_the_team = cards.filter(agent_user=OuterRef("user"), listed_until=None)
    roles = rights.limit(RoleAssignment.objects.exclude(role="agent"))
    managers = roles.filter(~Exists(on_the_team), matching(search, prefix="user__"))
    former = rights.limit(FormerManager.objects.filter(matching(search)))
    operators = User.objects.filter(matching_name(search), is_superuser=True)
    return found.union(managers.values("user"), former.values("user"), operators.values("id"))
