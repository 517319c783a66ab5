"""Finds all the data that is held about a person, for their export and their erasure."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any
from uuid import UUID

from axes.models import AccessLog
from django.db.models import F, Q, QuerySet

from memberships.audit import Action
from memberships.models import (
    AuditEntry,
    Card,
    FormerManager,
    HandedWork,
    Invitation,
    IssuedItem,
    Membership,
    OidcLink,
    Posting,
    Resignation,
    ScheduledTermination,
    User,
)
from memberships.models.card import UNCLAIMED, audit_keys, card_fields
from memberships.ports import personal_data
from memberships.vocabulary import InvitationStatus

_EARLIEST, _LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
_NOT_THEIRS = {"deal", "formerUserId", *audit_keys("do_not_rehire")}
"""The keys of an audit entry's data that are left out of a person's export.

A deal's title may name a client, and only the agency may see its "do not rehire" mark.
"""
_CARD = ["company_id", "membership_id", "seen_name", "office_name", "by_agreement"]
_CARD += [name for name in card_fields() if name not in ("is_mistake", "do_not_rehire")]


@dataclass(frozen=True)
class HeldNumber:
    phone: str
    since: datetime
    until: datetime


def numbers(user: User) -> list[HeldNumber]:
    """Return each phone number that the user has had, and when, oldest first.

    The first number counts as theirs from the moment that its previous holder gave it up.
    """
    changes = AuditEntry.objects.filter(action=Action.PHONE_CHANGED).order_by("id")
    own = list(changes.filter(subject=user))
    phones = [*(change.data["oldPhone"] for change in own), user.phone]
    let_go = changes.filter(
        data__has_key="oldPhone", data__oldPhone=phones[0], at__lt=user.created_at
    ).last()
    moments = [let_go.at if let_go else _EARLIEST, *(change.at for change in own), _LATEST]
    return [HeldNumber(phone, *span) for phone, span in zip(phones, pairwise(moments), strict=True)]


def unshared_numbers(user: User, held: list[HeldNumber], theirs: QuerySet[Invitation]) -> set[str]:
    """Return the user's present number, and their earlier ones that nobody else has used since.

    `theirs` is the user's invitations.
    """
    found = {user.phone}
    for number in held[:-1]:
        by_it = Q(phone=number.phone)
        others: list[QuerySet[Any]] = [
            User.objects.filter(by_it).exclude(id=user.id),
            Card.objects.filter(by_it).exclude(Q(id__in=cards(user)) | Q(former_holder=user)),
            Invitation.objects.filter(by_it, created_at__gt=number.until).exclude(
                id__in=theirs.values("id")
            ),
        ]
        if not any(rows.exists() for rows in others):
            found.add(number.phone)
    return found


def invitations(user: User, held: list[HeldNumber]) -> QuerySet[Invitation]:
    """Return the invitations that were open to a number while the user had it.

    The user's reinstatements are included too.
    """
    was_open = Q(status=InvitationStatus.PENDING) | Q(updated_at__gte=held[-1].since)
    answered = Q(status__in=[InvitationStatus.ACCEPTED, InvitationStatus.DECLINED])
    not_by_another = ~answered | Q(updated_by_user_id=user.id)
    to_present_number = Q(was_open, not_by_another, _under_number_of(user), reinstates=None)
    # As a list, since a subquery under OR would have the whole table read.
    theirs = list(Membership.objects.filter(agent_user=user).values_list("id", flat=True))
    return Invitation.objects.filter(
        to_present_number | Q(former_holder=user) | Q(reinstates__in=theirs)
    )


def cards(user: User) -> QuerySet[Card]:
    """Return the user's own cards, and the ended cards with no account under a number of theirs."""
    theirs = Q(agent_user=user) | Q(manager=user) | _written_about(user) & ~UNCLAIMED
    return Card.objects.filter(theirs)


def card_ids_of(user_id: UUID) -> list[UUID]:
    return list(cards(User.objects.get(id=user_id)).values_list("id", flat=True))


def open_cards_under_number(user: User) -> QuerySet[Card]:
    """Return the open cards with no account that are under a number of the user's.

    They are kept apart from `cards`, because a number does not prove that a card is about this
    user, and the agencies still need them.
    """
    return Card.objects.filter(UNCLAIMED, _written_about(user))


def _written_about(user: User) -> Q:
    return Q(_under_number_of(user) | Q(former_holder=user), agent_user=None, manager=None)


def _under_number_of(user: User) -> Q:
    return Q(phone__in=[user.phone] if user.phone else [], former_holder=None)


def sign_ins(held: list[HeldNumber]) -> Q:
    """Return the condition that a django-axes row is for one of these numbers while it was held."""
    spans = (Q(username=n.phone, attempt_time__range=(n.since, n.until)) for n in held)
    return Q(*spans, _connector=Q.OR)


def export(user: User) -> dict[str, Any]:
    """Return all that is held about the user, without deal titles or other people's details."""
    held, agency = numbers(user), {"company_name": F("company__name")}
    profile = (
        "id",
        "external_id",
        "phone",
        "full_name",
        "email",
        "email_confirmed",
        "language",
        "type",
        "status",
        "company_id",
        "created_at",
        "last_login",
        "has_second_factor",
    )
    # What was written for a period that was entered by mistake may be about someone else.
    mistakes = list(cards(user).filter(is_mistake=True).values_list("id", "membership__invitation"))
    not_theirs = {str(id_) for pair in mistakes for id_ in pair if id_}
    entries = [
        entry
        for entry in AuditEntry.objects.filter(subject=user).order_by("id")
        if not_theirs.isdisjoint([entry.data.get("cardId"), entry.data.get("invitationId")])
    ]
    lists: dict[str, Any] = {
        "roles": user.roles.values("role", "scope", "company_id", "office_ids"),
        "memberships": user.memberships.order_by("joined_at").values(
            "id", "company_id", "status", "joined_at", "left_at", "leave_reason", **agency
        ),
        "cards": cards(user).exclude(id__in=not_theirs).order_by("listed_from").values(*_CARD),
        "postings": Posting.objects.filter(card__in=cards(user).exclude(id__in=not_theirs))
        .order_by("since")
        .values("office_id", "since", "until", office_name=F("office__name")),
        "former_manager_of": FormerManager.objects.filter(user=user).values(
            "company_id", "full_name", "phone", "left_at"
        ),
        "pauses": user.pauses.values("company_id", "status", "since", "until", "ended_at", "note"),
        "terminations": ScheduledTermination.objects.filter(membership__agent_user=user).values(
            "membership_id", "status", "effective_at", "note", "left_because"
        ),
        "resignations": Resignation.objects.filter(membership__agent_user=user).values(
            "membership_id", "status", "effective_at", "left_because"
        ),
        "decisions": user.decisions.order_by("made_at").values(
            "company_id", "kind", "role", "made_at"
        ),
        "items": IssuedItem.objects.filter(card__in=cards(user)).values(
            "name", "status", "closed_at", membership_id=F("card__membership")
        ),
        "invitations": invitations(user, held)
        .exclude(id__in=not_theirs)
        .values(
            "company_id", "phone", "full_name", "role", "status", "card", "created_at", **agency
        ),
        "join_requests": user.join_requests.order_by("created_at").values(
            "company_id", "full_name", "phone", "status", "created_at", "closed_at", **agency
        ),
        "proofs": user.proofs.order_by("created_at").values(
            "shows", "membership_id", "has_statistics", "times_opened", "created_at"
        ),
        "handed_over": HandedWork.objects.filter(leaver=user).values("company_id", "kind", "at"),
        "outside_links": OidcLink.objects.filter(user=user).values("issuer", "subject"),
        "consents": user.consents.values("company_id", "policy_url", "at"),
        "sign_ins": AccessLog.objects.filter(sign_ins(held)).values(
            "attempt_time", "ip_address", "user_agent"
        ),
        "audit_log": [
            {
                "at": entry.at,
                "action": entry.action,
                "company_id": entry.company_id,
                "details": {
                    key: value for key, value in entry.data.items() if key not in _NOT_THEIRS
                },
            }
            for entry in entries
        ],
    }
    for more in personal_data.send(personal_data.exporting, user_id=user.id):
        lists |= more
    found = {name: list(rows) for name, rows in lists.items()}
    for sent in found["invitations"]:
        if sent["status"] != InvitationStatus.ACCEPTED:  # Its number may have been mistyped.
            sent |= {"full_name": "", "card": {}}
    for card in found["cards"]:
        card["office"] = card.pop("office_name")
    return _camel_case({"profile": {name: getattr(user, name) for name in profile}, **found})


def _camel_case(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            re.sub("_(.)", lambda m: m[1].upper(), k): v if k == "metadata" else _camel_case(v)
            for k, v in value.items()
        }
    return list(map(_camel_case, value)) if isinstance(value, list) else value
