"""Verifying the tokens of the platform's OpenID Connect issuer, and finding their users."""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

import jwt
from django.conf import settings
from django.utils.translation import gettext as _

from memberships import limits, text
from memberships.access import Caller
from memberships.auth import issuer
from memberships.errors import NotAuthenticated, SecondFactorRequired, TooManyRequests
from memberships.lib import phones
from memberships.models import EndedSignIn, OidcLink, OidcSession, User
from memberships.operations.shared import oidc_links

logger = logging.getLogger(__name__)

Claims = Mapping[str, Any]

_STEP_UP = 'Bearer error="insufficient_user_authentication"'  # RFC 9470
_OF_ID_TOKENS = {"nonce", "at_hash", "c_hash"}
_KNOWN, _HELD = {"pwd", "pin"}, {"otp", "sms", "hwk", "swk"}  # RFC 8176's methods


class Refused(NotAuthenticated):
    """A refused OIDC token. `reason` is for the log, and not for whoever sent the token."""

    def __init__(self, reason: object, detail: str | None = None) -> None:
        super().__init__(detail or str(self.bad_token()))
        self.reason, self.challenge = str(reason), self.bad_token().challenge


class SignInAgain(Refused):
    def __init__(self, ended_at: datetime) -> None:
        super().__init__("Its sign-in has been ended", _("This sign-in has ended. Sign in again."))
        max_age = max(0, math.floor(time.time() - ended_at.timestamp()))
        self.challenge = f'{_STEP_UP}, max_age="{max_age}"'


class StepUp(SecondFactorRequired):
    challenge, reason = _STEP_UP, "Its amr and acr show no second factor, and the account has one"


def is_from_outside(token: str) -> bool:
    """Return whether a token claims to come from an outside issuer. `verify` checks that claim."""
    claims = _unverified(token) if settings.PIN_OIDC_ISSUER else {}
    return "iss" in claims and (claims["iss"] == settings.PIN_OIDC_ISSUER or "auth" not in claims)


def owner(access: str) -> tuple[User, Caller]:
    with _logging_refusals("A token", _unverified(access)):
        claims = verify(access)
        check_not_ended(sign_in_of(claims))
        first_seen = None if "auth_time" in claims else _note_session(claims)
        user = _find_or_link(claims, first_seen, access)
        return user, caller_of(user, claims, first_seen)


def person_of(claims: Claims, access: str) -> User:
    """Return the user for the claims of a verified ID token, linking them at a first sign-in."""
    with _logging_refusals("A sign-in", claims):
        check_not_ended(sign_in_of(claims))
        is_noted = "sid" in claims or "auth_time" not in claims
        first_seen = _note_session(claims) if is_noted else None
        user = _find_or_link(claims, first_seen, access)
        _check_standing(user, claims, first_seen)
        return user


def verify(access: str) -> dict[str, Any]:
    """Verify an access token and return its claims. This may fetch the issuer's keys."""
    if (named := _unverified(access).get("iss")) != settings.PIN_OIDC_ISSUER:
        raise Refused(f"Its iss is {named!r:.200}, which is not PIN_OIDC_ISSUER")
    claims = _decode(access, settings.PIN_OIDC_AUDIENCE)
    if not _is_access_token(jwt.get_unverified_header(access), claims):
        raise Refused("It is not an access token")
    return claims


def verify_id_token(token: str, nonce: str) -> dict[str, Any]:
    """Verify that an ID token answers the sign-in begun with `nonce`, and return its claims."""
    client_id = settings.PIN_OIDC_CLIENT_ID
    with _logging_refusals("A sign-in", _unverified(token)):
        claims = _decode(token, client_id)
        if claims.get("nonce") != nonce or claims.get("azp", client_id) != client_id:
            raise Refused("Its nonce or its azp is not that of this sign-in")
    return claims


def caller_of(user: User, claims: Claims, first_seen: datetime | None) -> Caller:
    """Return the caller for a verified access token, or raise if the token no longer counts.

    `user` must be freshly read. A token with no `auth_time` needs `first_seen`, from its
    `OidcSession`.
    """
    _check_standing(user, claims, first_seen)
    if user.has_second_factor and not has_second_factor(claims):
        raise StepUp(_("Sign in to the platform with a second factor."))
    return Caller.of(user, with_issuers_factor=has_second_factor(claims))


def has_second_factor(claims: Claims) -> bool:
    """Return whether the issuer says that this sign-in used a second factor."""
    amr = claims.get("amr") or []
    methods = set(map(str, amr if isinstance(amr, list) else [amr]))
    held = methods | set(str(claims.get("acr")).split())
    if settings.PIN_OIDC_MFA_VALUES:
        return not held.isdisjoint(settings.PIN_OIDC_MFA_VALUES)
    return "mfa" in held or bool(methods & _KNOWN and methods & _HELD)


def session_id(claims: Claims) -> UUID:
    """Return the id of a token's `OidcSession`. A person's tokens with no `sid` all share one."""
    return uuid5(NAMESPACE_URL, ascii((claims["sub"], claims.get("sid"))))


def sign_in_of(claims: Claims) -> UUID | None:
    """Return the `EndedSignIn` id for the issuer's session, or None if the token has no `sid`."""
    sid = claims.get("sid")
    return None if sid is None else uuid5(NAMESPACE_URL, ascii([settings.PIN_OIDC_ISSUER, sid]))


def check_not_ended(sign_in_id: UUID | None) -> None:
    if sign_in_id and EndedSignIn.objects.filter(id=sign_in_id).exists():
        raise Refused(
            "The issuer has ended its session", _("This sign-in has ended. Sign in again.")
        )


def can_end_sessions(user: User) -> bool:
    """Return whether PIN can end all of the user's sign-ins that came through the issuer.

    It cannot once the issuer has sent a token of theirs with neither `auth_time` nor `sid`.
    """
    subjects = OidcLink.objects.filter(user=user).values_list("subject", flat=True)
    unnamed = [session_id({"sub": subject}) for subject in subjects]
    return not OidcSession.objects.filter(id__in=unnamed).exists()


def _decode(token: str, audience: str) -> dict[str, Any]:
    try:
        claims = issuer.configured().decode(token, audience=audience, require=["exp", "iat", "sub"])
    except jwt.PyJWTError as error:
        raise Refused(error) from None
    check_shape(claims)
    return claims


def _is_access_token(header: Claims, claims: Claims) -> bool:
    kind = str(header.get("typ")).lower().removeprefix("application/")
    if kind == "at+jwt" or claims.get("typ") == "Bearer":  # RFC 9068's type, or Keycloak's
        return True
    if kind.endswith("+jwt") or "events" in claims or claims.get("token_use") == "id":
        return False
    if claims.get("typ") in ("ID", "Refresh", "Offline", "Logout"):
        return False
    return settings.PIN_OIDC_ACCEPT_ID_TOKENS or _OF_ID_TOKENS.isdisjoint(claims)


def check_shape(claims: Claims) -> None:
    subject = claims["sub"]
    if not (isinstance(subject, str) and 0 < len(subject) <= 255 and subject.isprintable()):
        raise Refused("Its sub is not 1 to 255 printable characters")
    for name in {"iat", "auth_time"} & claims.keys():
        if not (isinstance(claims[name], int | float) and 0 <= claims[name] < time.time() + 3600):
            raise Refused(f"Its {name} is not a past moment")


def _note_session(claims: Claims) -> datetime:
    first = {"first_seen_at": datetime.fromtimestamp(claims.get("auth_time", claims["iat"]), UTC)}
    return OidcSession.objects.get_or_create(first, id=session_id(claims))[0].first_seen_at


def _find_or_link(claims: Claims, first_seen: datetime | None, access: str) -> User:
    if user := oidc_links.linked(claims["sub"]):
        return user
    profile = claims if _verified_phone(claims) else {**claims, **_user_info(claims, access)}
    try:
        return oidc_links.link_first(
            subject=claims["sub"],
            signed_in_at=_signed_in_at(claims, first_seen),
            verified_phone=_verified_phone(profile),
            full_name=text.line(str(profile.get("name") or "").replace("\0", ""))[:200],
        )
    except oidc_links.EndedError as ended:
        raise SignInAgain(ended.at) from None
    except oidc_links.NoAccountError as reason:
        raise Refused(reason, _("This sign-in is not linked to an account here.")) from None


def _verified_phone(profile: Claims) -> str | None:
    is_verified = profile.get("phone_number_verified") in (True, "true")
    return phones.normalise_or_none(str(profile.get("phone_number"))) if is_verified else None


def _user_info(claims: Claims, access: str) -> Claims:
    """Return the issuer's UserInfo for the token, or `{}` if it is not needed or not given.

    The calls are rate-limited, since a token that gets no account can be sent again and again.
    """
    if oidc_links.named_by(claims["sub"]):
        return {}
    with suppress(TooManyRequests):
        limits.count(limits.USER_INFO_PER_SUBJECT, claims["sub"])
        if (told := issuer.configured().user_info(access)).get("sub") == claims["sub"]:
            return told
    return {}


def _signed_in_at(claims: Claims, first_seen: datetime | None) -> datetime:
    """Return the latest moment at which the token's sign-in can have happened.

    A refresh renews `iat`, so that claim alone cannot tell one sign-in from the next.
    """
    moment = datetime.fromtimestamp(min(claims["iat"], claims.get("auth_time", math.inf)), UTC)
    if first_seen and "sid" in claims and "auth_time" not in claims:
        return min(moment, first_seen)
    return moment


def _check_standing(user: User, claims: Claims, first_seen: datetime | None) -> None:
    if not user.is_active:
        raise Refused("Its account is blocked", _("Your account is blocked."))
    if user.signed_out_at and _signed_in_at(claims, first_seen) < user.signed_out_at:
        raise SignInAgain(user.signed_out_at)


def _unverified(token: str) -> dict[str, Any]:
    try:
        return jwt.decode(token, options={"verify_signature": False})
    except jwt.PyJWTError:
        return {}


@contextmanager
def _logging_refusals(what: str, claims: Claims) -> Iterator[None]:
    try:
        yield
    except (Refused, StepUp) as refusal:
        logger.info("%s of the sub %.300r is refused: %s", what, claims.get("sub"), refusal.reason)
        raise
