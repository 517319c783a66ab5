"""Passwords: checking one, and setting one by a link that only its owner's phone receives."""

from uuid import UUID

import axes.utils
from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.http import HttpRequest
from django.urls import reverse
from django.utils import translation
from django.utils.http import urlsafe_base64_encode
from django.utils.translation import gettext as _

from memberships import access, audit
from memberships.auth import rate_limits, second_factor
from memberships.errors import InvalidCredentials, NotFound, PermissionDenied, TooManyRequests
from memberships.models import User
from memberships.operations.atomic import operation
from memberships.ports import sms
from outbox import db


class _LinkTokens(PasswordResetTokenGenerator):
    def _make_hash_value(self, user: User, timestamp: int) -> str:
        """A link dies with its owner's sessions."""
        return super()._make_hash_value(user, timestamp) + user.sign_in_state


link_tokens = _LinkTokens()


def check_password(request: HttpRequest, *, phone: str, password: str, otp: str = "") -> User:
    """django-axes counts the failures of each number, known or not, and locks it out."""
    user = authenticate(request, username=phone, password=password)
    if getattr(request, "axes_locked_out", False):
        seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
        message = _("Too many wrong passwords. Try again in %(minutes)d minutes.")
        raise TooManyRequests(message % {"minutes": seconds // 60}, retryAfter=seconds)
    if user is None:
        raise InvalidCredentials
    axes.utils.reset(username=phone)
    second_factor.check(user, otp)
    return user


def link_path(user: User) -> str:
    user_id = urlsafe_base64_encode(str(user.id).encode())
    return reverse("admin:set_password", args=[user_id, link_tokens.make_token(user)])


def send_password_link(*, actor: User, company_id: UUID, user_id: UUID) -> None:
    """A head has a link sent to one of the agency's managers, and never sees it."""
    access.require(actor, company_id, access.MANAGE_MANAGERS)
    user = User.objects.filter(id=user_id).first()
    if user is None or not access.managed_companies(user).filter(id=company_id).exists():
        raise NotFound
    if user.is_superuser:
        raise PermissionDenied(_("A platform operator's password is not reset by SMS."))
    sms.check_configured()
    rate_limits.count(rate_limits.CODES_PER_PHONE, user.phone)
    _send(user, actor_id=actor.id, company_id=company_id)


def request_password_link(*, phone: str, client: str) -> None:
    """The owner asks for a link. The answer does not tell whether the number is a manager's."""
    sms.check_configured()
    rate_limits.count(rate_limits.CODES_PER_CLIENT, client)
    rate_limits.count(rate_limits.CODES_PER_PHONE, phone)
    user = User.objects.filter(phone=phone, is_superuser=False).first()
    if user and access.managed_companies(user).exists():
        _send(user, actor_id=None, company_id=None)


@operation()
def set_password(*, actor: User, password: str) -> User:
    """`actor` is the user as read when their link, or their old password, was checked."""
    user = access.lock_actor(actor)[actor.id]
    if user.password != actor.password:
        raise PermissionDenied(_("This link has already been used."))
    user.set_password(password)
    user.save(update_fields=["password"])
    axes.utils.reset(username=user.phone)
    audit.write(
        audit.entry(audit.Action.PASSWORD_SET, at=db.now(), actor_id=user.id, subject_id=user.id)
    )
    return user


def _send(user: User, *, actor_id: UUID | None, company_id: UUID | None) -> None:
    with translation.override(user.language):
        link = settings.PIN_PUBLIC_URL + link_path(user)
        text = _("Set your PIN back-office password: %(link)s") % {"link": link}
    sms.send(user.phone, text)
    audit.write(
        audit.entry(
            audit.Action.PASSWORD_LINK,
            at=db.now(),
            actor_id=actor_id,
            subject_id=user.id,
            company_id=company_id,
        )
    )
