"""Who may work in an agency now. `live_roles` is the rule, and all else here follows from it."""

from collections.abc import Collection, Iterable
from datetime import datetime
from functools import cache
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from memberships.errors import NotFound, ValidationFailed
from memberships.models import (
    AgencyKey,
    Company,
    Membership,
    Pause,
    RoleAssignment,
    ScheduledTermination,
    User,
)
from memberships.ports import Seat
from memberships.vocabulary import (
    MANAGER_ROLES,
    MembershipStatus,
    PauseStatus,
    Role,
    ScheduleStatus,
    UserStatus,
)


def withheld(at: datetime | None = None) -> Q:
    """The condition that a `RoleAssignment` is still held, but does not count at `at`.

    `at` is about now, which is the default. A termination stops work at its moment, and a pause
    ends at its own, even if the timers are late.
    """
    overdue = pending_terminations().filter(effective_at__lte=at or Now())
    paused = Pause.objects.filter(lasting(at), user=OuterRef("user"), company=OuterRef("company"))
    return Q(Exists(overdue)) | Q(Exists(paused))


def lasting(at: datetime | None = None, *, prefix: str = "") -> Q:
    """The condition that a `Pause` has not ended."""
    return Q((f"{prefix}status", PauseStatus.PAUSED)) & (
        Q((f"{prefix}until", None)) | Q((f"{prefix}until__gt", at or Now()))
    )


def withheld_roles(*, at: datetime | None = None) -> QuerySet[RoleAssignment]:
    return RoleAssignment.objects.filter(withheld(at))


def live_roles(*, at: datetime | None = None) -> QuerySet[RoleAssignment]:
    """Roles that count: their holder's account is not blocked, and they are not withheld."""
    return _live_roles(at) if at else _live_roles_now().all()


def _live_roles(at: datetime | None = None) -> QuerySet[RoleAssignment]:
    return RoleAssignment.objects.filter(~withheld(at), user__status=UserStatus.ACTIVE)


_live_roles_now = cache(_live_roles)  # Most requests need it, and a copy is far quicker to make.


def is_withheld(user_id: UUID, company_id: UUID) -> bool:
    return withheld_roles().filter(user=user_id, company=company_id).exists()


def seats(company_id: UUID, user_ids: Collection[UUID], *, at: datetime) -> dict[UUID, Seat]:
    """Those of these people who work in the agency at `at`, which is about now.

    The answer stays true for as long as `lock_users` holds them.
    """
    if not user_ids:
        return {}
    active = Membership.objects.filter(
        agent_user=OuterRef("user"), company=company_id, status=MembershipStatus.ACTIVE
    )
    held = live_roles(at=at).filter(company=company_id, user__in=user_ids)
    rows = held.values_list("user", "role", Subquery(active.values("id")))
    managers = {user_id for user_id, role, _membership_id in rows if role in MANAGER_ROLES}
    return {
        user_id: Seat(user_id, membership_id, is_manager=user_id in managers)
        for user_id, _role, membership_id in rows
    }


def pending_terminations() -> QuerySet[ScheduledTermination]:
    """A subquery for a `RoleAssignment`: the pending termination of its holder there."""
    return ScheduledTermination.objects.filter(
        status=ScheduleStatus.PENDING,
        membership__agent_user=OuterRef("user"),
        membership__company=OuterRef("company"),
    )


def managed_companies(user: User) -> QuerySet[Company]:
    roles = live_roles().filter(user=user, role__in=MANAGER_ROLES)
    return Company.objects.filter(id__in=roles.values("company")).order_by("name", "id")


def working_keys() -> QuerySet[AgencyKey]:
    """Those whose maker is a working head of their agency, or an operator."""
    heads = live_roles().filter(
        user=OuterRef("created_by"), company=OuterRef("company"), role=Role.HEAD
    )
    by_operator = Q(created_by__is_superuser=True, created_by__status=UserStatus.ACTIVE)
    return AgencyKey.objects.filter(Q(Exists(heads)) | by_operator, revoked_at=None)


def company_ids(user: User) -> set[UUID]:
    """Where the user works now, as an agent or as a manager."""
    roles = live_roles().filter(user=user, company__isnull=False)
    return set(roles.values_list("company", flat=True))


def membership_ids(user: User) -> list[UUID]:
    active = user.memberships.filter(status=MembershipStatus.ACTIVE)
    return list(active.values_list("id", flat=True))


def active_membership(user_id: UUID, company_id: UUID) -> UUID | None:
    """Even that of a blocked account, or one whose termination is overdue."""
    active = Membership.objects.filter(agent_user=user_id, company=company_id, left_at=None)
    return active.values_list("id", flat=True).first()


def working_agency(user: User, named: UUID | None) -> UUID:
    """The agency that a request is about: the one it names, else the selected one."""
    if chosen := named or user.company_id:
        return chosen
    if user.is_superuser:
        raise ValidationFailed.on("companyId", _("Name the agency."))
    if user.is_key:
        return user.key.company_id
    if not (choices := company_ids(user)):
        raise NotFound(_("You do not work in any agency."))
    # Only agents select an agency, so an office manager of one has nothing to choose.
    if len(choices) == 1 and not membership_ids(user):
        return choices.pop()
    raise choose_agency(choices)


def choose_agency(choices: Iterable[UUID]) -> ValidationFailed:
    ids = sorted(map(str, choices))
    message = _("No agency is selected. Name one of: %(ids)s.") % {"ids": ", ".join(ids)}
    return ValidationFailed.on("companyId", message, choices=ids)
