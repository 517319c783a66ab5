"""Remembers whose signature a token bears. What its holder may do is never remembered."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import close_old_connections

from memberships.access import Caller
from memberships.auth import oidc, signing, tokens
from memberships.auth.authentication import bearer_in
from memberships.models import User

REMEMBERED_SECONDS = 60
"""After this, the token's key is looked for again among those that are published."""
MOST_REMEMBERED = 50_000


@dataclass(frozen=True)
class Bearer:
    """Our own token names a user and a sign-in. The issuer's names its subject."""

    claims: dict[str, Any]
    user_id: UUID | None = None
    sign_in_id: UUID | None = None
    subject: str | None = None

    def caller(self, user: User) -> Caller:
        """It refuses as the ordinary view would."""
        if self.subject:
            return oidc.caller_of(user, self.claims)
        return Caller.of(tokens.check_owner(user, self.claims))


class Bearers:
    def __init__(self) -> None:
        self._known: dict[bytes, tuple[Bearer, float]] = {}
        # Apart, so that an issuer that hangs delays none of our own tokens.
        self._for_ours, self._for_issuers = ThreadPoolExecutor(1), ThreadPoolExecutor(4)

    async def of(self, authorization: bytes) -> Bearer:
        """A token is verified in a thread, since its key may have to be fetched."""
        bearer, good_until = self._known.get(authorization, (None, 0.0))
        if bearer and time.time() < good_until:
            return bearer
        token, loop = bearer_in(authorization.decode("latin-1")), asyncio.get_running_loop()
        if oidc.has_issued(token):
            bearer = await loop.run_in_executor(self._for_issuers, _issuers, token)
        else:
            bearer = await loop.run_in_executor(self._for_ours, _ours, token)
        if len(self._known) >= MOST_REMEMBERED:
            self._known.clear()
        expiry = float(bearer.claims["exp"]) + signing.LEEWAY.total_seconds()
        self._known[authorization] = bearer, min(expiry, time.time() + REMEMBERED_SECONDS)
        return bearer


def _ours(token: str) -> Bearer:
    close_old_connections()
    claims = tokens.verify(token)
    return Bearer(claims, user_id=UUID(claims["user_id"]), sign_in_id=tokens.sign_in_of(claims))


def _issuers(token: str) -> Bearer:
    claims = oidc.verify(token)
    return Bearer(claims, subject=oidc.subject_of(claims))
