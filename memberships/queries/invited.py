"""Invitations, as their sender and their addressee see them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import Case, CharField, F, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce, Now
from django.db.models.lookups import IsNull

from memberships import access, ports
from memberships.lib import phones
from memberships.models import (
    Invitation,
    Membership,
    User,
)
from memberships.queries.searching import matching
from memberships.schema import folded
from memberships.vocabulary import (
    InvitationStatus,
    Role,
)


def among_sent(rights: access.Rights, rows: QuerySet[Invitation]) -> QuerySet[Invitation]:
    """Filter invitations to those of the agency that the caller may see."""
    return rights.limit(rows, in_office=access.of_office("office"))


def invitations(rights: access.Rights, *, status: str = "") -> QuerySet[Invitation]:
    found = _with_lapse(among_sent(rights, Invitation.objects.all()))
    return (
        found.alias(shown=Coalesce("lapsed_as", "status")).filter(shown=status) if status else found
    )


def lapsed_invitations() -> QuerySet[Invitation]:
    """Return the pending invitations that the timers have yet to mark as expired or revoked."""
    return _with_lapse(
        Invitation.objects.filter(_is_overdue() | _is_orphaned(), status=InvitationStatus.PENDING)
    )


def _is_overdue() -> Q:
    return Q(expires_at__lte=Now())


def _is_orphaned() -> Q:
    """Return the condition that an invitation is to be a manager and its sender cannot appoint one.

    It stays true if the sender lost the head's role and has been given it again.
    """
    return ~Q(role=Role.AGENT) & ~access.has_heads_rights("created_by_user_id", "created_at")


def _with_lapse(rows: QuerySet[Invitation]) -> QuerySet[Any]:
    return rows.annotate(
        lapsed_as=Case(
            When(~Q(status=InvitationStatus.PENDING), then=None),
            When(_is_overdue(), then=Value(InvitationStatus.EXPIRED.value)),
            When(_is_orphaned(), then=Value(InvitationStatus.REVOKED.value)),
            output_field=CharField(),
        )
    )


def add_deliveries(sent: Collection[Any]) -> None:
    """Set `delivery` on each invitation to the state of its SMS, or to None if it is not open."""
    pending = [each.id for each in sent if each.current_status == InvitationStatus.PENDING]
    deliveries = ports.invitation_deliveries(pending)
    for invitation in sent:
        invitation.delivery = deliveries.get(invitation.id)


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(
        ~_is_overdue(), ~_is_orphaned(), status=InvitationStatus.PENDING
    )


def invited_with_no_card(rights: access.Rights, search: str) -> QuerySet[Invitation]:
    """Return the open invitations that match a search and are for no card, newest first."""
    sent = among_sent(rights, open_invitations()).filter(for_card=None, reinstates=None)
    found = sent.alias(search_name=folded("full_name")).filter(matching(search))
    return found.order_by("-created_at")


def addressed_to(user: User) -> Q:
    """Return the condition that an invitation is for this user.

    A reinstatement is for its agent. Any other invitation is for whoever has its number, unless it
    was made for an earlier holder of that number.
    """
    theirs = Membership.objects.filter(agent_user=user)
    return Q(reinstates=None, former_holder=None, phone=user.phone) | Q(reinstates__in=theirs)


def invitations_to(user: User) -> QuerySet[Invitation]:
    return open_invitations().filter(addressed_to(user)).select_related("company")


@dataclass(frozen=True)
class Invitee:
    phone: str
    user_id: UUID | None
    reinstated_membership_id: UUID | None = None
    is_on_team: bool = False
    """Whether the invitation is for a card that the agency already has."""


def invitees(invitation_ids: Collection[UUID]) -> dict[UUID, Invitee]:
    """Return the addressee of each invitation, by id. Those no longer open are left out."""
    owner = Subquery(User.objects.filter(phone=OuterRef("phone")).values("id"))
    rows = (
        open_invitations()
        .filter(id__in=invitation_ids)
        .values_list(
            "id",
            Coalesce("reinstates__agent_user__phone", "phone"),
            Coalesce("reinstates__agent_user", owner),
            "reinstates",
            IsNull(F("for_card"), False),
        )
    )
    return {invitation_id: Invitee(*who) for invitation_id, *who in rows}


def invited_names(invitation_ids: Collection[UUID]) -> dict[UUID, str]:
    """Return the name and the phone that the agency wrote on each invitation, by id."""
    rows = Invitation.objects.filter(id__in=invitation_ids).values_list("id", "full_name", "phone")
    return {id_: f"{name} {phones.display(phone)}".strip() for id_, name, phone in rows}


def invited_offices(invitation_ids: Collection[UUID]) -> dict[UUID, UUID | None]:
    return dict(Invitation.objects.filter(id__in=invitation_ids).values_list("id", "office"))


def is_invited(phone: str) -> bool:
    to_it = Q(phone=phone) | Q(reinstates__in=Membership.objects.filter(agent_user__phone=phone))
    return open_invitations().filter(to_it).exists()


def latest_invitation(user: User) -> Invitation | None:
    """Return the user's latest invitation, whatever its status.

    An invitation that an earlier holder of the number answered does not count.
    """
    answered = Q(status__in=[InvitationStatus.ACCEPTED, InvitationStatus.DECLINED])
    theirs = Invitation.objects.filter(
        addressed_to(user), ~answered | Q(updated_by_user_id=user.id)
    )
    return _with_lapse(theirs).select_related("company").order_by("created_at").last()
