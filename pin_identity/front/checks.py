"""Whether an access check is a plain yes, by the same functions that the ordinary view calls."""

import asyncio
import re
from contextlib import suppress
from uuid import UUID

from django.conf import settings

from memberships.access import PERMISSION_PATTERN, Holding
from memberships.api.access import headers_of_yes
from memberships.errors import Refusal
from pin_identity.front.bearers import Bearer, Bearers
from pin_identity.front.facts import DatabaseUnavailableError, Reader

_PERMISSION = f"permission=({PERMISSION_PATTERN})".encode()
_COMPANY = rb"companyId=([0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"
_PLAIN_QUESTION = re.compile(b"%s(?:&%s)?|%s&%s" % (_PERMISSION, _COMPANY, _COMPANY, _PERMISSION))
_NOBODY = Bearer(claims={})


class Checks:
    def __init__(self) -> None:
        self._bearers, self._reader = Bearers(), Reader()
        self._cors_origins = {origin.encode() for origin in settings.CORS_ALLOWED_ORIGINS}

    async def headers_of_yes(
        self, query: bytes, headers: dict[bytes, bytes]
    ) -> dict[str, str] | None:
        """None for all else, and for a page's own call, which needs Django's CORS headers.

        Either way it has read the database, or raises `DatabaseUnavailableError`.
        """
        asked, bearer = _PLAIN_QUESTION.fullmatch(query), None
        if asked and headers.get(b"origin") not in self._cors_origins:
            with suppress(Refusal):
                bearer = await self._bearers.of(headers.get(b"authorization", b""))
        if asked is None or bearer is None:
            await self._reader.ask(_NOBODY, None)
            return None
        permission, company = (asked[1] or asked[4]).decode(), asked[2] or asked[3]
        facts = await self._reader.ask(bearer, UUID(company.decode()) if company else None)
        if facts is None:
            return None
        try:
            caller = bearer.caller(facts.user(), facts.first_seen_at)
        except Refusal:
            return None
        held = Holding(facts.roles, bool(company), bool(facts.requires_second_factor))
        is_yes = held.passes_check(caller, permission)
        return headers_of_yes(caller, held, facts.office_id) if is_yes else None

    async def warm_up(self) -> None:
        """So that the first check waits for neither a connection nor the signing keys."""
        with suppress(DatabaseUnavailableError):
            await asyncio.gather(self._reader.ask(_NOBODY, None), self._bearers.read_keys())

    async def close(self) -> None:
        await self._reader.close()
