"""An authenticator app's codes (TOTP), and recovery codes for when the phone is lost."""

import base64
import secrets
from datetime import timedelta
from urllib.parse import quote
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext as _
from django_otp.oath import TOTP

from memberships import access, audit, text
from memberships.access import Actor
from memberships.contracts import CredentialChanged, NoticeRaised
from memberships.errors import (
    InvalidCredentials,
    SecondFactorRequired,
    TooManyRequests,
    ValidationFailed,
)
from memberships.events import record
from memberships.lib import encryption
from memberships.models import SecondFactor, User
from memberships.operations.accounts import lock_as_operator
from memberships.operations.shared.atomic import operation
from memberships.vocabulary import Credential
from outbox import db

ATTEMPTS = 5
COOL_OFF = timedelta(minutes=15)
RECOVERY_CODES, FEW_RECOVERY_CODES = 10, 2
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


def new_secret() -> str:
    return base64.b32encode(secrets.token_bytes(20)).decode()


def setup_link(user: User, secret: str) -> str:
    site = quote(settings.PIN_SITE_NAME, safe="")
    return f"otpauth://totp/{site}:{quote(user.phone)}?secret={secret}&issuer={site}"


@operation()
def enrol(*, actor: Actor, secret: str, code: str) -> tuple[User, list[str]]:
    """Turn on the second factor, and return the user and their recovery codes.

    Every earlier sign-in ends.
    """
    user, at = access.lock_actor(actor)[actor.id], db.now()
    if user.has_second_factor:
        raise ValidationFailed(_("You already have a second factor."))
    if (step := _step_of(secret, code, after=0)) is None:
        raise ValidationFailed(_("The app's code is wrong. Check the clock of its phone."))
    recovery, digests = _new_recovery_codes()
    SecondFactor.objects.create(
        user=user,
        sealed_secret=encryption.encrypt(secret),
        recovery_digests=digests,
        last_step=step,
        tried_at=at,
    )
    user.has_second_factor, user.signed_out_at = True, at
    user.save()
    record(
        audit.entry(audit.Action.FACTOR_ENROLLED, at=at, actor_id=user.id, subject_id=user.id),
        CredentialChanged.of(Credential.SECOND_FACTOR, user.id),
        at=at,
    )
    return user, recovery


def check(user: User, otp: str, form_token: str = "") -> None:
    """Check an authenticator's code or a recovery code, if the user has a second factor.

    Each code works once, except on a double tap of the form with `form_token`. Call it where a
    refusal is not rolled back, since a wrong guess must stay counted.
    """
    if not user.has_second_factor:
        return
    if SecondFactor.objects.filter(user=user, sealed_secret="").exists():
        raise InvalidCredentials(
            _("Your second factor was lost in a restore. Ask the platform's support to reset it.")
        )
    if not otp:
        raise SecondFactorRequired
    with transaction.atomic():
        factor = SecondFactor.objects.select_for_update().filter(user=user).first()
        if factor is None:  # It has just been removed.
            return
        if (wait := factor.tried_at + COOL_OFF - db.now()) <= timedelta():
            factor.failures, factor.used_by = 0, ""
        elif factor.failures >= ATTEMPTS:
            raise TooManyRequests.for_the_next(wait)
        is_right = _take(factor, text.code(otp).lower(), form_token)
        factor.failures, factor.tried_at = 0 if is_right else factor.failures + 1, db.now()
        factor.save()
    if not is_right:
        raise InvalidCredentials(_("The app's code is wrong, or has already been used."))


def recovery_codes_left(user: User) -> int:
    stored = SecondFactor.objects.filter(user=user).values_list("recovery_digests", flat=True)
    return sum(map(len, stored))


@operation()
def renew_recovery_codes(*, actor: Actor) -> list[str]:
    """Replace the actor's recovery codes, and return the new ones. Call `check` first."""
    user, (recovery, digests) = access.lock_actor(actor)[actor.id], _new_recovery_codes()
    if not SecondFactor.objects.filter(user=user).update(recovery_digests=digests):
        raise ValidationFailed(_("You have no second factor."))
    at = db.now()
    entry = audit.entry(audit.Action.RECOVERY_CODES, at=at, actor_id=user.id, subject_id=user.id)
    record(entry, CredentialChanged.of(Credential.RECOVERY_CODES, user.id), at=at)
    return recovery


@operation()
def remove_own(*, actor: Actor) -> None:
    """Remove the actor's own second factor. Call `check` first."""
    _remove(actor, access.lock_actor(actor)[actor.id])


@operation()
def reset(*, actor: Actor | None, user_id: UUID) -> None:
    """Remove a lost second factor, and sign out and notify its owner.

    `actor` is an operator, or None from the shell.
    """
    if actor:
        access.require_person(actor)
    user = lock_as_operator(actor, user_id)
    if user.has_second_factor:
        user.signed_out_at = at = db.now()
        _remove(actor, user)
        record(*NoticeRaised.to([user.id], "FactorReset", None), at=at)


def _remove(actor: Actor | None, user: User) -> None:
    if SecondFactor.objects.filter(user=user).delete()[0]:
        user.has_second_factor, at = False, db.now()
        user.save()
        actor_id = actor.id if actor else None
        entry = audit.entry(
            audit.Action.FACTOR_REMOVED, at=at, actor_id=actor_id, subject_id=user.id
        )
        record(entry, CredentialChanged.of(Credential.SECOND_FACTOR, user.id), at=at)


def _new_recovery_codes() -> tuple[list[str], list[str]]:
    """Return a list of new recovery codes, and a list of their digests."""
    recovery = [
        "-".join("".join(secrets.choice(_LETTERS) for _n in range(4)) for _part in range(4))
        for _code in range(RECOVERY_CODES)
    ]
    return recovery, [encryption.digest(text.code(each)) for each in recovery]


def _take(factor: SecondFactor, code: str, form_token: str) -> bool:
    form = form_token and encryption.digest(f"{form_token} {code}")
    if form and form == factor.used_by:
        return True
    if encryption.digest(code) in factor.recovery_digests:
        factor.recovery_digests.remove(encryption.digest(code))
        record(CredentialChanged.of(Credential.RECOVERY_CODES, factor.pk), at=db.now())
    elif step := _step_of(encryption.decrypt(factor.sealed_secret), code, after=factor.last_step):
        factor.last_step = step
    else:
        return False
    factor.used_by = form
    return True


def _step_of(secret: str | None, code: str, *, after: int) -> int | None:
    if not (secret and len(code := text.code(code)) == 6 and code.isdecimal()):
        return None
    app = TOTP(base64.b32decode(secret))
    app.time = db.now().timestamp()
    return app.t() if app.verify(int(code), tolerance=1, min_t=after + 1) else None
