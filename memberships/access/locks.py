"""The lock on a person, which every change to their work takes first."""

from uuid import UUID

from django.utils.translation import gettext as _

from memberships.errors import PermissionDenied
from memberships.models import User


def lock_users(*user_ids: UUID | None) -> dict[UUID, User]:
    """Lock people, and read them afresh. Every change to a person's work starts here.

    Take locks in one order: users by id, companies, invitations and schedules, CRM processes.
    FOR NO KEY UPDATE, because FOR UPDATE deadlocks at commit with deferred foreign keys.
    """
    users = User.objects.filter(id__in=[user_id for user_id in user_ids if user_id])
    return {user.id: user for user in users.order_by("id").select_for_update(no_key=True)}


def lock_actor(actor: User, *others: UUID | None) -> dict[UUID, User]:
    """`lock_users`, refusing an actor who was blocked since the request began.

    A key is nobody that anything can be done to, so it is left out unless it is the actor.
    """
    users = lock_users(actor.id, *others)
    users = {id_: user for id_, user in users.items() if id_ == actor.id or not user.is_key}
    if not users[actor.id].is_active:
        raise PermissionDenied(_("Your account is blocked."))
    users[actor.id].has_outside_factor = actor.has_outside_factor
    return users
