from collections.abc import Collection, Iterable
from typing import Any
from uuid import UUID

from django.db.models import (
    BooleanField,
    Case,
    Exists,
    ExpressionWrapper,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Value,
    When,
)

from consumers.systems.models import Account, Handover, Need, System
from consumers.systems.vocabulary import Finding, Kind
from memberships import queries as identity
from memberships.access import VIEW_OFFICE, Rights
from memberships.vocabulary import WHOLE_AGENCY_ROLES

ACTIVE = Q(closed_at=None)
FORMER = Q(closed_at=None, is_out=True)
"""Accounts whose finding is `Former`. Use it only on a queryset from `with_findings`."""
UNKNOWN = Q(closed_at=None, card_id=None, is_ignored=False)
CONNECTED = ~Q(kind=Kind.MANUAL)
STILL_THEIRS = Q(suggested_card_id=None, is_renamed=False) & ~Q(remote_id="")
"""Accounts that a connected system has listed, with no sign of having passed to someone else."""
MAY_CLOSE = Q(STILL_THEIRS, is_admin=False, is_kept=False, refusal="")
"""Accounts that PIN may close by itself, provided that their system has `closes` on."""
AUTOMATIC = MAY_CLOSE & Q(system__closes_since__isnull=False)
WANTED_CLOSED = ACTIVE & (Q(is_out=True, is_watched=True) | Q(is_pressed=True))
DUE = WANTED_CLOSED & (Q(is_out=True) | Q(card_id=None))
"""Accounts that are wanted closed, except those of people who still work in the agency."""
TO_CLOSE = DUE & AUTOMATIC
TO_REOPEN = Q(
    ~ACTIVE,
    STILL_THEIRS,
    called_at__isnull=False,
    is_out=False,
    is_on_open_card=True,
    refusal="",
    system__closes_since__isnull=False,
)
"""Accounts that PIN closed for an exit or a cut-off that has since been undone."""


def systems(rights: Rights) -> QuerySet[System]:
    rights.require(VIEW_OFFICE)
    return System.objects.filter(company_id=rights.company_id).order_by("name", "id")


def accounts(rights: Rights) -> QuerySet[Any]:
    """Return the accounts that the caller may see, with their findings.

    The head of an office sees only their own people's.
    """
    return rights.limit(with_findings(rights.company_id), in_office=_of_own_people)


def with_findings(company_id: UUID) -> QuerySet[Any]:
    """Return all the agency's accounts, annotated with `finding` and `is_automatic`.

    A filter can also use `is_out`, which is true if the account's person has left, is cut off, or
    has an exit whose moment has come, and `is_on_open_card`.
    """
    found = Account.objects.filter(company_id=company_id).select_related("system")
    found = found.alias(
        is_out=Exists(shut_out(company_id)), is_on_open_card=Exists(open_card(company_id))
    )
    return found.annotate(
        is_automatic=ExpressionWrapper(AUTOMATIC, BooleanField()),
        finding=Case(
            When(~ACTIVE, then=Value(Finding.CLOSED.value)),
            When(is_ignored=True, then=Value(Finding.IGNORED.value)),
            When(card_id=None, then=Value(Finding.UNKNOWN.value)),
            When(is_out=True, then=Value(Finding.FORMER.value)),
            default=Value(Finding.IN_USE.value),
        ),
    )


def former(rights: Rights) -> QuerySet[Any]:
    """Return former staff's active accounts, annotated with `out_since`, earliest first."""
    theirs = identity.agency_cards(rights.company_id).filter(id=OuterRef("card_id"))
    since = Subquery(theirs.values_list(identity.out_since(rights.company_id)))
    found = accounts(rights).filter(FORMER).annotate(out_since=since)
    return found.order_by("out_since", "card_id", "system__name", "id")


def open_needs(company_id: UUID) -> QuerySet[Need]:
    """Return the unsettled needs of people who may work and have no active account there."""
    theirs = Account.objects.filter(ACTIVE, system=OuterRef("system"), card_id=OuterRef("card_id"))
    at_work = open_card(company_id)
    unsettled = Need.objects.filter(system__company_id=company_id, is_settled=False)
    return unsettled.filter(Exists(at_work), ~Exists(shut_out(company_id)), ~Exists(theirs))


def needs(rights: Rights) -> QuerySet[Need]:
    found = open_needs(rights.company_id).select_related("system")
    return rights.limit(found, by="system__company_id", in_office=_of_own_people)


def owners(found: Collection[System]) -> dict[UUID, UUID | None]:
    """Return each system's owner, by system id.

    While the owner is not a working manager of the whole agency, the longest-serving head stands
    in.
    """
    company_ids = {system.company_id for system in found}
    managers = identity.manager_ids(company_ids, WHOLE_AGENCY_ROLES)
    absent = {s.id: s.company_id for s in found if s.owner_id not in managers[s.company_id]}
    heads = identity.manager_ids(absent.values())
    stand_ins = {id_: next(iter(heads[company_id]), None) for id_, company_id in absent.items()}
    return {system.id: stand_ins.get(system.id, system.owner_id) for system in found}


def add_cards(rights: Rights, rows: Iterable[Any]) -> None:
    """Set `card` and `suggested` on each row, from its `card_id` and any `suggested_card_id`."""
    named = [(row, row.card_id, getattr(row, "suggested_card_id", None)) for row in rows]
    cards = identity.plain_cards(rights).in_bulk(
        {id_ for _row, *ids in named for id_ in ids} - {None}
    )
    for row, card_id, suggested_id in named:
        row.card, row.suggested = cards.get(card_id), cards.get(suggested_id)


def handovers(rights: Rights) -> QuerySet[Handover]:
    found = Handover.objects.select_related("account__system").order_by("created_at", "id")
    return rights.limit(found, in_office=_of_own_people)


def open_card(company_id: UUID) -> QuerySet[Any]:
    """Return a subquery for the card that the outer row's `card_id` names, if it has not ended."""
    return identity.agency_cards(company_id).filter(id=OuterRef("card_id"), listed_until=None)


def shut_out(company_id: UUID) -> QuerySet[Any]:
    return identity.shut_out_cards(company_id).filter(id=OuterRef("card_id"))


def _of_own_people(rights: Rights) -> Q:
    return Q(card_id__in=identity.plain_cards(rights).values("id"))
