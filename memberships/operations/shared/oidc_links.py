"""Linking an account to its `sub` at the OIDC issuer. An account has one link at most."""

from datetime import datetime
from uuid import UUID

from django.conf import settings
from django.utils.translation import gettext as _

from memberships import access, audit
from memberships.contracts import CredentialChanged
from memberships.errors import ValidationFailed
from memberships.events import record
from memberships.models import IdentityKey, OidcLink, User
from memberships.operations.accounts import find_or_create_user
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.erased_identities import end_links, ended_at
from memberships.vocabulary import Credential, UserType
from outbox import db


class NoAccountError(Exception):
    """No account can be linked to this sign-in. The message gives the reason, for the log."""


class EndedError(Exception):
    """The sign-in happened before its link was ended, or before its account was signed out."""

    def __init__(self, at: datetime) -> None:
        self.at = at


def linked(subject: str) -> User | None:
    return User.objects.filter(link__issuer=settings.PIN_OIDC_ISSUER, link__subject=subject).first()


def named_by(subject: str) -> User | None:
    """The user whose id is this `sub`."""
    try:
        return User.objects.filter(id=UUID(subject), erased_at=None).first()
    except ValueError:
        return None


@operation()
def link_first(
    *, subject: str, signed_in_at: datetime, verified_phone: str | None, full_name: str
) -> User:
    """Link a `sub` to an account at its first sign-in, and return the user.

    The account is the one whose id is the `sub`, or else the one with the verified phone, which is
    created if there is none. An existing link is never replaced.
    """
    db.lock(f"link.{subject}")
    if user := linked(subject):
        return user
    _check_later(signed_in_at, than=ended_at(subject))
    by_phone = (user := named_by(subject)) is None
    if user is None:
        if not verified_phone:
            raise NoAccountError("Its sub is no user's id, and it has no verified phone_number")
        user = find_or_create_user(
            actor=None, phone=verified_phone, user_type=UserType.INVESTOR, full_name=full_name
        )
    user = access.lock_users(user.id)[user.id]
    if other := OidcLink.objects.filter(user=user).first():
        raise NoAccountError(f"The user {user.id} is linked to {other.subject} at {other.issuer}")
    if user.is_superuser or user.is_key or not user.is_active:
        raise NoAccountError(f"The user {user.id} is an operator, or is blocked")
    if by_phone and user.phone != verified_phone:
        raise NoAccountError(f"The phone of the user {user.id} has just been changed")
    _check_later(signed_in_at, than=user.signed_out_at)
    set_link(user_id=user.id, subject=subject, by_phone=by_phone)
    return user


@operation()
def set_link(
    *, user_id: UUID, subject: str | None, by_phone: bool = False, actor_id: UUID | None = None
) -> None:
    """Link the user to `subject`, or unlink them if it is None.

    Replacing or removing a link signs the user out everywhere.
    """
    user, at = access.lock_users(user_id)[user_id], db.now()
    if subject and not settings.PIN_OIDC_ISSUER:
        raise ValidationFailed.on("subject", _("PIN_OIDC_ISSUER is not set."))
    if subject and (other := linked(subject)) and other != user:
        raise ValidationFailed.on("subject", _("This sub is linked to the user %s.") % other.id)
    if end_links(OidcLink.objects.filter(user=user), at):
        user.signed_out_at = at
        user.save()
        record(CredentialChanged.of(Credential.ISSUER_LINK, user.id), at=at)
    if subject:
        OidcLink.objects.create(
            user=user, issuer=settings.PIN_OIDC_ISSUER, subject=subject, is_by_phone=by_phone
        )
    action = audit.Action.LINKED if subject else audit.Action.UNLINKED
    audit.write(audit.entry(action, at=at, actor_id=actor_id, subject_id=user_id))


@operation()
def move_links(*, old_issuer: str) -> tuple[int, list[OidcLink]]:
    """Move the links from `old_issuer` to `PIN_OIDC_ISSUER`.

    Return how many moved, and the links that stayed because their `sub` is already linked there.
    """
    old = OidcLink.objects.filter(issuer=old_issuer)
    if old_issuer == settings.PIN_OIDC_ISSUER:
        raise ValidationFailed("Give the old address, with PIN_OIDC_ISSUER set to the new one.")
    keys = IdentityKey.objects.filter(issuer=old_issuer).update(issuer=settings.PIN_OIDC_ISSUER)
    if not (keys or old.exists()):
        known = ", ".join(OidcLink.objects.values_list("issuer", flat=True).distinct()) or "none"
        raise ValidationFailed(f"Nobody is linked to that address. The addresses in use: {known}")
    taken = OidcLink.objects.filter(issuer=settings.PIN_OIDC_ISSUER).values("subject")
    moved = old.exclude(subject__in=taken).update(issuer=settings.PIN_OIDC_ISSUER)
    audit.write(audit.entry(audit.Action.ISSUER_MOVED, at=db.now(), actor_id=None, count=moved))
    return moved, list(old)


def _check_later(signed_in_at: datetime, *, than: datetime | None) -> None:
    if than and signed_in_at < than:
        raise EndedError(than)
