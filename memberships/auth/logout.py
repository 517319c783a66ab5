"""OpenID Connect back-channel logout: the issuer says that one of its sessions has ended."""

import logging
from datetime import UTC, datetime
from typing import Any

import jwt
from django.conf import settings
from django.contrib.sessions.models import Session

from memberships.auth import issuer, oidc, tokens
from memberships.errors import ValidationFailed
from memberships.operations import accounts
from memberships.operations.shared import oidc_links

logger = logging.getLogger(__name__)

_EVENT = "http://schemas.openid.net/event/backchannel-logout"


def receive(logout_token: str) -> None:
    """End the session that a logout token names, or all of the user's if it names only a user."""
    claims = _verify(logout_token)
    if sign_in_id := oidc.sign_in_of(claims):
        tokens.end_sign_in(sign_in_id)
        Session.objects.filter(subjects__about__overlap=[str(sign_in_id)]).delete()
    elif (user := oidc_links.linked(claims["sub"])) and user.is_active:
        is_repeat = user.signed_out_at and user.signed_out_at >= _issued_at(claims)
        if not is_repeat:
            accounts.sign_out_everywhere(actor=user)


def _issued_at(claims: dict[str, Any]) -> datetime:
    return datetime.fromtimestamp(int(claims["iat"]), UTC)


def _verify(token: str) -> dict[str, Any]:
    audience = list(filter(None, [settings.PIN_OIDC_CLIENT_ID, settings.PIN_OIDC_AUDIENCE]))
    try:
        claims = issuer.configured().decode(token, audience=audience, require=["iat", "events"])
        is_logout = isinstance(claims["events"], dict) and _EVENT in claims["events"]
        if not is_logout or "nonce" in claims:
            raise jwt.InvalidTokenError("It is not a logout token")
        oidc.check_shape({**claims, "sub": claims.get("sub") or claims.get("sid")})
    except (jwt.PyJWTError, oidc.Refused) as error:
        logger.warning("A logout token is refused: %s", reason := getattr(error, "reason", error))
        raise ValidationFailed.on("logout_token", str(reason)) from None
    return claims
