"""Bearer tokens. They say who the caller is, and never what the caller may do.

An access token is signed with a published key. A refresh token is signed with `SECRET_KEY`, so that
no other service takes it for one.
"""

import logging
import time
from datetime import timedelta
from functools import lru_cache
from typing import Any, TypeVar
from uuid import UUID, uuid4, uuid5

import jwt
from django.conf import settings
from django.db.models.expressions import RawSQL
from django.db.models.functions import Now
from django.utils.translation import gettext as _
from rest_framework_simplejwt.exceptions import TokenError
from rest_framework_simplejwt.settings import api_settings
from rest_framework_simplejwt.token_blacklist.models import BlacklistedToken, OutstandingToken
from rest_framework_simplejwt.tokens import RefreshToken, Token, UntypedToken

from memberships import limits
from memberships.auth import signing
from memberships.errors import NotAuthenticated
from memberships.models import EndedSignIn, User
from outbox import db

logger = logging.getLogger(__name__)

REUSE_GRACE = timedelta(seconds=10)
"""How long a spent refresh token can be reused without ending its sign-in.

Two tabs may both renew with one token. The second is refused, and the sign-in goes on.
"""

T = TypeVar("T", bound=Token)


def issue(user: User, *, sign_in_id: UUID | None = None) -> dict[str, str]:
    """Return a new access token and refresh token.

    All the tokens of one sign-in carry its id as `sid`, through every refresh.
    """
    refresh = RefreshToken.for_user(user)
    refresh["sid"] = str(sign_in_id or uuid4())
    refresh["auth"] = user.get_session_auth_hash()
    # The library keeps each token's text, which a database dump should not give away.
    OutstandingToken.objects.filter(jti=refresh["jti"]).update(token="")
    about = {
        "iss": settings.PIN_PUBLIC_URL,
        "aud": settings.PIN_TOKEN_AUDIENCE,
        "sub": str(user.id),
    }
    return {"access": signing.sign(refresh.access_token.payload | about), "refresh": str(refresh)}


def owner(access: str, *conditions: RawSQL) -> User:
    """Return the user of a valid access token.

    The query also checks the signing key, which may have been withdrawn since it was cached.
    """
    kid, claims = verify(access)
    is_published = RawSQL("EXISTS (SELECT FROM signing_keys WHERE kid = %s)", [kid])
    return _user_of(claims, is_published, *conditions)


def verify(access: str) -> tuple[str, dict[str, Any]]:
    """Check an access token's signature and expiry, and return its key id and claims.

    This may read the signing keys from the database.
    """
    try:
        kid, claims = _verify(access, settings.PIN_TOKEN_AUDIENCE)
    except jwt.PyJWTError:
        raise NotAuthenticated.bad_token() from None
    is_expired = claims["exp"] + signing.LEEWAY.total_seconds() <= time.time()
    if is_expired or signing.public_key(kid) is None:
        raise NotAuthenticated.bad_token()
    return kid, claims


@lru_cache(maxsize=10_000)
def _verify(access: str, audience: str) -> tuple[str, dict[str, Any]]:
    """Verify a token's signature, and return its key id and claims.

    The result is cached, since a signature stays good. The caller checks what can change: the time,
    the key and the user.
    """
    kid = jwt.get_unverified_header(access).get("kid", "")
    if (key := signing.public_key(kid)) is None:
        raise jwt.InvalidTokenError
    return kid, jwt.decode(
        access,
        key,
        [signing.ALGORITHM],
        audience=audience,
        leeway=signing.LEEWAY,
        options={"require": ["exp"]},
    )


def rotate(refresh: str) -> dict[str, str]:
    """Exchange a refresh token for a new pair.

    Each works once: of two parallel uses, only one inserts its blacklist row. A use after
    `REUSE_GRACE` means that a thief has the token too, so it ends the sign-in.
    """
    token = _parse_refresh(refresh)
    spent = BlacklistedToken.objects.filter(token__jti=token["jti"])
    if spent.filter(blacklisted_at__lt=Now() - REUSE_GRACE).exists() and end_sign_in(
        sign_in_of(token)
    ):
        logger.warning("A spent refresh token was used again, so its sign-in has been ended.")
    unspent = _parse(refresh, RefreshToken)
    user = _user_of(unspent)
    limits.count(limits.REFRESHES_PER_USER, user.id)
    if not unspent.blacklist()[1]:  # type: ignore[index]
        raise NotAuthenticated.bad_token()
    return issue(user, sign_in_id=sign_in_of(token))


def revoke(refresh: str) -> None:
    """End a refresh token's sign-in, with its access tokens. The user's other sign-ins go on.

    A token that is already spent works here too, since a thief may have been the one to spend it.
    """
    if not end_sign_in(sign_in_of(_parse_refresh(refresh))):
        raise NotAuthenticated.bad_token()


def end_sign_in(sign_in_id: UUID) -> bool:
    """Record that a sign-in has ended. Return False if it had ended already."""
    longest = max(api_settings.ACCESS_TOKEN_LIFETIME, api_settings.REFRESH_TOKEN_LIFETIME)
    until = {"expires_at": db.now() + longest + 2 * signing.LEEWAY}
    return EndedSignIn.objects.get_or_create(id=sign_in_id, defaults=until)[1]


def _parse_refresh(text: str) -> Token:
    """Parse a refresh token, whether or not it has been spent."""
    token = _parse(text, UntypedToken)
    if token.get("token_type") != RefreshToken.token_type:
        raise NotAuthenticated.bad_token()
    return token


def sign_in_of(token: Token | dict[str, Any]) -> UUID:
    """Return the id of a token's sign-in.

    For a token with no `sid`, it is derived from the user and `iat`, which both of a pair share.
    """
    if sid := token.get("sid"):
        return UUID(sid)
    return uuid5(UUID(token["user_id"]), str(token.get("iat")))


def _parse(text: str, kind: type[T]) -> T:
    try:
        return kind(text)  # type: ignore[arg-type]
    except TokenError:
        raise NotAuthenticated.bad_token() from None


def _user_of(token: Token | dict[str, Any], *conditions: RawSQL) -> User:
    clause = "id = %s AND NOT EXISTS (SELECT FROM ended_sign_ins WHERE id = %s)"
    params = [UUID(token["user_id"]), sign_in_of(token)]
    for condition in conditions:
        clause, params = f"{clause} AND {condition.sql}", [*params, *condition.params]
    return check_owner(next(iter(db.rows(User, clause, params)), None), token)


def check_owner(user: User | None, token: Token | dict[str, Any]) -> User:
    """Return `user`, who must be freshly read, or raise if the verified token no longer counts."""
    if user and not user.is_active:
        raise NotAuthenticated(_("Your account is blocked."))
    if user is None or token.get("auth") != user.get_session_auth_hash():
        raise NotAuthenticated.bad_token()
    return user
