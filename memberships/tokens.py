"""Bearer tokens. They say who the caller is, and never what the caller may do."""

import hashlib
from typing import TypeVar

from django.utils.translation import gettext as _
from rest_framework_simplejwt.exceptions import TokenError
from rest_framework_simplejwt.token_blacklist.models import BlacklistedToken, OutstandingToken
from rest_framework_simplejwt.tokens import AccessToken, RefreshToken, Token

from memberships import access
from memberships.errors import NotAuthenticated
from memberships.models import ServiceCredential, User
from outbox import db

SERVICE_PREFIX = "pin_svc_"

AnyToken = TypeVar("AnyToken", bound=Token)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def issue(user: User) -> dict[str, str]:
    refresh = RefreshToken.for_user(user)
    refresh["auth"] = user.get_session_auth_hash()
    # The library keeps each token's text, which a database dump should not give away.
    OutstandingToken.objects.filter(jti=refresh["jti"]).update(token="")
    return {"access": str(refresh.access_token), "refresh": str(refresh)}


def holder(authorization: str) -> User | ServiceCredential:
    scheme, _space, bearer = authorization.strip().partition(" ")
    if scheme.lower() != "bearer":
        raise NotAuthenticated
    if not bearer.startswith(SERVICE_PREFIX):
        return _user_of(_parse(AccessToken, bearer))
    credential = ServiceCredential.objects.filter(digest=digest(bearer), revoked_at=None).first()
    if credential is None:
        raise _refusal()
    return credential


def require_reader(caller: User | ServiceCredential) -> None:
    if isinstance(caller, User):
        access.require_operator(caller)


def rotate(refresh: str) -> dict[str, str]:
    """Each refresh token works once: of two parallel uses, one inserts its blacklist row."""
    token = _parse(RefreshToken, refresh)
    user = _user_of(token)
    if not token.blacklist()[1]:  # type: ignore[index]
        raise _refusal()
    return issue(user)


def revoke(refresh: str) -> None:
    _parse(RefreshToken, refresh).blacklist()


def revoke_all(user: User) -> None:
    live = OutstandingToken.objects.filter(user=user, blacklistedtoken=None)
    BlacklistedToken.objects.bulk_create(
        [BlacklistedToken(token=token) for token in live], ignore_conflicts=True
    )


def _parse(kind: type[AnyToken], text: str) -> AnyToken:
    try:
        return kind(text)  # type: ignore[arg-type]
    except TokenError:
        raise _refusal() from None


def _user_of(token: Token) -> User:
    found = db.fetch(User, "WHERE id = %s", [token["user_id"]])
    if not found or token.get("auth") != found[0].get_session_auth_hash():
        raise _refusal()
    if not found[0].is_active:
        raise NotAuthenticated(_("Your account is blocked."))
    return found[0]


def _refusal() -> NotAuthenticated:
    return NotAuthenticated(_("The token is not valid, or has expired."))
