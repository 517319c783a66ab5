"""Who holds a role in an agency: colleagues, managers and heads."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import (
    Case,
    Exists,
    F,
    FilteredRelation,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    TextField,
    Value,
    When,
)
from django.db.models.functions import Coalesce, Least
from django.db.models.lookups import IsNull

from memberships import access
from memberships.access import Rights, of_people
from memberships.models import (
    Card,
    FormerManager,
    Membership,
    Resignation,
    RoleAssignment,
    ScheduledTermination,
    User,
)
from memberships.queries.searching import matching_name, matching_phone
from memberships.queries.team import plain_cards
from memberships.schema import folded
from memberships.vocabulary import (
    MANAGER_ROLES,
    Role,
    ScheduleStatus,
)
from outbox import db


def colleagues(rights: Rights, *, search: str = "") -> QuerySet[Any]:
    """Return the users who can take work in the agency now.

    Each is annotated with `known_name`, the name on their card, and with `is_managed`, which says
    whether the caller manages them. Only such a caller can find them by phone, or may be shown more
    than their name.
    """
    working = rights.limit(access.live_roles(), needs=access.MEMBER).values("user")
    active = Q(cards__company=rights.company_id, cards__listed_until=None)
    managed = Q(card__office__in=rights.office_ids or ()) | Q(Value(access.VIEW_USERS in rights))
    people = (
        User.objects.filter(id__in=working)
        .annotate(card=FilteredRelation("cards", condition=active))
        .annotate(
            known_name=Coalesce("card__full_name", "full_name"),
            known_office=F("card__office_name"),
            known_order=Coalesce("card__search_name", "search_name", output_field=TextField()),
            leaves_at=_leaves_at(rights.company_id, OuterRef("pk")),
            is_managed=Case(When(managed, then=True), default=False),
        )
    )
    by_name = matching_name(search, field="known_order")
    by_phone = access.VIEW_OFFICE in rights and matching_phone(search)
    return people.filter(by_phone & managed if by_phone else by_name)


def colleagues_beside(rights: Rights, card: Card, most: int, also: Sequence[UUID]) -> QuerySet[Any]:
    """Return up to `most` of the `colleagues` in a card's office, plus those in `also`.

    For a card with no office, it chooses among the colleagues who have none.
    """
    beside = (
        plain_cards(rights).filter(office=card.office_id, listed_until=None).exclude(id=card.id)
    )
    agents = beside.exclude(agent_user=None).order_by("-listed_from").values_list("agent_user")
    ids = [user_id for (user_id,) in agents[:most]]
    return colleagues(rights).filter(id__in=[*ids, *also]).order_by("known_order", "id")


def first_colleagues(
    rights: Rights, search: str, most: int, after: Sequence[str] | None = None
) -> QuerySet[Any]:
    """Return `colleagues` ordered by name, narrowed to a set that includes the first `most`.

    No index gives that order, since a manager may have no card. So the first cards are found by
    their own index, and all the managers are added. `after` is the name and the id after which
    those cards start. The caller must still apply it to the result, and slice that.
    """
    found = colleagues(rights, search=search).order_by("known_order", "id")
    if access.VIEW_OFFICE in rights and matching_phone(search):
        return found
    here = {"company": rights.company_id}
    live = access.live_roles().filter(user=OuterRef("agent_user"), **here).values("id")
    cards = Card.objects.filter(matching_name(search), listed_until=None, **here)
    cards = cards.filter(IsNull(Subquery(live[:1]), False))  # asked of each, and not of all
    if after:
        name, id_ = after
        cards = cards.filter(Q(search_name__gt=name) | Q(agent_user__gt=id_), search_name__gte=name)
    first = cards.order_by("search_name", "agent_user").values_list("agent_user", flat=True)
    bosses = RoleAssignment.objects.filter(role__in=MANAGER_ROLES, **here)
    return found.filter(db.among("id", [*first[:most], *bosses.values_list("user", flat=True)]))


def count_roles(rights: Rights, *, at_most: int) -> int:
    return rights.limit(RoleAssignment.objects.all(), needs=access.VIEW_OFFICE)[:at_most].count()


def roles(rights: Rights) -> QuerySet[RoleAssignment]:
    return rights.limit(RoleAssignment.objects.all(), in_office=of_people("user"))


def managers(rights: Rights) -> QuerySet[Any]:
    """Return the managers' roles, each with `known_name`, `paused_since` and `paused_until`."""
    held = roles(rights).filter(role__in=MANAGER_ROLES)
    company_id = rights.company_id
    active = Q(user__cards__company=company_id, user__cards__listed_until=None)
    paused = Q(user__pauses__company=company_id) & access.lasting(prefix="user__pauses__")
    return (
        held.select_related("user")
        .annotate(
            card=FilteredRelation("user__cards", condition=active),
            pause=FilteredRelation("user__pauses", condition=paused),
        )
        .annotate(
            known_name=Coalesce("card__full_name", "user__full_name"),
            paused_since=F("pause__since"),
            paused_until=F("pause__until"),
            cut_off_at=F("pause__cut_off_at"),
        )
    )


def matching_managers(rights: Rights, search: str) -> QuerySet[Any]:
    """Return the `managers` whose phone, or whose name as the agency knows it, matches."""
    found = managers(rights).alias(search_name=folded("known_name"))
    return found.filter(matching_phone(search, prefix="user__") or matching_name(search))


def _leaves_at(company_id: UUID, user: OuterRef) -> Least:
    """Return an expression for the moment of a person's earliest scheduled exit, or null."""
    theirs = Q(membership__company=company_id, membership__agent_user=user)
    pending = (
        model.objects.filter(theirs, status=ScheduleStatus.PENDING)
        for model in (ScheduledTermination, Resignation)
    )
    return Least(*(Subquery(rows.values("effective_at")) for rows in pending))


def last_heads(company_id: UUID) -> QuerySet[RoleAssignment]:
    """Return the roles of the heads whom the agency cannot lose.

    A head cannot go if every other head is blocked, paused or due to leave.
    """
    heads = RoleAssignment.objects.filter(company=company_id, role=Role.HEAD)
    stays = IsNull(_leaves_at(company_id, OuterRef("user")), True)
    staying = access.live_roles().filter(stays, company=company_id, role=Role.HEAD)
    return heads.filter(~Exists(staying.exclude(user=OuterRef("user"))))


def is_last_head(company_id: UUID, user_id: UUID) -> bool:
    return last_heads(company_id).filter(user=user_id).exists()


def was_only_a_manager(rights: Rights, user_id: UUID, at: datetime) -> bool:
    """Return whether the user is a manager with no membership, or left as one after `at`."""
    held = set(roles(rights).filter(user=user_id).values_list("role", flat=True))
    former = rights.limit(FormerManager.objects.filter(user=user_id, left_at__gt=at))
    return bool(held and Role.AGENT not in held) or former.exists()


def has_worked_in(rights: Rights, user_id: UUID) -> bool:
    """Return whether the user is, or ever was, an agent or a manager of the agency."""
    return (
        rights.limit(Membership.objects.filter(agent_user=user_id)).exists()
        or roles(rights).filter(user=user_id).exists()
        or rights.limit(FormerManager.objects.filter(user=user_id)).exists()
    )
