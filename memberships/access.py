"""Who may do what in an agency, read from the database at the moment of asking."""

from collections.abc import Collection, Iterable
from datetime import datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from memberships.errors import NotFound, PermissionDenied, ValidationFailed
from memberships.models import Company, Membership, RoleAssignment, ScheduledTermination, User
from memberships.ports import Seat
from memberships.vocabulary import MANAGER_ROLES, MembershipStatus, Role, ScheduleStatus, UserStatus
from outbox import db

VIEW_USERS = "identity.users.view"
MANAGE_USERS = "identity.users.manage"
MANAGE_MANAGERS = "identity.managers.manage"
MEMBER = "identity.agency.member"

_PLATFORM = frozenset({"catalog.view", "chessboard.view"})
_AGENCY = _PLATFORM | {MEMBER, "chessboard.book", "crm.processes.work"}
_MANAGER = _AGENCY | {VIEW_USERS, MANAGE_USERS}
_IN_AGENCY: dict[str, frozenset[str]] = {
    Role.AGENT: _AGENCY,
    Role.ADMIN: _MANAGER,
    Role.HEAD: _MANAGER | {MANAGE_MANAGERS},
}

Actor = User
"""The signed-in user, as other contexts may name the type."""


def permissions_of(role: str, *, in_agency: bool) -> frozenset[str]:
    """What a role allows in the agency where it is held, or on the platform at large."""
    if in_agency:
        return _IN_AGENCY.get(role, frozenset())
    return _PLATFORM if role in Role.values else frozenset()


def pending_terminations() -> QuerySet[ScheduledTermination]:
    """A subquery for a `RoleAssignment`: the pending termination of its holder there."""
    return ScheduledTermination.objects.filter(
        status=ScheduleStatus.PENDING,
        membership__agent_user=OuterRef("user"),
        membership__company=OuterRef("company"),
    )


def live_roles() -> QuerySet[RoleAssignment]:
    """Roles that count now. A termination ends them at its moment, even if the timers are late."""
    return RoleAssignment.objects.filter(
        ~Exists(pending_terminations().filter(effective_at__lte=Now())),
        user__status=UserStatus.ACTIVE,
    )


def permissions(actor: User, company_id: UUID) -> frozenset[str]:
    """The platform operator has a head's rights in every agency."""
    if actor.is_superuser:
        known = actor.is_active and Company.objects.filter(id=company_id).exists()
        return _IN_AGENCY[Role.HEAD] if known else frozenset()
    roles = live_roles().filter(user=actor, company=company_id).values_list("role", flat=True)
    return frozenset().union(*(_IN_AGENCY[role] for role in roles))


def require(actor: User, company_id: UUID, permission: str) -> frozenset[str]:
    """Another agency looks exactly like a missing one. Returns all the actor's rights there."""
    held = permissions(actor, company_id)
    if not held:
        raise NotFound
    if permission not in held:
        raise PermissionDenied
    return held


def require_operator(actor: User) -> None:
    if not (actor.is_superuser and actor.is_active):
        raise PermissionDenied


def managed_companies(user: User) -> QuerySet[Company]:
    roles = live_roles().filter(user=user, role__in=MANAGER_ROLES)
    return Company.objects.filter(id__in=roles.values("company")).order_by("name", "id")


def company_ids(user: User) -> set[UUID]:
    """Where the user works now, as an agent or as a manager."""
    roles = live_roles().filter(user=user, company__isnull=False)
    return set(roles.values_list("company", flat=True))


def membership_ids(user: User) -> list[UUID]:
    active = user.memberships.filter(status=MembershipStatus.ACTIVE)
    return list(active.values_list("id", flat=True))


def working_agency(user: User, named: UUID | None) -> UUID:
    """The agency that a request is about: the one it names, else the selected one."""
    if chosen := named or user.company_id:
        return chosen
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


def seats(company_id: UUID, user_ids: Collection[UUID], *, at: datetime) -> dict[UUID, Seat]:
    """Those of these people who work in the agency at `at`, which is about now.

    The answer stays true for as long as `lock_users` holds them.
    """
    if not user_ids:
        return {}
    rows = db.query(
        """
        SELECT held.user_id, membership.id, bool_or(held.role <> 'agent')
        FROM role_assignments held
        JOIN users ON users.id = held.user_id AND users.status = 'Active'
        LEFT JOIN agent_memberships membership ON membership.status = 'Active'
            AND (membership.agent_user_id, membership.company_id) = (held.user_id, held.company_id)
        WHERE held.company_id = %s AND held.user_id = ANY(%s::uuid[]) AND NOT EXISTS (
            SELECT FROM scheduled_terminations
            WHERE membership_id = membership.id AND status = 'Pending' AND effective_at <= %s
        )
        GROUP BY 1, 2
        """,
        [company_id, list(user_ids), at],
    )
    return {row[0]: Seat(*row) for row in rows}


def active_membership(user_id: UUID, company_id: UUID) -> UUID | None:
    """Even that of a blocked account, or one whose termination is overdue."""
    active = Membership.objects.filter(agent_user=user_id, company=company_id, left_at=None)
    return active.values_list("id", flat=True).first()


def is_overdue_to_go(user_id: UUID, company_id: UUID) -> bool:
    """Whether their termination's moment has come, though it has not been carried out."""
    return ScheduledTermination.objects.filter(
        membership__agent_user=user_id,
        membership__company=company_id,
        status=ScheduleStatus.PENDING,
        effective_at__lte=Now(),
    ).exists()


def lock_users(*user_ids: UUID | None) -> dict[UUID, User]:
    """Lock people, and read them afresh. Every change to a person's work starts here.

    Take locks in one order: users by id, companies, invitations and schedules, CRM processes.
    FOR NO KEY UPDATE, because FOR UPDATE deadlocks at commit with deferred foreign keys.
    """
    users = db.fetch(
        User,
        "WHERE id = ANY(%s::uuid[]) ORDER BY id FOR NO KEY UPDATE",
        [db.as_array(filter(None, user_ids))],
    )
    return {user.id: user for user in users}


def lock_actor(actor: User, *others: UUID | None) -> dict[UUID, User]:
    """`lock_users`, refusing an actor who was blocked since the request began."""
    users = lock_users(actor.id, *others)
    if not users[actor.id].is_active:
        raise PermissionDenied(_("Your account is blocked."))
    return users
