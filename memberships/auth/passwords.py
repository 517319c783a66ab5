"""Passwords: checking one, and setting one by a link that only its owner's phone receives."""

from copy import copy
from datetime import timedelta
from uuid import UUID, uuid4

import axes.utils
from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.core.exceptions import ValidationError
from django.http import HttpRequest, QueryDict
from django.urls import reverse
from django.utils import translation
from django.utils.http import urlsafe_base64_encode
from django.utils.translation import gettext as _

from memberships import access, audit, jobs, limits
from memberships.access import Actor
from memberships.auth import clients, second_factor
from memberships.contracts import CredentialChanged
from memberships.errors import (
    InvalidCredentials,
    NotFound,
    PermissionDenied,
    TooManyRequests,
    ValidationFailed,
)
from memberships.events import record
from memberships.models import Job, User
from memberships.operations.accounts import forget_wrong_passwords
from memberships.operations.shared.atomic import operation
from memberships.ports import sms
from memberships.vocabulary import Credential, JobKind
from outbox import db

REQUEST_LIFETIME = timedelta(minutes=15)


class _LinkTokens(PasswordResetTokenGenerator):
    def _make_hash_value(self, user: User, timestamp: int) -> str:
        """Add the sign-in state, so that whatever ends the user's sessions ends the link too."""
        return super()._make_hash_value(user, timestamp) + user.sign_in_state


link_tokens = _LinkTokens()


def check_password(
    request: HttpRequest, *, phone: str, password: str, otp: str = "", form_token: str = ""
) -> User:
    """Return the user who is signing in, after checking the password and any second factor."""
    user = owner_of_password(request, phone=phone, password=password)
    if not user.is_active:
        raise InvalidCredentials(_("Your account is blocked."))
    second_factor.check(user, otp, form_token)
    return user


def owner_of_password(request: HttpRequest, *, phone: str, password: str) -> User:
    """Return the user who has this phone and password, even if they are blocked.

    django-axes counts the failures of each number, known or not, and locks it out. An address that
    has had too many failures is refused before any hashing.
    """
    limits.check(limits.WRONG_PASSWORDS_PER_CLIENT, address := clients.client_address(request))
    bare = copy(request)  # django-axes stores a failed attempt's fields, so give it none.
    bare.GET = bare.POST = QueryDict()
    user = authenticate(bare, username=phone, password=password)
    if getattr(bare, "axes_locked_out", False):
        seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
        message = _("Too many wrong passwords. Try again in %(minutes)d minutes.")
        raise TooManyRequests(message % {"minutes": seconds // 60}, retryAfter=seconds)
    if user is None:
        limits.count(limits.WRONG_PASSWORDS_PER_CLIENT, address)
        raise InvalidCredentials
    axes.utils.reset(username=phone)
    return user


def link_path(user: User) -> str:
    user_id = urlsafe_base64_encode(str(user.id).encode())
    return reverse("admin:set_password", args=[user_id, link_tokens.make_token(user)])


def send_password_link(*, actor: Actor, company_id: UUID, user_id: UUID) -> None:
    """Text a password link to one of the agency's managers. The head who asks never sees it."""
    access.require(actor, company_id, access.MANAGE_MANAGERS)
    user = User.objects.filter(id=user_id).first()
    if user is None or not access.managed_companies(user).filter(id=company_id).exists():
        raise NotFound
    if user.is_superuser:
        raise PermissionDenied(_("A platform operator's password is not reset by SMS."))
    sms.check_configured()
    limits.count(limits.CODES_PER_PHONE, user.phone)
    _send(user, actor_id=actor.id, company_id=company_id)


def request_password_link(*, phone: str, client: str) -> None:
    """Queue a job that texts a password link to this number, if its owner is a manager.

    Every number gets a job, so neither the answer nor its timing reveals whose it is.
    """
    sms.check_configured()
    limits.count(limits.CODES_PER_CLIENT, client)
    limits.count(limits.CODES_PER_PHONE, phone)
    owner_id = User.objects.filter(phone=phone).values_list("id", flat=True).first()
    jobs.queue(JobKind.PASSWORD_LINK, owner_id or uuid4(), lifetime=REQUEST_LIFETIME)


def _send_requested_link(job: Job) -> None:
    user = User.objects.filter(id=UUID(job.target), is_superuser=False).first()
    if user and user.phone and access.managed_companies(user).exists():
        company_id = None if job.company_id == db.NO_AGENCY else job.company_id
        _send(user, actor_id=None, company_id=company_id)


SEND_LINK = jobs.Task(_send_requested_link, timedelta(minutes=1), timedelta(minutes=4))


@operation()
def set_password(*, actor: User, password: str) -> User:
    """Set the actor's password, unless it has changed in the meantime.

    `actor` must be the user as read when their link, or their old password, was checked.
    """
    user = access.lock_actor(actor)[actor.id]
    if user.password != actor.password:
        raise PermissionDenied(_("This link has already been used."))
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise ValidationFailed.on("password", " ".join(error.messages)) from None
    user.set_password(password)
    user.save(update_fields=["password"])
    note_new_password(user, actor_id=user.id)
    return user


@operation()
def note_new_password(user: User, *, actor_id: UUID | None) -> None:
    forget_wrong_passwords(user)
    at = db.now()
    entry = audit.entry(audit.Action.PASSWORD_SET, at=at, actor_id=actor_id, subject_id=user.id)
    record(entry, CredentialChanged.of(Credential.PASSWORD, user.id), at=at)


def _send(user: User, *, actor_id: UUID | None, company_id: UUID | None) -> None:
    with translation.override(user.language):
        link = settings.PIN_PUBLIC_URL + link_path(user)
        text = _("Set your %(site)s back-office password: %(link)s") % {
            "site": settings.PIN_SITE_NAME,
            "link": link,
        }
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
