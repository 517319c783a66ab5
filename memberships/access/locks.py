"""How every operation begins: it locks the people concerned, and authorises the actor."""

from collections.abc import Iterable
from uuid import UUID

from django.utils.translation import gettext as _

from memberships.access.callers import Actor
from memberships.access.rights import Rights, require, require_operator
from memberships.errors import PermissionDenied
from memberships.models import User
from outbox import db, waits

Locked = dict[UUID, User]
"""Users by id, as read under the lock. An id that matches no user is left out."""


def authorise(
    actor: Actor, company_id: UUID, permission: str, people: Iterable[UUID | None] = ()
) -> tuple[Rights, Locked]:
    """Lock the actor and these people, for a step that needs a permission in an agency.

    The rights are checked before the lock, so that a stranger holds nobody up, and again under it,
    since they may have been taken away during the wait. `people` is read between the two.
    """
    require(actor, company_id, permission)
    users = lock_actor(actor, *people)
    return require(actor, company_id, permission), users


def authorise_operator(actor: Actor | None, *people: UUID) -> Locked:
    """Lock the actor and these people, for a step that only a platform operator may take.

    An actor of None stands for someone at the server's shell, and is not checked.
    """
    if actor is None:
        return lock_users(*people)
    require_operator(actor)
    return lock_actor(actor, *people)


def lock_actor(actor: Actor, *others: UUID | None) -> Locked:
    """Lock the actor and these people, for a step that needs no permission.

    Refuse an actor who has been blocked meanwhile. A key's account cannot be the target of a step,
    so it is left out of the result unless it is the actor.
    """
    users = lock_users(actor.id, *others)
    if not (actor.id in users and users[actor.id].is_active):
        raise PermissionDenied(_("Your account is blocked."))
    return {id_: user for id_, user in users.items() if id_ == actor.id or not user.is_key}


def lock_users(*user_ids: UUID | None) -> Locked:
    """Lock people, and read them afresh. Every change to a person's work starts here.

    Take locks in one order: users by id, companies, invitations and schedules, CRM processes.
    """
    if len(ids := set(filter(None, user_ids))) == 1:
        return {user.id: user for user in db.lock_by_id(User, ids.pop())}
    users = User.objects.filter(id__in=ids).order_by("id")
    return {user.id: user for user in waits.lock_rows(users)} if ids else {}
