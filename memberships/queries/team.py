"""An agency's cards and memberships, each with its scheduled exit and its pause."""

from collections.abc import Collection
from datetime import datetime
from functools import cache
from typing import Any, TypedDict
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
    UUIDField,
    Value,
    When,
)
from django.db.models.functions import Coalesce, Least, Now, Upper
from django_stubs_ext import WithAnnotations

from memberships import access
from memberships.access import Rights, of_office, of_people
from memberships.models import (
    Card,
    HandedWork,
    Membership,
    Pause,
    Posting,
    User,
)
from memberships.models.card import COUNTED, UNCLAIMED
from memberships.queries.lookups import one
from memberships.queries.searching import matching_card
from memberships.vocabulary import (
    PostingCause,
    ScheduleStatus,
)

MOVED_OUT = Q(ended_by__in=[PostingCause.TRANSFER, PostingCause.REMOVAL])
"""The condition that a posting ended because its card left the office, not the agency."""
_CARDS = of_office("latest_office")


class _Outlook(TypedDict):
    terminates_at: datetime | None
    held_up_at: datetime | None
    is_agreed: bool | None
    resigns_at: datetime | None
    leaves_at: datetime | None
    """The earlier of `terminates_at` and `resigns_at`."""
    paused_since: datetime | None
    paused_until: datetime | None


MembershipRow = WithAnnotations[Membership, _Outlook]
"""A membership, annotated with the moments of any scheduled exit and any pause."""
CardRow = WithAnnotations[Card, _Outlook]


def memberships() -> QuerySet[MembershipRow]:
    return _memberships().all()


@cache
def _memberships() -> QuerySet[MembershipRow]:
    found = Membership.objects.select_related("agent_user", "company", "card")
    return _with_outlook(found, lasts=Q(left_at=None)).annotate(
        paused_since=F("pause__since"), paused_until=F("pause__until")
    )


def cards(rights: Rights) -> QuerySet[CardRow]:
    """Return the cards that the caller may see, annotated with any scheduled exit and pause.

    That includes cards that were entered by mistake, and those whose exit was undone.
    """
    return rights.limit(card_rows(), in_office=_CARDS)


def card_rows() -> QuerySet[CardRow]:
    """Return the cards of every agency, annotated as in `cards`. It checks no rights."""
    return _cards().all()


def plain_cards(rights: Rights) -> QuerySet[Card]:
    """Return the cards that the caller may see, without the joins and annotations of `cards`."""
    return rights.limit(Card.objects.all(), in_office=_CARDS)


@cache
def _cards() -> QuerySet[CardRow]:
    found = Card.objects.select_related("agent_user", "manager")
    return _with_outlook(found, membership="membership__", lasts=Q(listed_until=None)).annotate(
        paused_since=_of_owners_pause("since"), paused_until=_of_owners_pause("until")
    )


def _of_owners_pause(field: str) -> Case:
    """Return an expression for a field of the current pause of a card's owner.

    The owner may be a manager with no membership, whose pause is read by a subquery instead of a
    join. PostgreSQL reorders at most eight joined tables, and with one more it reads all of an
    agency's cards to find its few open exits.
    """
    theirs = Pause.objects.filter(
        access.lasting(), user=OuterRef("manager"), company=OuterRef("company")
    )
    is_managers = Q(manager__isnull=False, listed_until=None)
    return Case(
        When(is_managers, then=Subquery(theirs.values(field))), default=F(f"pause__{field}")
    )


def counted_cards(rights: Rights) -> QuerySet[Card]:
    """Return the cards that the figures count, which leaves out mistakes and undone exits."""
    return plain_cards(rights).filter(COUNTED)


def is_on_team() -> Q:
    """Return the condition that a card is open and its first day has come."""
    return Q(listed_until=None, listed_from__lte=Now())


def holding_number(rights: Rights, numbers: Collection[str]) -> QuerySet[Card]:
    """Return the open cards that have any of these personnel numbers, ignoring case."""
    working = (
        counted_cards(rights).filter(listed_until=None).alias(number=Upper("personnel_number"))
    )
    return working.filter(number__in=[number.upper() for number in numbers])


def office_at(moment: Any, *, by_name: bool = False, card: str = "") -> Case:
    """Return an expression for the id or, with `by_name`, the name of a card's office at a moment.

    `moment` is a `Value`, or an `F` for one of the card's fields. `card` is the look-up prefix from
    the query's model to the card.

    A card's dates may lie outside its postings, so its first office also covers all earlier time,
    and its last office all later time.
    """
    outer = OuterRef(moment.name) if isinstance(moment, F) else moment
    then = Posting.objects.filter(
        Q(began_by=PostingCause.JOIN) | Q(since__lte=outer),
        ~MOVED_OUT | Q(until__gt=outer),
        card=OuterRef(f"{card}id"),
    )
    posted: Any = Subquery(then.values("office__name" if by_name else "office")[:1])
    return Case(
        When(
            Q((f"{card}transferred_at__gt", moment)),
            then=Coalesce(posted, Value("")) if by_name else posted,
        ),
        default=F(f"{card}office_name" if by_name else f"{card}office"),
        output_field=TextField() if by_name else UUIDField(),
    )


def not_to_rehire(rights: Rights, phones: Collection[str]) -> QuerySet[Card]:
    """Return the "do not rehire" cards that have these numbers or belong to their holders."""
    holders = User.objects.filter(phone__in=phones)
    theirs = Q(phone__in=phones) | Q(agent_user__in=holders) | Q(former_holder__in=holders)
    return counted_cards(rights).filter(theirs, do_not_rehire=True).order_by("-listed_until")


def ticked_cards(rights: Rights, ids: Collection[UUID]) -> QuerySet[CardRow]:
    """Return the cards for the ids of the rows that were ticked in a list.

    A row's id is that of its membership, so a tick never applies to a later membership. A card with
    no membership goes by its own id.
    """
    named = Q(membership__in=ids) | Q(id__in=ids, membership=None)
    return cards(rights).filter(named).select_related("membership").order_by("search_name", "id")


def unclaimed_cards(rights: Rights) -> QuerySet[Card]:
    """Return the open cards that have no membership."""
    return plain_cards(rights).filter(UNCLAIMED)


def likely_doubles(rights: Rights) -> QuerySet[Any]:
    """Return the `unclaimed_cards` that have a current agent's phone, annotated with `agent_id`."""
    agents = plain_cards(rights).filter(
        phone=OuterRef("phone"), listed_until=None, agent_user__isnull=False
    )
    doubled = unclaimed_cards(rights).exclude(phone="").filter(Exists(agents))
    return doubled.annotate(agent_id=Subquery(agents.values("agent_user")[:1]))


def _with_outlook(rows: QuerySet[Any], *, lasts: Q, membership: str = "") -> QuerySet[Any]:
    def pending(relation: str) -> FilteredRelation:
        is_pending = Q((f"{membership}{relation}__status", ScheduleStatus.PENDING))
        return FilteredRelation(f"{membership}{relation}", condition=is_pending)

    is_paused_here = Q(agent_user__pauses__company=F("company")) & lasts
    is_paused_here &= access.lasting(prefix="agent_user__pauses__")
    return rows.annotate(
        termination=pending("terminations"),
        resignation=pending("resignations"),
        pause=FilteredRelation("agent_user__pauses", condition=is_paused_here),
    ).annotate(
        terminates_at=F("termination__effective_at"),
        held_up_at=F("termination__blocked_at"),
        is_agreed=F("termination__by_agreement"),
        resigns_at=F("resignation__effective_at"),
        leaves_at=Least("termination__effective_at", "resignation__effective_at"),
    )


def with_nothing_ahead(membership: Membership) -> None:
    """Mark a membership, in memory, as having no scheduled exit and no pause.

    This saves `as_row` from reading it again.
    """
    vars(membership).update(dict.fromkeys(_Outlook.__annotations__))


def as_row(membership: Membership) -> MembershipRow:
    """Return a membership as a `MembershipRow`, reading it again unless it is already annotated.

    Use it for a membership that an operation returned.
    """
    if hasattr(membership, "terminates_at"):
        return membership  # type: ignore[return-value]
    return (
        memberships().select_related(None).select_related("company", "card").get(id=membership.id)
    )


def roster(
    rights: Rights,
    *,
    status: str = "",
    search: str = "",
    as_of: datetime | None = None,
    office_id: UUID | None = None,
) -> QuerySet[MembershipRow]:
    """Return the agency's memberships that the caller may see and that match the filters.

    With `as_of`, return those that covered that moment, annotated with `office_then`.
    """
    matching = matching_card(rights.company_id, search, prefix="card__")
    found = rights.limit(memberships(), in_office=of_office("card__latest_office")).filter(matching)
    if status:
        found = found.filter(status=status)
    if as_of:
        found = found.filter(Q(left_at=None) | Q(left_at__gt=as_of), joined_at__lte=as_of)
        found = found.annotate(office_then=office_at(Value(as_of), card="card__"))
        found = rights.limit(found, in_office=of_office("office_then"))
    if office_id:
        found = found.filter(**{"office_then" if as_of else "card__office": office_id})
    return found


def latest_membership(rights: Rights, user_id: UUID) -> MembershipRow:
    return one(roster(rights).filter(agent_user=user_id).order_by("-joined_at"))


def handed_work(rights: Rights, leaver_id: UUID) -> QuerySet[HandedWork]:
    return rights.limit(HandedWork.objects.filter(leaver=leaver_id), in_office=of_people("leaver"))


def membership_at(rights: Rights, user_id: UUID, at: datetime) -> UUID | None:
    """Return the id of the user's membership in the agency that covers the moment `at`, if any."""
    theirs = rights.limit(Membership.objects.filter(agent_user=user_id, joined_at__lte=at))
    return theirs.exclude(left_at__lte=at).values_list("id", flat=True).first()
