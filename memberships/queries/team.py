"""Who works in an agency, who did, and what has happened there."""

from collections.abc import Collection, Sequence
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
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Coalesce, Least, Now, Upper
from django.db.models.lookups import In, IsNull
from django_stubs_ext import WithAnnotations

from memberships import access
from memberships.access import Rights, of_office, of_people
from memberships.models import (
    AuditEntry,
    Card,
    FormerManager,
    HandedWork,
    Invitation,
    JoinRequest,
    Membership,
    Posting,
    Resignation,
    RoleAssignment,
    ScheduledTermination,
    User,
)
from memberships.models.card import UNCLAIMED
from memberships.queries.lookups import one
from memberships.queries.searching import matching_card, matching_name, matching_phone
from memberships.vocabulary import (
    MANAGER_ROLES,
    PostingCause,
    Role,
    ScheduleStatus,
)
from outbox import db

MOVED_OUT = Q(ended_by__in=[PostingCause.TRANSFER, PostingCause.REMOVAL])
"""For postings: the card went on, somewhere else."""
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
"""A membership as it is shown: with the moments of any scheduled exit and any pause."""
CardRow = WithAnnotations[Card, _Outlook]


def memberships() -> QuerySet[MembershipRow]:
    return _memberships().all()


@cache
def _memberships() -> QuerySet[MembershipRow]:
    found = Membership.objects.select_related("agent_user", "company", "card")
    return _with_outlook(found, lasts=Q(left_at=None))


def cards(rights: Rights) -> QuerySet[CardRow]:
    """All the agency's, with those entered by mistake and those whose exit was undone."""
    return rights.limit(card_rows(), in_office=_CARDS)


def card_rows() -> QuerySet[CardRow]:
    """Every agency's."""
    return _cards().all()


def plain_cards(rights: Rights) -> QuerySet[Card]:
    """The same, with nothing joined to them."""
    return rights.limit(Card.objects.all(), in_office=_CARDS)


@cache
def _cards() -> QuerySet[CardRow]:
    found = Card.objects.select_related("agent_user")
    return _with_outlook(found, membership="membership__", lasts=Q(listed_until=None))


def counted_cards(rights: Rights) -> QuerySet[Card]:
    """Those that the agency's figures count."""
    return plain_cards(rights).filter(is_mistake=False, is_withdrawn=False)


def is_on_team() -> Q:
    """For cards. Someone whose first day on paper has yet to come is not, so far."""
    return Q(listed_until=None, listed_from__lte=Now())


def holding_number(rights: Rights, numbers: Collection[str]) -> QuerySet[Card]:
    """The cards of those who have not left, with any of these personnel numbers."""
    working = (
        counted_cards(rights).filter(listed_until=None).alias(number=Upper("personnel_number"))
    )
    return working.filter(number__in=[number.upper() for number in numbers])


def office_at(moment: Any, *, by_name: bool = False, card: str = "") -> Case:
    """For a query of cards: each one's office at a moment, which is a value or one of its fields.

    Its first office reaches back, and its last one forward, since dates on paper may lie outside
    its postings. `card` leads from the query's own model to the card.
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
    """The cards that the agency has marked so, under these numbers or of their holders."""
    holders = User.objects.filter(phone__in=phones)
    theirs = Q(phone__in=phones) | Q(agent_user__in=holders) | Q(former_holder__in=holders)
    return counted_cards(rights).filter(theirs, do_not_rehire=True).order_by("-listed_until")


def ticked_cards(rights: Rights, ids: Collection[UUID]) -> QuerySet[CardRow]:
    """A list names each row by its membership, so that a tick never reaches a later one. A card
    that has none is named by its own id."""
    named = Q(membership__in=ids) | Q(id__in=ids, membership=None)
    return cards(rights).filter(named).select_related("membership").order_by("search_name", "id")


def unclaimed_cards(rights: Rights) -> QuerySet[Card]:
    """Of those who work there and have no membership."""
    return plain_cards(rights).filter(UNCLAIMED)


def likely_doubles(rights: Rights) -> QuerySet[Any]:
    """Those of `unclaimed_cards` whose number an agent has, each with that `agent_id`."""
    agents = plain_cards(rights).filter(
        phone=OuterRef("phone"), listed_until=None, agent_user__isnull=False
    )
    doubled = unclaimed_cards(rights).exclude(phone="").filter(Exists(agents))
    return doubled.annotate(agent_id=Subquery(agents.values("agent_user")[:1]))


def _with_outlook(rows: QuerySet[Any], *, lasts: Q, membership: str = "") -> QuerySet[Any]:
    def pending(relation: str) -> FilteredRelation:
        is_pending = Q((f"{membership}{relation}__status", ScheduleStatus.PENDING))
        return FilteredRelation(f"{membership}{relation}", condition=is_pending)

    here = Q(agent_user__pauses__company=F("company")) & lasts
    paused = here & access.lasting(prefix="agent_user__pauses__")
    return rows.annotate(
        termination=pending("terminations"),
        resignation=pending("resignations"),
        pause=FilteredRelation("agent_user__pauses", condition=paused),
    ).annotate(
        terminates_at=F("termination__effective_at"),
        held_up_at=F("termination__blocked_at"),
        is_agreed=F("termination__by_agreement"),
        resigns_at=F("resignation__effective_at"),
        leaves_at=Least("termination__effective_at", "resignation__effective_at"),
        paused_since=F("pause__since"),
        paused_until=F("pause__until"),
    )


def with_nothing_ahead(membership: Membership) -> None:
    """For one that has no scheduled exit and no pause, so that `as_row` need not read it again."""
    vars(membership).update(dict.fromkeys(_Outlook.__annotations__))


def as_row(membership: Membership) -> MembershipRow:
    """For a membership that an operation returned. One from `memberships` is not read again."""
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


def colleagues(rights: Rights, *, search: str = "") -> QuerySet[Any]:
    """Who can take work in the agency now, each with the `known_name` on their card.

    Only their own manager may find them by phone, or know more than the name: `is_managed`.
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
    """Some of the `colleagues` who have the same office as this card, or like it have none."""
    beside = (
        plain_cards(rights).filter(office=card.office_id, listed_until=None).exclude(id=card.id)
    )
    agents = beside.exclude(agent_user=None).order_by("-listed_from").values_list("agent_user")
    ids = [user_id for (user_id,) in agents[:most]]
    return colleagues(rights).filter(id__in=[*ids, *also]).order_by("known_order", "id")


def first_colleagues(
    rights: Rights, search: str, most: int, after: Sequence[str] | None = None
) -> QuerySet[Any]:
    """`colleagues` in the order of their names, with at least the first `most` of them.

    No index gives that order, since a manager may have no card. So the first cards are found by
    their own index, and the managers join them. `after` is the name and the id to start behind.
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
    """Their roles, each with its holder's `known_name` and the moments of any pause."""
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
        )
    )


def _leaves_at(company_id: UUID, user: OuterRef) -> Least:
    """The moment of a person's earliest scheduled exit from the agency, or null."""
    theirs = Q(membership__company=company_id, membership__agent_user=user)
    pending = (
        model.objects.filter(theirs, status=ScheduleStatus.PENDING)
        for model in (ScheduledTermination, Resignation)
    )
    return Least(*(Subquery(rows.values("effective_at")) for rows in pending))


def last_heads(company_id: UUID) -> QuerySet[RoleAssignment]:
    """The heads who cannot go, since every other is blocked, paused or due to leave."""
    heads = RoleAssignment.objects.filter(company=company_id, role=Role.HEAD)
    stays = IsNull(_leaves_at(company_id, OuterRef("user")), True)
    staying = access.live_roles().filter(stays, company=company_id, role=Role.HEAD)
    return heads.filter(~Exists(staying.exclude(user=OuterRef("user"))))


def is_last_head(company_id: UUID, user_id: UUID) -> bool:
    return last_heads(company_id).filter(user=user_id).exists()


def handed_work(rights: Rights, leaver_id: UUID) -> QuerySet[HandedWork]:
    return rights.limit(HandedWork.objects.filter(leaver=leaver_id), in_office=of_people("leaver"))


def audit_log(
    rights: Rights,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    **exact: object,
) -> QuerySet[AuditEntry]:
    found = rights.limit(AuditEntry.objects.filter(**exact), in_office=_entries_about)
    if access.MANAGE_USERS not in rights and rights.office_ids is not None:
        found = found.annotate(is_by_name_only=Value(True))
    if since:
        found = found.filter(at__gte=since)
    if until:
        found = found.filter(at__lt=until)
    return found


def _entries_about(rights: Rights) -> Q:
    """An office's people, its invitations, and its past periods from files."""

    def naming(key: str, rows: QuerySet[Any]) -> Q:
        ids = rows.values(text=Cast("id", TextField()))
        return Q(In(KT(f"data__{key}"), ids), subject=None)

    invitations = Invitation.objects.filter(office__in=rights.office_ids or ())
    from_files = plain_cards(rights).filter(agent_user=None)
    return (
        Q(subject__in=rights.people())
        | naming("invitationId", invitations)
        | naming("requestId", JoinRequest.objects.filter(requests_of_offices(rights)))
        | naming("cardId", from_files)
    )


def requests_of_offices(rights: Rights) -> Q:
    """An approved request follows its agent to another office, as its invitation does."""
    offices = rights.office_ids
    return Q(invitation=None, office__in=offices) | Q(invitation__office__in=offices)


def membership_at(rights: Rights, user_id: UUID, at: datetime) -> UUID | None:
    """The one that covers this moment."""
    theirs = rights.limit(Membership.objects.filter(agent_user=user_id, joined_at__lte=at))
    return theirs.exclude(left_at__lte=at).values_list("id", flat=True).first()


def was_only_a_manager(rights: Rights, user_id: UUID, at: datetime) -> bool:
    """Whether they are a manager with no membership, or left as one after that moment."""
    held = set(roles(rights).filter(user=user_id).values_list("role", flat=True))
    former = rights.limit(FormerManager.objects.filter(user=user_id, left_at__gt=at))
    return bool(held and Role.AGENT not in held) or former.exists()


def has_worked_in(rights: Rights, user_id: UUID) -> bool:
    """As an agent or as a manager, now or earlier."""
    return (
        rights.limit(Membership.objects.filter(agent_user=user_id)).exists()
        or roles(rights).filter(user=user_id).exists()
        or rights.limit(FormerManager.objects.filter(user=user_id)).exists()
    )
