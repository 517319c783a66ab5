"""Verifies bearer tokens and caches the result. `memory` caches what their holders may do."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from uuid import UUID

import jwt
from django.db import Error

from memberships.access import Caller
from memberships.auth import issuer, oidc, signing, tokens
from memberships.auth.authentication import bearer_in
from memberships.errors import NotAuthenticated
from memberships.models import User
from outbox import db

REMEMBERED_SECONDS = 60
"""How long a verified token is cached. Then its key is looked up again among the published ones."""
MOST_REMEMBERED = 50_000


@dataclass(frozen=True)
class Bearer:
    """A verified token.

    PIN's own names a user and a sign-in. The OIDC issuer's names a subject, and may name a sign-in.
    """

    claims: dict[str, Any]
    user_id: UUID | None = None
    sign_in_id: UUID | None = None
    subject: str | None = None
    kid: str | None = None
    session_id: UUID | None = None
    """The id of its `OidcSession`, if the issuer's token does not say when the sign-in was."""
    good_until: float = 0
    """After this moment its signature must be checked again."""

    def caller(self, user: User, first_seen: datetime | None) -> Caller:
        """Return the token's caller, or raise a refusal where the ordinary view would."""
        if self.session_id and first_seen is None:
            raise NotAuthenticated  # The ordinary view records the session.
        if self.subject:
            return oidc.caller_of(user, self.claims, first_seen)
        return Caller.of(tokens.check_owner(user, self.claims))


class Bearers:
    def __init__(self) -> None:
        self._known: dict[bytes, Bearer] = {}
        self._reading: asyncio.Task[None] | None = None
        self._read_at = -float("inf")
        # Two pools, so that tokens which wait for an issuer's new key do not delay the others.
        self._for_known_keys, self._for_new_keys = ThreadPoolExecutor(2), ThreadPoolExecutor(2)

    async def of(self, authorization: bytes) -> Bearer:
        if (bearer := self._known.get(authorization)) and time.time() < bearer.good_until:
            return bearer
        token = bearer_in(authorization.decode("latin-1"))
        try:
            kid = jwt.get_unverified_header(token).get("kid", "")
        except jwt.PyJWTError:
            raise NotAuthenticated from None
        bearer = await (self._issuers if oidc.is_from_outside(token) else self._ours)(token, kid)
        if len(self._known) >= MOST_REMEMBERED:
            self._known.clear()
        expiry = float(bearer.claims["exp"]) + signing.LEEWAY.total_seconds()
        bearer = replace(bearer, good_until=min(expiry, time.time() + REMEMBERED_SECONDS))
        self._known[authorization] = bearer
        return bearer

    async def read_keys(self) -> None:
        """Reload the signing keys, at most once a second.

        Each read uses a new connection, so one that hangs holds up no other.
        """
        if self._reading is None or time.monotonic() > self._read_at + 1:
            self._read_at = time.monotonic()
            self._reading = asyncio.create_task(asyncio.to_thread(_read_keys))
        await asyncio.shield(self._reading)

    async def _ours(self, token: str, kid: str) -> Bearer:
        if not signing.remembers(kid, for_seconds=1):
            await self.read_keys()
            if not signing.remembers(kid, for_seconds=1):
                raise NotAuthenticated
        kid, claims = tokens.verify(token)
        return Bearer(claims, UUID(claims["user_id"]), tokens.sign_in_of(claims), kid=kid)

    async def _issuers(self, token: str, kid: str) -> Bearer:
        """Verify an OIDC issuer's token, in a thread, since that may fetch the issuer's keys."""
        is_known = issuer.configured().knows(kid)
        threads = self._for_known_keys if is_known else self._for_new_keys
        claims = await asyncio.get_running_loop().run_in_executor(threads, oidc.verify, token)
        session_id = None if "auth_time" in claims else oidc.session_id(claims)
        return Bearer(claims, None, oidc.sign_in_of(claims), claims["sub"], session_id=session_id)


def _read_keys() -> None:
    with suppress(Error):  # The check's own query will meet the outage, and report it.
        db.apart(signing.remember_published)
