"""Join links, and requests to join."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from memberships import access
from memberships.errors import NotFound
from memberships.lib import encryption
from memberships.models import (
    Card,
    FormerManager,
    JoinLink,
    JoinRequest,
    Pause,
    ScheduledTermination,
)
from memberships.queries.audit_entries import requests_of_offices
from memberships.queries.team import counted_cards
from memberships.vocabulary import LeaveReason, PauseStatus, RequestStatus


@dataclass(frozen=True)
class PastPeriod:
    since: datetime | None
    """The start of the period, or None for a manager who had no card."""
    until: datetime
    reason: str | None
    """How the period ended, as a value of `ExitGround`, if that is known."""
    was_paused: bool = False
    """Whether the person was paused when the period ended."""
    was_to_be_terminated: bool = False
    """Whether the person left by choice, after a termination had been scheduled for later."""
    has_first_day: bool = True
    """If not, `since` is only the moment from which its card counts."""


def join_links(rights: access.Rights) -> QuerySet[JoinLink]:
    found = JoinLink.objects.select_related("office")
    return rights.limit(found, in_office=access.of_office("office"))


def join_link(token: str) -> JoinLink:
    for link in JoinLink.objects.select_related("company", "office").filter(
        digest=encryption.digest(token)
    ):
        return link
    raise NotFound(_("This link no longer works. Ask the agency for a new one."))


def join_requests(rights: access.Rights, *, status: str = "") -> QuerySet[JoinRequest]:
    found = rights.limit(JoinRequest.objects.all(), in_office=requests_of_offices)
    if status == RequestStatus.PENDING:
        return found.filter(is_open_request())
    if status == RequestStatus.EXPIRED:
        return found.filter(is_lapsed_request() | Q(status=status))
    return found.filter(status=status) if status else found


def is_open_request() -> Q:
    return Q(status=RequestStatus.PENDING, expires_at__gt=Now())


def is_lapsed_request() -> Q:
    """Return the condition that a request has expired, though the timers have yet to record it."""
    return Q(status=RequestStatus.PENDING, expires_at__lte=Now())


def add_history(rights: access.Rights, requests: Collection[Any]) -> None:
    """Set `history` on each request to the person's earlier periods in the agency, latest first.

    That includes periods from the agency's own files, but none outside the caller's offices.
    """
    users, phones = [r.user_id for r in requests], [r.phone for r in requests]
    theirs = Q(agent_user__in=users) | Q(former_holder__in=users)
    theirs |= Q(agent_user=None, former_holder=None, phone__in=phones)
    periods: list[tuple[object, PastPeriod]] = [
        (
            card.agent_user_id or card.former_holder_id or card.phone,
            PastPeriod(
                card.listed_from,
                card.listed_until,
                card.listed_reason or None,
                card.was_paused,
                card.was_to_be_terminated,
                card.has_first_day,
            ),
        )
        for card in _with_how_it_ended(counted_cards(rights).filter(theirs))
        if card.listed_until
    ]
    if rights.office_ids is None:
        managers = rights.limit(FormerManager.objects.filter(user__in=users))
        periods += [(each.user_id, PastPeriod(None, each.left_at, None)) for each in managers]
    periods.sort(key=lambda pair: pair[1].until, reverse=True)
    for request in requests:
        request.history = [
            period
            for whose, period in periods
            if whose in (request.user_id, request.phone)
            and (period.since or period.until) < request.created_at
        ]


def _with_how_it_ended(cards: QuerySet[Card]) -> QuerySet[Any]:
    """Annotate cards with `was_paused` and `was_to_be_terminated`.

    Without them, someone could hide a pause or a termination behind "Left by choice" by leaving
    first.
    """
    pauses = Pause.objects.filter(
        user=OuterRef("agent_user"),
        company=OuterRef("company"),
        status=PauseStatus.ENDED_BY_EXIT,
        since__range=(OuterRef("membership__joined_at"), OuterRef("membership__updated_at")),
    )
    later = ScheduledTermination.objects.filter(
        membership=OuterRef("membership"),
        membership__leave_reason=LeaveReason.SELF_LEAVE,
        effective_at__gt=F("membership__left_at"),
        by_agreement=False,
    )
    return cards.annotate(was_paused=Exists(pauses), was_to_be_terminated=Exists(later))
