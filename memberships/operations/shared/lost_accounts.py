"""Recognising a new account or agency as one that a restore took away, so that it continues."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext as _

from memberships.contracts import AccessChanged, UserChanged
from memberships.errors import UserErased, ValidationFailed
from memberships.events import company_known, hashes_of
from memberships.models import Company, Decision, LostAccount, User
from memberships.vocabulary import UserStatus
from outbox import db, versions


def are_any() -> bool:
    return LostAccount.objects.exists()


def carry_on(new: Collection[User], *, keep_ids: bool) -> None:
    """Make each unsaved user who matches a lost account continue that account.

    The user gets its id (unless `keep_ids`), its block and the decisions against it, and their
    versions continue from those already published. Refuse if that account was erased, or still
    exists under another number.
    """
    if not are_any():
        return
    for user, lost in _known_again(new):
        if lost.is_erased:
            raise UserErased
        if User.objects.filter(id=lost.id).exists():
            raise _held_back()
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


def recognise(new: Collection[User]) -> list[User]:
    """Give these unsaved users their lost accounts' ids, and return those who were erased.

    It writes nothing, so that an import can use it to check its rows beforehand.
    """
    known = _known_again(new) if are_any() else []
    for user, lost in known:
        user.id = lost.id
    return [user for user, lost in known if lost.is_erased]


def follow_new_number(user: User) -> None:
    """Refuse the user's new number if a restore took it from another account.

    Otherwise delete the user's own `LostAccount`, since they have a number again.
    """
    others = LostAccount.objects.filter(phone_hash=hashes_of(user)[0]).exclude(id=user.id)
    if others.exists():
        raise _held_back()
    LostAccount.objects.filter(id=user.id).delete()


def carry_on_company(company: Company, *, keep_id: bool) -> None:
    """Make an unsaved company continue the lost one that had its external id, if any.

    It takes the lost one's id. With `keep_id`, the lost one's decisions move to its id instead.
    """
    known = company_known(company).external_id_hash
    if known and (lost := LostAccount.objects.filter(external_id_hash=known).first()):
        company.id = company.id if keep_id else lost.id
        Decision.objects.filter(company=lost.id).update(company=company.id)
        LostAccount.objects.filter(id=lost.id).update(id=company.id)


def end_companies(ids: Collection[UUID]) -> list[UUID]:
    """Delete these agencies' `LostAccount` rows. Return the ids of those that were suspended."""
    lost = LostAccount.objects.filter(db.among("id", ids))
    suspended = list(lost.filter(is_blocked=True).values_list("id", flat=True))
    lost.delete()
    return suspended


def _held_back() -> ValidationFailed:
    message = _("This number's account needs attention after a restore. Contact support.")
    return ValidationFailed.on("phone", message)


def _known_again(new: Collection[User]) -> list[tuple[User, LostAccount]]:
    """Pair users with lost accounts by id, or else by external id, or else by phone.

    Each lost account is paired with one user at most.
    """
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
