"""The platform's own OpenID Connect issuer: its keys, its tokens, and whose they are."""

import logging
import threading
import time
from collections.abc import Mapping
from functools import cache
from typing import Any

import jwt
import urllib3
from django.conf import settings
from django.utils.translation import gettext as _

from memberships import phones, text
from memberships.access import Caller
from memberships.auth.signing import LEEWAY
from memberships.errors import NotAuthenticated, SecondFactorRequired, Unavailable
from memberships.models import User
from memberships.operations import links

logger = logging.getLogger(__name__)

SECONDS = 3
_KEYS_LAST, _ASK_AT_MOST_EVERY = 300, 5
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"]


class Issuer:
    """While it is down, the keys that it last published go on working."""

    def __init__(self, url: str) -> None:
        self.discovery = f"{url.rstrip('/')}/.well-known/openid-configuration"
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._asked_at, self._is_down, self._asking = -float("inf"), False, threading.Lock()

    def knows(self, kid: str | None) -> bool:
        return kid in self._keys

    def key(self, kid: str | None) -> jwt.PyJWK:
        is_known = self.knows(kid)
        due = _KEYS_LAST if is_known else _ASK_AT_MOST_EVERY
        if self._asking.acquire(blocking=not is_known):
            try:
                if time.monotonic() - self._asked_at > due:
                    self._ask()
            finally:
                self._asking.release()
        if key := self._keys.get(kid):
            return key
        raise unavailable() if self._is_down else NotAuthenticated.bad_token()

    def _ask(self) -> None:
        try:
            published = jwt.PyJWKSet.from_dict(_get(_get(self.discovery)["jwks_uri"]))
            self._keys = {k.key_id: k for k in published.keys if k.public_key_use != "enc"}
            self._is_down = False
        except (urllib3.exceptions.HTTPError, ValueError, KeyError, jwt.PyJWTError) as error:
            logger.warning("The keys of PIN_OIDC_ISSUER cannot be read: %r", error)
            self._is_down = True
        self._asked_at = time.monotonic()


issuer = cache(Issuer)


def unavailable() -> Unavailable:
    message = _("The platform's sign-in does not answer. Try again later.")
    return Unavailable(message, retryAfter=_ASK_AT_MOST_EVERY)


def has_issued(token: str) -> bool:
    """By the token's own word, which `owner` then checks."""
    if not settings.PIN_OIDC_ISSUER:
        return False
    try:
        claims = jwt.decode(token, options={"verify_signature": False})
    except jwt.PyJWTError:
        return False
    return claims.get("iss") == settings.PIN_OIDC_ISSUER


def owner(access: str) -> tuple[User, Caller]:
    claims = verify(access)
    user = _find_or_link(claims)
    return user, caller_of(user, claims)


def verify(access: str) -> dict[str, Any]:
    """Its claims, if its signature and its time are good. It may ask the issuer for its keys."""
    try:
        claims = jwt.decode(
            access,
            issuer(settings.PIN_OIDC_ISSUER).key(jwt.get_unverified_header(access).get("kid")),
            _ALGORITHMS,
            {"require": ["exp", "iat", "sub"]},
            audience=settings.PIN_OIDC_AUDIENCE,
            issuer=settings.PIN_OIDC_ISSUER,
            leeway=LEEWAY,
        )
    except jwt.PyJWTError:
        raise NotAuthenticated.bad_token() from None
    if claims.get("typ") in ("ID", "Refresh", "Logout"):
        raise NotAuthenticated.bad_token()
    return claims


def caller_of(user: User, claims: Mapping[str, Any]) -> Caller:
    """Whether a verified access token still counts, for its user as they have just been read."""
    _check_standing(user, claims)
    if user.has_second_factor and not has_second_factor(claims):
        raise SecondFactorRequired(_("Sign in to the platform with a second factor."))
    return Caller.of(user, with_issuers_factor=has_second_factor(claims))


def person_of(claims: Mapping[str, Any]) -> User:
    """From claims that have been verified."""
    _check_standing(user := _find_or_link(claims), claims)
    return user


def subject_of(claims: Mapping[str, Any]) -> str:
    subject = str(claims["sub"])
    if not (0 < len(subject) <= 255 and subject.isprintable()):
        raise NotAuthenticated.bad_token()
    return subject


def _find_or_link(claims: Mapping[str, Any]) -> User:
    subject = subject_of(claims)
    is_verified = claims.get("phone_number_verified") in (True, "true")
    user = links.linked(subject) or links.link_first(
        subject=subject,
        verified_phone=phones.normalise_or_none(str(claims.get("phone_number")))
        if is_verified
        else None,
        full_name=text.line(str(claims.get("name") or "").replace("\0", ""))[:200],
    )
    if user is None:
        raise NotAuthenticated(_("This sign-in is not linked to an account here."))
    return user


def _check_standing(user: User, claims: Mapping[str, Any]) -> None:
    if not user.is_active:
        raise NotAuthenticated(_("Your account is blocked."))
    if user.signed_out_at and claims["iat"] < user.signed_out_at.timestamp():
        raise NotAuthenticated.bad_token()


def has_second_factor(claims: Mapping[str, Any]) -> bool:
    """Whether the issuer says that this sign-in had one."""
    methods = claims.get("amr") or []
    held = [*(methods if isinstance(methods, list) else [methods]), *str(claims.get("acr")).split()]
    return any(value in held for value in settings.PIN_OIDC_MFA_VALUES)


def _get(url: str) -> Any:
    return urllib3.request("GET", url, timeout=SECONDS, retries=False).json()
