"""Proving who one is: with a password, or with a one-time code sent to the phone."""

import secrets
from datetime import timedelta

import axes.utils
from django.conf import settings
from django.contrib.auth import authenticate
from django.db.models import F
from django.db.models.functions import Now
from django.http import HttpRequest
from django.utils import translation
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from memberships import rate_limits, sms
from memberships.errors import InvalidCredentials, TooManyRequests
from memberships.models import SignInCode, User
from memberships.operations.accounts import find_or_create_user
from memberships.rate_limits import Client
from memberships.vocabulary import UserType
from outbox import db

CODE_DIGITS = 6
CODE_LIFETIME = timedelta(minutes=10)
CODE_ATTEMPTS = 5


def check_password(request: HttpRequest, *, phone: str, password: str) -> User:
    """django-axes counts the failures of each number, known or not, and locks it out."""
    user = authenticate(request, username=phone, password=password)
    if getattr(request, "axes_locked_out", False):
        seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
        message = _("Too many wrong passwords. Try again in %(minutes)d minutes.")
        raise TooManyRequests(message % {"minutes": seconds // 60}, retryAfter=seconds)
    if user is None:
        raise InvalidCredentials
    axes.utils.reset(username=phone)
    return user


def send_code(*, phone: str, client: Client) -> None:
    """Never looks at the accounts, so neither its answer nor its time tells who has one."""
    sms.check_configured()
    rate_limits.count(rate_limits.CODES_PER_CLIENT, client.address)
    rate_limits.count(rate_limits.CODES_PER_PHONE, phone)
    code = f"{secrets.randbelow(10**CODE_DIGITS):0{CODE_DIGITS}}"
    row = {
        "phone": phone,
        "digest": _digest(phone, code),
        "attempts_left": CODE_ATTEMPTS,
        "expires_at": db.now() + CODE_LIFETIME,
    }
    db.upsert(SignInCode, [row], key=["phone"])
    with translation.override(client.language):
        text = _("%(code)s is your PIN sign-in code. Tell it to nobody.") % {"code": code}
    sms.send(phone, text)


def confirm_code(*, phone: str, code: str, client: Client) -> User:
    """The number's account; a new number becomes an Investor.

    Not one transaction, on purpose: a wrong guess must stay counted. Each statement is atomic,
    so parallel guesses share the attempts and only one of them can use the code up.
    """
    rate_limits.count(rate_limits.GUESSES_PER_CLIENT, client.address)
    refusal = InvalidCredentials(_("The code is wrong or out of date. Ask for a new one."))
    live = SignInCode.objects.filter(phone=phone, expires_at__gt=Now())
    if not live.filter(attempts_left__gt=0).update(attempts_left=F("attempts_left") - 1):
        raise refusal
    if not live.filter(digest=_digest(phone, code)).delete()[0]:
        raise refusal
    user = find_or_create_user(
        actor=None, phone=phone, user_type=UserType.INVESTOR, language=client.language
    )
    # A SIM card is too weak a key to the whole platform.
    if user.is_superuser or not user.is_active:
        raise refusal
    return user


def _digest(phone: str, code: str) -> str:
    """Keyed, since a plain hash of six digits is undone in a second."""
    return salted_hmac("sign-in code", f"{phone}:{code}", algorithm="sha256").hexdigest()
