"""Reads. Other contexts ask here for what must be live or is not in an event."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Model, OuterRef, Prefetch, Q, QuerySet, Subquery
from django.db.models.functions import Now

from memberships import access, phones, ports
from memberships.errors import NotFound
from memberships.models import (
    AuditEntry,
    Company,
    Invitation,
    Membership,
    RoleAssignment,
    ScheduledTermination,
    User,
)
from memberships.vocabulary import (
    MANAGER_ROLES,
    InvitationStatus,
    Role,
    ScheduleStatus,
    UserStatus,
)
from outbox import db

M = TypeVar("M", bound=Model)


def matching_phone(text: str, *, prefix: str = "") -> Q | None:
    """By a phone or a part of one, typed any usual way. None if `text` is neither."""
    if phone := phones.normalise_or_none(text):
        return Q(**{f"{prefix}phone": phone})
    if re.fullmatch(r"[\W\d]*\d[\W\d]*", text):
        digits = re.sub(r"\D", "", text)
        found = Q(**{f"{prefix}phone__digits__contains": digits})
        if digits.startswith("8"):  # the trunk prefix that Russians dial in place of +7
            found |= Q(**{f"{prefix}phone__digits__startswith": f"7{digits[1:]}"})
        return found
    return None


def matching_name(text: str, *, prefix: str = "") -> Q:
    """By parts of a `search_name`, in any order and case, and with е and ё alike."""
    words = text.lower().replace("ё", "е").split()
    return Q(*(Q(**{f"{prefix}search_name__contains": word}) for word in words))


def matching(text: str, *, prefix: str = "") -> Q:
    return matching_phone(text, prefix=prefix) or matching_name(text, prefix=prefix)


def memberships() -> QuerySet[Membership]:
    """With names, and with any pending termination in the list `pending`."""
    pending = ScheduledTermination.objects.filter(status=ScheduleStatus.PENDING)
    return Membership.objects.select_related("agent_user", "company").prefetch_related(
        Prefetch("terminations", pending, to_attr="pending")
    )


def roster(
    company_id: UUID, *, status: str = "", search: str = "", as_of: datetime | None = None
) -> QuerySet[Membership]:
    found = memberships().filter(matching(search, prefix="agent_user__"), company=company_id)
    if status:
        found = found.filter(status=status)
    if as_of:
        found = found.filter(Q(left_at=None) | Q(left_at__gt=as_of), joined_at__lte=as_of)
    return found


def latest_membership(company_id: UUID, user_id: UUID) -> Membership:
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


def invitations(company_id: UUID, *, status: str = "") -> QuerySet[Invitation]:
    overdue = Q(status=InvitationStatus.PENDING, expires_at__lte=Now())
    found = Invitation.objects.filter(company=company_id).annotate(is_overdue=overdue)
    if status == InvitationStatus.EXPIRED:
        return found.filter(overdue | Q(status=status))
    return found.filter(~overdue, status=status) if status else found


def add_deliveries(sent: Collection[Any]) -> None:
    """Give each invitation its `delivery`: how its SMS fared, for as long as it is open."""
    pending = [each.id for each in sent if each.current_status == InvitationStatus.PENDING]
    deliveries = ports.invitation_deliveries(pending)
    for invitation in sent:
        invitation.delivery = deliveries.get(invitation.id)


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(status=InvitationStatus.PENDING, expires_at__gt=Now())


def invitations_to(user: User) -> QuerySet[Invitation]:
    return open_invitations().filter(phone=user.phone).select_related("company")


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


def user(user_id: UUID) -> User:
    return one(User.objects.filter(id=user_id))


def company(company_id: UUID) -> Company:
    return one(Company.objects.filter(id=company_id))


def one(rows: QuerySet[M]) -> M:
    if (found := rows.first()) is None:
        raise NotFound
    return found


@dataclass(frozen=True)
class Contact:
    name: str
    phone: str
    email: str
    language: str
    is_active: bool


def contacts(user_ids: Collection[UUID]) -> dict[UUID, Contact]:
    """A user whom identity does not know is left out."""
    rows = db.query(
        "SELECT id, full_name, phone, email, language, status FROM users"
        " WHERE id = ANY(%s::uuid[])",
        [db.as_array(user_ids)],
    )
    return {
        user_id: Contact(name or phone, phone, email, language, status == UserStatus.ACTIVE)
        for user_id, name, phone, email, language, status in rows
    }


@dataclass(frozen=True)
class Agency:
    name: str
    time_zone: str


def agencies(company_ids: Iterable[UUID]) -> dict[UUID, Agency]:
    rows = Company.objects.filter(id__in=set(company_ids)).values_list("id", "name", "time_zone")
    return {company_id: Agency(name, zone) for company_id, name, zone in rows}


def manager_ids(
    company_ids: Iterable[UUID], roles: Collection[str] = (Role.HEAD,)
) -> dict[UUID, list[UUID]]:
    """Each agency's heads, or other managers, longest-serving first."""
    found: dict[UUID, list[UUID]] = {company_id: [] for company_id in company_ids}
    held = access.live_roles().filter(company__in=list(found), role__in=roles)
    for company_id, user_id in held.order_by("id").values_list("company", "user"):
        found[company_id].append(user_id)
    return found


def termination_moments(membership_ids: Collection[UUID]) -> dict[UUID, datetime]:
    """When each membership was scheduled to end, unless that has been cancelled."""
    return dict(
        db.query(
            "SELECT membership_id, effective_at FROM scheduled_terminations"
            " WHERE membership_id = ANY(%s::uuid[]) AND status <> 'Cancelled'",
            [db.as_array(membership_ids)],
        )
    )


@dataclass(frozen=True)
class Invitee:
    phone: str
    user_id: UUID | None


def invitees(invitation_ids: Collection[UUID]) -> dict[UUID, Invitee]:
    """Whom each invitation is for. One that is no longer open is left out."""
    owner = Subquery(User.objects.filter(phone=OuterRef("phone")).values("id"))
    rows = open_invitations().filter(id__in=invitation_ids).values_list("id", "phone", owner)
    return {invitation_id: Invitee(phone, user_id) for invitation_id, phone, user_id in rows}


def user_ids(search: str) -> QuerySet[Any]:
    """A subquery, for a context that filters its own rows by a person's name or phone."""
    return User.objects.filter(matching(search)).values("id")
