"""Proving a phone number with a one-time code sent to it."""

import secrets
from datetime import timedelta

from django.db.models import F
from django.db.models.functions import Now
from django.utils import translation
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from memberships.auth import rate_limits
from memberships.auth.rate_limits import Client
from memberships.errors import InvalidCredentials
from memberships.models import SignInCode, User
from memberships.operations.accounts import find_or_create_user
from memberships.ports import sms
from memberships.vocabulary import UserType

CODE_DIGITS = 6
CODE_LIFETIME = timedelta(minutes=10)
CODE_ATTEMPTS = 5


def send_code(*, phone: str, client: Client) -> None:
    """Never looks at the accounts, so neither its answer nor its time tells who has one."""
    sms.check_configured()
    rate_limits.count(rate_limits.CODES_PER_CLIENT, client.address)
    rate_limits.count(rate_limits.CODES_PER_PHONE, phone)
    code = f"{secrets.randbelow(10**CODE_DIGITS):0{CODE_DIGITS}}"
    fresh = {
        "digest": _digest(phone, code),
        "attempts_left": CODE_ATTEMPTS,
        "expires_at": Now() + CODE_LIFETIME,
    }
    SignInCode.objects.update_or_create(phone=phone, defaults=fresh)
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
