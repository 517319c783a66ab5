"""Who may work in an agency now.

The rule is the SQL function `live_roles(moment)`, in `models/sql`. A role counts unless its holder
is blocked or the role is withheld: by a pause, by a termination or resignation whose moment has
come, or by the agency's closing. It goes by the clock, so it holds even if the timers are late.
"""

from collections.abc import Collection, Iterable
from datetime import datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.expressions import RawSQL
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from memberships.access.callers import Actor
from memberships.errors import CompanyClosed, NotFound, RestoreUnconfirmed, ValidationFailed
from memberships.models import (
    AgencyKey,
    Company,
    Membership,
    RoleAssignment,
    User,
)
from memberships.ports import Seat
from memberships.vocabulary import (
    MANAGER_ROLES,
    WHOLE_AGENCY_ROLES,
    MembershipStatus,
    PauseStatus,
    Role,
    UserStatus,
)
from outbox import db


def live_roles(*, at: datetime | None = None) -> QuerySet[RoleAssignment]:
    """Return the roles that count at `at`, which defaults to the start of the statement.

    `at` must be close to the present.
    """
    return _roles("SELECT id FROM live_roles({})", at)


def withheld_roles(*, at: datetime | None = None) -> QuerySet[RoleAssignment]:
    return _roles("SELECT id FROM held_roles({}) WHERE is_withheld", at)


def idle_roles() -> QuerySet[RoleAssignment]:
    """Return the roles that are held but do not count now, for whatever reason."""
    return RoleAssignment.objects.filter(~Exists(live_roles().filter(pk=OuterRef("pk"))))


def idle_people(company_id: UUID) -> set[UUID]:
    """Return the ids of the users who hold one of the `idle_roles` in an agency.

    It looks for the few withheld roles and blocked users, and does not test every role.
    """
    withheld = "SELECT user_id FROM held_roles() WHERE company_id = %s AND is_withheld"
    blocked = User.objects.filter(status=UserStatus.BLOCKED, roles__company=company_id)
    return {id_ for (id_,) in [*db.query(withheld, [company_id]), *blocked.values_list("id")]}


def _roles(ids: str, at: datetime | None) -> QuerySet[RoleAssignment]:
    chosen = RawSQL(ids.format("%s"), [at]) if at else RawSQL(ids.format(""), [])
    return RoleAssignment.objects.filter(id__in=chosen)


def lasting(at: datetime | None = None, *, prefix: str = "") -> Q:
    """The condition that a `Pause` has not ended. Whether a role counts is for `live_roles`."""
    return Q((f"{prefix}status", PauseStatus.PAUSED)) & (
        Q((f"{prefix}until", None)) | Q((f"{prefix}until__gt", at or Now()))
    )


def is_withheld(user_id: UUID, company_id: UUID) -> bool:
    return withheld_roles().filter(user=user_id, company=company_id).exists()


def seats(company_id: UUID, user_ids: Collection[UUID], *, at: datetime) -> dict[UUID, Seat]:
    """Return a `Seat` for each of these people who may work in the agency at `at`.

    `at` must be close to the present. The answer stays true for as long as `lock_users` holds their
    locks.
    """
    if not user_ids:
        return {}
    active = Membership.objects.filter(
        agent_user=OuterRef("user"), company=company_id, status=MembershipStatus.ACTIVE
    )
    held = live_roles(at=at).filter(company=company_id, user__in=user_ids)
    rows = held.values_list("user", "role", Subquery(active.values("id")))
    managers = {user_id for user_id, role, _membership_id in rows if role in WHOLE_AGENCY_ROLES}
    of_offices = {user_id for user_id, role, _membership_id in rows if role == Role.OFFICE_HEAD}
    return {
        user_id: Seat(user_id, membership_id, user_id in managers, user_id in of_offices)
        for user_id, _role, membership_id in rows
    }


def managed_companies(user: User) -> QuerySet[Company]:
    roles = live_roles().filter(user=user, role__in=MANAGER_ROLES)
    return Company.objects.filter(id__in=roles.values("company")).order_by("name", "id")


def has_heads_rights(user_field: str, moment_field: str) -> Q:
    """Return the condition that a row's user has a head's rights in the row's agency.

    They must be a platform operator, or a working head who has held that role ever since the time
    in `moment_field`. So what a former head made stays stopped when they are appointed again.
    """
    user, moment = OuterRef(user_field), OuterRef(moment_field)
    heads = live_roles().filter(user=user, company=OuterRef("company_id"), role=Role.HEAD)
    heads = heads.filter(Q(given_at=None) | Q(given_at__lte=moment))
    operators = User.objects.filter(id=user, is_superuser=True, status=UserStatus.ACTIVE)
    return Q(Exists(heads)) | Q(Exists(operators))


def is_confirmed() -> Q:
    """Return the condition that a row's agency is not waiting for a head to confirm a restore."""
    return Q(Exists(Company.objects.filter(id=OuterRef("company_id"), restored_to=None)))


def is_revoked_key(user_field: str) -> Q:
    """The condition that a row's user is the account of a key that has been revoked."""
    revoked = User.objects.filter(id=OuterRef(user_field), is_key=True, status=UserStatus.BLOCKED)
    return Q(Exists(revoked))


def require_confirmed(company_id: UUID) -> None:
    if Company.objects.filter(id=company_id).exclude(restored_to=None).exists():
        raise RestoreUnconfirmed


def require_open(company_id: UUID) -> None:
    if Company.objects.filter(id=company_id).exclude(closed_at=None).exists():
        raise CompanyClosed


def working_keys() -> QuerySet[AgencyKey]:
    is_vouched_for = has_heads_rights("created_by", "created_at")
    return AgencyKey.objects.filter(is_vouched_for, is_confirmed(), revoked_at=None)


def company_ids(user: Actor) -> set[UUID]:
    """Return the ids of the agencies where the user works now, as an agent or as a manager."""
    roles = live_roles().filter(user=user.id, company__isnull=False)
    return set(roles.values_list("company", flat=True))


def membership_ids(user: User) -> list[UUID]:
    active = user.memberships.filter(status=MembershipStatus.ACTIVE)
    return list(active.values_list("id", flat=True))


def active_membership(user_id: UUID, company_id: UUID) -> UUID | None:
    """Return the id of the user's Active membership in an agency, or None.

    It is returned even if their account is blocked or their termination is overdue.
    """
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
    # Only agents select an agency, so a manager of one has nothing to choose.
    if len(choices) == 1 and not membership_ids(user):
        return choices.pop()
    raise choose_agency(choices)


def choose_agency(choices: Iterable[UUID]) -> ValidationFailed:
    ids = sorted(map(str, choices))
    message = _("No agency is selected. Name one of: %(ids)s.") % {"ids": ", ".join(ids)}
    return ValidationFailed.on("companyId", message, choices=ids)
