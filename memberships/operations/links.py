"""An account's one link to the OIDC issuer."""

from contextlib import suppress
from uuid import UUID

from django.conf import settings

from memberships import access, audit
from memberships.errors import ValidationFailed
from memberships.models import OidcLink, User
from memberships.operations.accounts import find_or_create_user
from memberships.operations.atomic import operation
from memberships.vocabulary import UserType
from outbox import db


def linked(subject: str) -> User | None:
    return User.objects.filter(link__issuer=settings.PIN_OIDC_ISSUER, link__subject=subject).first()


@operation()
def link_first(*, subject: str, verified_phone: str | None, full_name: str) -> User | None:
    """By a `sub` that is a user's id, or else by the phone. It replaces no link."""
    db.lock(f"link.{subject}")
    if user := linked(subject):
        return user
    with suppress(ValueError):
        user = User.objects.filter(id=UUID(subject)).first()
    if user is None and verified_phone:
        user = find_or_create_user(
            actor=None, phone=verified_phone, user_type=UserType.INVESTOR, full_name=full_name
        )
    if user is None:
        return None
    user = access.lock_users(user.id)[user.id]
    is_taken = OidcLink.objects.filter(user=user).exists()
    if is_taken or user.is_superuser or user.is_key or not user.is_active:
        return None
    set_link(user_id=user.id, subject=subject)
    return user


@operation()
def set_link(*, user_id: UUID, subject: str | None) -> None:
    """Sign-ins made under a link that it replaces or removes end."""
    user, at = access.lock_users(user_id)[user_id], db.now()
    if subject and (other := linked(subject)) and other != user:
        raise ValidationFailed(f"This sub is linked to the user {other.id}.")
    if OidcLink.objects.filter(user=user).delete()[0]:
        user.signed_out_at = at
        user.save()
    if subject:
        OidcLink.objects.create(user=user, issuer=settings.PIN_OIDC_ISSUER, subject=subject)
    action = audit.Action.LINKED if subject else audit.Action.UNLINKED
    audit.write(audit.entry(action, at=at, actor_id=None, subject_id=user_id))
