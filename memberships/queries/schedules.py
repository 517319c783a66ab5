"""Exits that are set for a later moment: terminations and resignations."""

from collections.abc import Collection
from datetime import datetime
from functools import cache
from typing import Any
from uuid import UUID

from django.db.models import BooleanField, Count, Exists, ExpressionWrapper, OuterRef, Q, QuerySet
from django.db.models.expressions import Combinable
from django.db.models.functions import Now

from memberships.access import Rights, of_office
from memberships.models import (
    BatchLine,
    Membership,
    Resignation,
    ScheduledExit,
    ScheduledTermination,
    TerminationBatch,
)
from memberships.queries.lookups import one_or_none
from memberships.vocabulary import ScheduleStatus

_PENDING = Q(status=ScheduleStatus.PENDING)
_KINDS = (Resignation, ScheduledTermination)
"""The two kinds of scheduled exit, in order: if their moments are equal, the resignation wins."""


def pending_termination(membership: Membership) -> ScheduledTermination | None:
    return one_or_none(membership.terminations.filter(_PENDING))


def pending_resignation(membership: Membership) -> Resignation | None:
    return one_or_none(membership.resignations.filter(_PENDING))


def pending_exits(membership: Membership) -> list[ScheduledExit]:
    """Return a membership's pending exits, of which there is at most one of each kind.

    The first is the one that takes effect.
    """
    both: list[Any] = [pending_resignation(membership), pending_termination(membership)]
    return sorted(filter(None, both), key=_moment)


@cache
def has_pending_exit() -> Combinable:
    """Return an expression for whether a membership has a pending resignation or termination."""
    notices, terminations = (
        Exists(kind.objects.filter(_PENDING, membership=OuterRef("pk"))) for kind in _KINDS
    )
    return ExpressionWrapper(notices | terminations, BooleanField())


def scheduled_terminations(rights: Rights) -> QuerySet[ScheduledTermination]:
    return _pending_in(rights, ScheduledTermination)


def scheduled_resignations(rights: Rights) -> QuerySet[Resignation]:
    return _pending_in(rights, Resignation)


def scheduled_exits(rights: Rights, *which: Q, most: int | None = None) -> list[ScheduledExit]:
    """Return the agency's pending resignations and terminations, soonest first.

    Each comes with its membership and card already loaded.
    """
    found: list[ScheduledExit] = []
    for kind in _KINDS:
        pending = _pending_in(rights, kind).filter(*which).select_related("membership__card")
        found += pending.order_by("effective_at", "id")[:most]
    return sorted(found, key=_moment)[:most]


def counting_on(rights: Rights, user_ids: Collection[UUID]) -> list[ScheduledExit]:
    """Return the pending exits that name any of these users as a successor."""
    return (
        scheduled_exits(rights, Q(handover__regex="|".join(map(str, user_ids)))) if user_ids else []
    )


def batches(rights: Rights) -> QuerySet[TerminationBatch]:
    """Return the unexpired termination batches. The head of an office gets only their own."""
    kept = TerminationBatch.objects.filter(expires_at__gt=Now())
    return rights.limit(kept, in_office=lambda rights: Q(created_by=rights.head_id))


def unfinished_batches(rights: Rights) -> QuerySet[Any]:
    """Return pairs of a batch's id and the number of its people who are still to be terminated.

    Those are the people who still work in the agency and have no termination scheduled. A batch
    with none is left out.
    """
    scheduled = ScheduledTermination.objects.filter(_PENDING, membership=OuterRef("membership"))
    lines = BatchLine.objects.filter(
        ~Q(is_settled=True, refusal=""),
        ~Exists(scheduled),
        batch__in=batches(rights),
        card__listed_until=None,
    )
    return lines.values_list("batch").annotate(Count("id")).order_by("batch__created_at")


def termination_moments(membership_ids: Collection[UUID]) -> dict[UUID, datetime]:
    """Return the moment at which each membership is or was scheduled to end, by id.

    Both resignations and terminations count, unless they were cancelled. The earliest wins.
    """
    standing = Q(membership__in=membership_ids) & ~Q(status=ScheduleStatus.CANCELLED)
    notices, terminations = (
        kind.objects.filter(standing).values_list("membership", "effective_at") for kind in _KINDS
    )
    return dict(notices.union(terminations, all=True).order_by("-effective_at"))


def notice_moments(membership_ids: Collection[UUID]) -> dict[UUID, datetime]:
    """Return the moment of each membership's pending resignation, for those that have one."""
    pending = Resignation.objects.filter(_PENDING, membership__in=membership_ids)
    return dict(pending.values_list("membership", "effective_at"))


def count_overdue_exits() -> int:
    """Count the scheduled exits whose moment has passed, and that have not been carried out."""
    return sum(kind.objects.filter(_PENDING, effective_at__lt=Now()).count() for kind in _KINDS)


def _pending_in(rights: Rights, kind: Any) -> QuerySet[Any]:
    pending, in_office = kind.objects.filter(_PENDING), of_office("membership__card__office")
    return rights.limit(pending, by="membership__company", in_office=in_office)


def _moment(schedule: ScheduledExit) -> datetime:
    return schedule.effective_at
