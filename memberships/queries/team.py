"""Who works in an agency, who did, and what has happened there."""

from collections.abc import Collection
from datetime import datetime
from functools import cache
from typing import Any, TypedDict
from uuid import UUID

from django.db.models import Exists, F, FilteredRelation, OuterRef, Q, QuerySet, Subquery, TextField
from django.db.models.functions import Coalesce, Now, Upper
from django_stubs_ext import WithAnnotations

from memberships import access
from memberships.access import Rights
from memberships.models import (
    AuditEntry,
    Card,
    HandedWork,
    Membership,
    RoleAssignment,
    ScheduledTermination,
    User,
)
from memberships.queries.lookups import one, one_or_none
from memberships.queries.searching import matching_card, matching_name, matching_phone
from memberships.vocabulary import (
    MANAGER_ROLES,
    Role,
    ScheduleStatus,
)
from outbox import db


class _Outlook(TypedDict):
    terminates_at: datetime | None
    held_up_at: datetime | None
    paused_since: datetime | None
    paused_until: datetime | None


MembershipRow = WithAnnotations[Membership, _Outlook]
"""A membership as it is shown: with the moments of any pending termination and any pause."""
CardRow = WithAnnotations[Card, _Outlook]


def memberships() -> QuerySet[MembershipRow]:
    return _memberships().all()


@cache
def _memberships() -> QuerySet[MembershipRow]:
    found = Membership.objects.select_related("agent_user", "company", "card")
    return _with_outlook(found, terminations="terminations", lasts=Q(left_at=None))


def cards(rights: Rights) -> QuerySet[CardRow]:
    """All the agency's, with those entered by mistake and those whose exit was undone."""
    return rights.limit(_cards())


@cache
def _cards() -> QuerySet[CardRow]:
    found = Card.objects.select_related("agent_user")
    return _with_outlook(found, terminations="membership__terminations", lasts=Q(listed_until=None))


def counted_cards(rights: Rights) -> QuerySet[Card]:
    """Those that the agency's figures count."""
    return rights.limit(Card.objects.filter(is_mistake=False, is_withdrawn=False))


def is_on_team() -> Q:
    """For cards. Someone whose first day on paper has yet to come is not, so far."""
    return Q(listed_until=None, listed_from__lte=Now())


def holding_number(rights: Rights, numbers: Collection[str]) -> QuerySet[Card]:
    """The cards of those who have not left, with any of these personnel numbers."""
    working = (
        counted_cards(rights).filter(listed_until=None).alias(number=Upper("personnel_number"))
    )
    return working.filter(number__in=[number.upper() for number in numbers])


def offices(rights: Rights) -> list[str]:
    """It steps through the index from each to the next, where DISTINCT would read every card."""
    rights.require(access.VIEW_USERS)
    following = "SELECT min(office) FROM agent_cards WHERE company_id = %(company)s AND office >"
    found = db.query(
        f"WITH RECURSIVE offices (name) AS ({following} '' UNION ALL"
        f" SELECT ({following} name) FROM offices WHERE name IS NOT NULL)"
        " SELECT name FROM offices WHERE name IS NOT NULL",
        {"company": rights.company_id},
    )
    return [name for (name,) in found]


def _with_outlook(rows: QuerySet[Any], *, terminations: str, lasts: Q) -> QuerySet[Any]:
    pending = Q((f"{terminations}__status", ScheduleStatus.PENDING))
    here = Q(agent_user__pauses__company=F("company")) & lasts
    paused = here & access.lasting(prefix="agent_user__pauses__")
    return rows.annotate(
        termination=FilteredRelation(terminations, condition=pending),
        pause=FilteredRelation("agent_user__pauses", condition=paused),
    ).annotate(
        terminates_at=F("termination__effective_at"),
        held_up_at=F("termination__blocked_at"),
        paused_since=F("pause__since"),
        paused_until=F("pause__until"),
    )


def as_row(membership: Membership) -> MembershipRow:
    """For a membership that an operation returned. One from `memberships` is not read again."""
    if hasattr(membership, "terminates_at"):
        return membership  # type: ignore[return-value]
    return (
        memberships().select_related(None).select_related("company", "card").get(id=membership.id)
    )


def pending_termination(membership: Membership) -> ScheduledTermination | None:
    return one_or_none(membership.terminations.filter(status=ScheduleStatus.PENDING))


def roster(
    rights: Rights, *, status: str = "", search: str = "", as_of: datetime | None = None
) -> QuerySet[MembershipRow]:
    matching = matching_card(rights.company_id, search, prefix="card__")
    found = rights.limit(memberships()).filter(matching)
    if status:
        found = found.filter(status=status)
    if as_of:
        found = found.filter(Q(left_at=None) | Q(left_at__gt=as_of), joined_at__lte=as_of)
    return found


def latest_membership(rights: Rights, user_id: UUID) -> MembershipRow:
    return one(roster(rights).filter(agent_user=user_id).order_by("-joined_at"))


def colleagues(rights: Rights, *, search: str = "") -> QuerySet[Any]:
    """Who can take work in the agency now, each with the `known_name` on their card.

    Only a manager may find them by phone.
    """
    working = rights.limit(access.live_roles(), needs=access.MEMBER).values("user")
    active = Q(cards__company=rights.company_id, cards__listed_until=None)
    ending = _pending_terminations(rights.company_id, OuterRef("pk"))
    people = (
        User.objects.filter(id__in=working)
        .annotate(card=FilteredRelation("cards", condition=active))
        .annotate(
            known_name=Coalesce("card__full_name", "full_name"),
            known_office=F("card__office"),
            known_order=Coalesce("card__search_name", "search_name", output_field=TextField()),
            terminates_at=Subquery(ending.values("effective_at")),
        )
    )
    by_name = matching_name(search, field="known_order")
    return people.filter((access.VIEW_USERS in rights and matching_phone(search)) or by_name)


def count_roles(rights: Rights, *, at_most: int) -> int:
    return rights.limit(RoleAssignment.objects.all())[:at_most].count()


def managers(rights: Rights) -> QuerySet[Any]:
    """Their roles, each with its holder's `known_name` and the moments of any pause."""
    held = rights.limit(RoleAssignment.objects.filter(role__in=MANAGER_ROLES))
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
        )
    )


def scheduled_terminations(rights: Rights) -> QuerySet[ScheduledTermination]:
    pending = ScheduledTermination.objects.filter(status=ScheduleStatus.PENDING)
    return rights.limit(pending, by="membership__company")


def _pending_terminations(company_id: UUID, user: OuterRef) -> QuerySet[ScheduledTermination]:
    return ScheduledTermination.objects.filter(
        status=ScheduleStatus.PENDING, membership__company=company_id, membership__agent_user=user
    )


def counting_on(rights: Rights, user_id: UUID) -> QuerySet[ScheduledTermination]:
    """The scheduled terminations that name this person as a successor."""
    naming = scheduled_terminations(rights).filter(handover__icontains=str(user_id))
    return naming.select_related("membership__card").order_by("effective_at")


def last_heads(company_id: UUID) -> QuerySet[RoleAssignment]:
    """The heads who cannot go, since every other is blocked, paused or due to be terminated."""
    heads = RoleAssignment.objects.filter(company=company_id, role=Role.HEAD)
    is_going = Exists(_pending_terminations(company_id, OuterRef("user")))
    staying = access.live_roles().filter(~is_going, company=company_id, role=Role.HEAD)
    return heads.filter(~Exists(staying.exclude(user=OuterRef("user"))))


def is_last_head(company_id: UUID, user_id: UUID) -> bool:
    return last_heads(company_id).filter(user=user_id).exists()


def handed_work(rights: Rights, leaver_id: UUID) -> QuerySet[HandedWork]:
    return rights.limit(HandedWork.objects.filter(leaver=leaver_id))


def audit_log(
    rights: Rights,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    **exact: object,
) -> QuerySet[AuditEntry]:
    found = rights.limit(AuditEntry.objects.filter(**exact))
    if since:
        found = found.filter(at__gte=since)
    if until:
        found = found.filter(at__lt=until)
    return found
