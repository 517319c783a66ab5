"""Proving a phone number with a one-time code sent to it.

Before a number is proven, neither an answer nor its time tells whether it has an account.
"""

import math
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now
from django.utils import translation
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from memberships import limits, queries
from memberships import text as typed
from memberships.auth import second_factor, sms_budget
from memberships.auth.clients import Client
from memberships.errors import InvalidCredentials, Refusal, TooManyRequests
from memberships.limits import Limit
from memberships.models import ConfirmationCode, SignInCode, User
from memberships.operations.accounts import find_or_create_user
from memberships.ports import sms
from memberships.vocabulary import UserType
from outbox import db

CODE_DIGITS = 6
CODE_LIFETIME = timedelta(minutes=10)
CODE_ATTEMPTS = 5
RESEND_AFTER = timedelta(minutes=1)
_WRONG = _("The code is wrong or out of date. Ask for a new one.")


@dataclass(frozen=True)
class Purpose:
    name: str
    text: StrOrPromise
    when_wrong: StrOrPromise = _WRONG
    if_taken: StrOrPromise = ""
    """The text that is sent instead of a code if the number must have no account, but has one.

    It goes by SMS, since only the number's holder may learn that.
    """

    def stored(self, phone: str) -> QuerySet[Any]:
        if self is SIGN_IN:
            return SignInCode.objects.filter(phone=phone)
        return ConfirmationCode.objects.filter(phone=phone, purpose=self.name)

    def digest(self, phone: str, code: str) -> str:
        """Return an HMAC of the code, since a plain hash of six digits is reversed in a second."""
        return salted_hmac(f"{self.name} code", f"{phone}:{code}", algorithm="sha256").hexdigest()


SIGN_IN = Purpose("sign-in", _("%(code)s is your %(site)s sign-in code. Tell it to nobody."))
ERASURE = Purpose(
    "erasure", _("%(code)s erases your %(site)s account for good. Tell it to nobody.")
)
OLD_PHONE = Purpose(
    "old phone",
    _("%(code)s moves your %(site)s account to another number. Tell it to nobody."),
    _("The code for your present number is wrong or out of date."),
)
NEW_PHONE = Purpose(
    "new phone",
    _("%(code)s confirms this number for a %(site)s account. Tell it to nobody."),
    _("The code for the new number is wrong or out of date."),
    _(
        "This number already has a %(site)s account, so no other can move to it. If both are "
        "yours, ask the platform's support."
    ),
)


def send_code(*, phone: str, client: Client, purpose: Purpose = SIGN_IN) -> None:
    """Send a one-time code by SMS.

    Nothing is sent while an unused code is under a minute old, or if `sms_budget` allows this
    number none. In both cases the call returns as if it had sent one.
    """
    sms.check_configured()
    if seconds_until_resend(phone, purpose):
        limits.count(limits.REPEATS_PER_CODE, f"{client.address} {phone}")
        return
    limits.count(_allowance(limits.CODES_PER_CLIENT, phone), client.address)
    permit, is_sent = sms_budget.permit_for(phone), False
    try:
        is_sent = _send_unless_fresh(phone, client, purpose, permit)
    finally:
        permit.settle(is_sent=is_sent)


def seconds_until_resend(phone: str, purpose: Purpose = SIGN_IN) -> int:
    unused = purpose.stored(phone).filter(used_by="").values_list("expires_at", Now())
    for expires_at, now in unused:
        return max(0, math.ceil((expires_at - CODE_LIFETIME + RESEND_AFTER - now).total_seconds()))
    return 0


def is_awaited(phone: str, purpose: Purpose) -> bool:
    """Whether a code has been asked for that could still be entered."""
    return _usable(phone, purpose, "").filter(attempts_left__gt=0).exists()


def confirm_code(
    *, phone: str, code: str, client: Client, form_token: str = "", otp: str = ""
) -> User:
    """Check a sign-in code and return the number's user, creating an Investor for a new number.

    The form with `form_token` may use its code again for a minute, as a double tap does. A missing
    or wrong second factor does not use the code up.
    """
    check(phone, code, client, SIGN_IN, form_token)
    user = find_or_create_user(
        actor=None, phone=phone, user_type=UserType.INVESTOR, language=client.language
    )
    if not user.is_active:
        raise InvalidCredentials(gettext("Your account is blocked."))
    if user.is_superuser:  # A SIM card is too weak a key to the whole platform.
        raise InvalidCredentials(gettext("This account cannot sign in with a code."))
    second_factor.check(user, otp, form_token)
    is_first_use = SIGN_IN.stored(phone).filter(used_by="").exists()
    mark_used(phone, SIGN_IN, form_token)
    if is_first_use:
        _credit(client, phone)
    return user


def confirm_all(codes: Mapping[tuple[str, Purpose], str], client: Client) -> None:
    """Use up the code of each phone and purpose, or none if one of them is wrong."""
    wrong = []
    for (phone, purpose), code in codes.items():
        try:
            check(phone, code, client, purpose)
        except InvalidCredentials as refusal:
            wrong.append(str(refusal))
    if wrong:
        raise InvalidCredentials(" ".join(wrong))
    for phone, purpose in codes:
        mark_used(phone, purpose)


def check(phone: str, code: str, client: Client, purpose: Purpose, form_token: str = "") -> None:
    """Raise `InvalidCredentials` unless the code is right. This does not use the code up.

    Call it outside an operation, since a wrong guess must stay counted. Each statement is atomic,
    so parallel guesses share the attempts.
    """
    limits.count(guesses := _allowance(limits.GUESSES_PER_CLIENT, phone), client.address)
    live, digest = _usable(phone, purpose, form_token), purpose.digest(phone, typed.code(code))
    is_right = Q(digest=digest) | Q(previous_digest=digest, previous_expires_at__gt=Now())
    has_attempt = live.filter(attempts_left__gt=0).update(attempts_left=F("attempts_left") - 1)
    if not (has_attempt and live.filter(is_right).update(attempts_left=F("attempts_left") + 1)):
        raise InvalidCredentials(purpose.when_wrong)
    limits.give_back(guesses, client.address)


def mark_used(phone: str, purpose: Purpose, form_token: str = "") -> None:
    """Use the code up. Of parallel callers with the right code, only one succeeds."""
    form = _form_digest(form_token or secrets.token_hex())
    if not _usable(phone, purpose, form_token).update(
        used_by=form, expires_at=Now() + RESEND_AFTER
    ):
        raise InvalidCredentials(purpose.when_wrong)


def _usable(phone: str, purpose: Purpose, form_token: str) -> QuerySet[Any]:
    return purpose.stored(phone).filter(
        expires_at__gt=Now(), used_by__in=["", _form_digest(form_token)]
    )


def _form_digest(form_token: str) -> str:
    return form_token and salted_hmac("form", form_token, algorithm="sha256").hexdigest()


def _send_unless_fresh(
    phone: str, client: Client, purpose: Purpose, permit: sms_budget.Permit
) -> bool:
    with transaction.atomic():
        db.lock(f"code.{phone}")  # A second tap waits to learn whether the first was really sent.
        if seconds_until_resend(phone, purpose):
            return False
        try:
            limits.count(limits.CODES_PER_PHONE, phone)
            return _send(phone, client, purpose, permit)
        except Refusal as error:
            refusal = error  # Raised after the commit, since a failed attempt counts too.
    raise refusal


def _send(phone: str, client: Client, purpose: Purpose, permit: sms_budget.Permit) -> bool:
    """Send and store a new code, and return whether the SMS was sent.

    A code that was withheld is stored too, so that the wait before a resend is the same. No guess
    matches it.
    """
    code = f"{secrets.randbelow(10**CODE_DIGITS):0{CODE_DIGITS}}"
    is_taken = bool(purpose.if_taken) and User.objects.filter(phone=phone).exists()
    with translation.override(client.language):
        text = (purpose.if_taken if is_taken else purpose.text) % {
            "code": code,
            "site": settings.PIN_SITE_NAME,
        }
    is_sent = permit.send(phone, text)
    stored = purpose.stored(phone)
    last = stored.filter(used_by="").first()
    fresh = {
        "digest": purpose.digest(phone, code) if is_sent and not is_taken else "",
        "previous_digest": last.digest if last else "",
        "previous_expires_at": last and last.expires_at,
        "attempts_left": CODE_ATTEMPTS,
        "expires_at": Now() + CODE_LIFETIME,
        "used_by": "",
    }
    named: dict[str, Any] = {} if purpose is SIGN_IN else {"purpose": purpose.name}
    stored.update_or_create(phone=phone, **named, defaults=fresh)
    return is_sent


def _allowance(limit: Limit, phone: str) -> Limit:
    """Return `limit`, or one ten times as large for an invited number.

    A whole office behind one address must be able to join in one sitting.
    """
    return _tenfold(limit, "invited") if queries.is_invited(phone) else limit


def _credit(client: Client, phone: str) -> None:
    """Move a used code's count from the address's limit to one that is ten times as large.

    A whole office behind one address must be able to sign in.
    """
    with suppress(TooManyRequests):
        limits.count(_tenfold(limits.CODES_PER_CLIENT, "used"), client.address)
        limits.give_back(_allowance(limits.CODES_PER_CLIENT, phone), client.address)


def _tenfold(limit: Limit, kind: str) -> Limit:
    return Limit(f"{kind} {limit.name}", 10 * limit.most)
