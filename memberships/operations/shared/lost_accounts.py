"""A new account may be one that a restore took away. It then carries on where that one stopped."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Q

from memberships.contracts import AccessChanged, UserChanged
from memberships.errors import UserErased
from memberships.events import hashes_of
from memberships.models import Decision, LostAccount, User
from memberships.vocabulary import UserStatus
from outbox import db, versions


def carry_on(new: Collection[User], *, keep_ids: bool) -> None:
    """For users who are yet to be saved. One who is known again gets the lost account's id, unless
    their own must stay, and its block, the decisions against it, and versions above its own."""
    if not LostAccount.objects.exists():
        return
    for user, lost in _known_again(new):
        if lost.is_erased:
            raise UserErased
        if not keep_ids:
            user.id = lost.id
        if lost.is_blocked:
            user.status = UserStatus.BLOCKED
        Decision.objects.filter(user=lost.id).update(user=user.id)
        LostAccount.objects.filter(id=lost.id).delete()
    ids = [user.id for user in new]
    seen, seen_access = versions.seen(UserChanged, ids), versions.seen(AccessChanged, ids)
    for user in new:
        user.version, user.access_version = seen[user.id], seen_access[user.id]


def _known_again(new: Collection[User]) -> list[tuple[User, LostAccount]]:
    """By the id, or else the external id, or else the phone. Each account is carried on once."""
    marks: dict[User, list[UUID | str]] = {
        user: [user.id, *filter(None, hashes_of(user)[::-1])] for user in new
    }
    hashes = [mark for own in marks.values() for mark in own[1:]]
    found = LostAccount.objects.filter(
        Q(db.among("id", [user.id for user in new]))
        | Q(phone_hash__in=hashes)
        | Q(external_id_hash__in=hashes)
    )
    by_mark = {
        mark: lost for lost in found for mark in (lost.id, lost.phone_hash, lost.external_id_hash)
    }
    pairs = {by_mark[mark]: user for user in new for mark in marks[user][::-1] if mark in by_mark}
    return [(user, lost) for lost, user in pairs.items()]
