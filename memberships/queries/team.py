"""Who works in an agency, who did, and what has happened there."""

from datetime import datetime
from typing import TypedDict
from uuid import UUID

from django.db.models import F, FilteredRelation, Q, QuerySet
from django_stubs_ext import WithAnnotations

from memberships import access
from memberships.models import (
    AuditEntry,
    Membership,
    RoleAssignment,
    ScheduledTermination,
    User,
)
from memberships.queries.lookups import one
from memberships.queries.searching import matching, matching_name
from memberships.vocabulary import (
    MANAGER_ROLES,
    ScheduleStatus,
)


class _Outlook(TypedDict):
    terminates_at: datetime | None
    held_up_at: datetime | None


MembershipRow = WithAnnotations[Membership, _Outlook]
"""A membership as it is shown: with the moment of any pending termination."""


def memberships() -> QuerySet[MembershipRow]:
    pending = Q(terminations__status=ScheduleStatus.PENDING)
    return (
        Membership.objects.select_related("agent_user", "company")
        .alias(termination=FilteredRelation("terminations", condition=pending))
        .annotate(
            terminates_at=F("termination__effective_at"), held_up_at=F("termination__blocked_at")
        )
    )


def as_row(membership: Membership) -> MembershipRow:
    """For a membership that an operation returned. One from `memberships` is not read again."""
    if hasattr(membership, "terminates_at"):
        return membership  # type: ignore[return-value]
    return memberships().get(id=membership.id)


def pending_termination(membership: Membership) -> ScheduledTermination | None:
    return membership.terminations.filter(status=ScheduleStatus.PENDING).first()


def roster(
    company_id: UUID, *, status: str = "", search: str = "", as_of: datetime | None = None
) -> QuerySet[MembershipRow]:
    found = memberships().filter(matching(search, prefix="agent_user__"), company=company_id)
    if status:
        found = found.filter(status=status)
    if as_of:
        found = found.filter(Q(left_at=None) | Q(left_at__gt=as_of), joined_at__lte=as_of)
    return found


def latest_membership(company_id: UUID, user_id: UUID) -> MembershipRow:
    return one(roster(company_id).filter(agent_user=user_id).order_by("-joined_at"))


def colleagues(company_id: UUID, *, search: str = "", by_phone: bool = False) -> QuerySet[User]:
    """Who can take work in the agency now. Only a manager may find them by phone."""
    people = User.objects.filter(
        id__in=access.live_roles().filter(company=company_id).values("user")
    )
    return people.filter(matching(search) if by_phone else matching_name(search))


def managers(company_id: UUID) -> QuerySet[RoleAssignment]:
    held = RoleAssignment.objects.filter(company=company_id, role__in=MANAGER_ROLES)
    return held.select_related("user")


def audit_log(
    company_id: UUID,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    **exact: object,
) -> QuerySet[AuditEntry]:
    found = AuditEntry.objects.filter(company=company_id, **exact)
    if since:
        found = found.filter(at__gte=since)
    if until:
        found = found.filter(at__lt=until)
    return found.select_related("actor", "subject")
