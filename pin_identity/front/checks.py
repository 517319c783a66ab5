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
from pin_identity.front.http import Headers, encoded
from pin_identity.front.memory import Yes

_PERMISSION = f"permission=({PERMISSION_PATTERN})".encode()
_COMPANY = rb"companyId=([0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"
_PLAIN_QUESTION = re.compile(b"%s(?:&%s)?|%s&%s" % (_PERMISSION, _COMPANY, _COMPANY, _PERMISSION))

CHECK_SECONDS = 1.8
"""While the database cannot be read, a check gets its 503 within two seconds.

Once it has been read, a no waits for Django as any request does: a proxy would turn a 503 into a
failure, where a 401 or a 403 is the right answer.
"""


class Checks:
    def __init__(self) -> None:
        self._bearers, self._reader = Bearers(), Reader()
        self._cors_origins = {origin.encode() for origin in settings.CORS_ALLOWED_ORIGINS}

    async def headers_of_yes(self, query: bytes, headers: dict[bytes, bytes]) -> Headers | None:
        """None for all else, and for a page's own call, which needs Django's CORS headers.

        Either way it has read the database, or raises `DatabaseUnavailableError`.
        """
        deadline = asyncio.get_running_loop().time() + CHECK_SECONDS
        is_pages_call = headers.get(b"origin") in self._cors_origins
        authorization = b"" if is_pages_call else headers.get(b"authorization", b"")
        if self._reader.memory.recall((authorization, query)):
            await self._reader.ask(deadline)
            if yes := self._reader.memory.recall((authorization, query)):
                return yes
        return await self._decide(authorization, query, deadline)

    async def _decide(self, authorization: bytes, query: bytes, deadline: float) -> Headers | None:
        asked = _PLAIN_QUESTION.fullmatch(query)
        if not (asked and (bearer := await self._bearer(authorization, deadline))):
            await self._reader.ask(deadline)
            return None
        permission, company = (asked[1] or asked[4]).decode(), asked[2] or asked[3]
        company_id = UUID(company.decode()) if company else None
        if (facts := await self._reader.ask(deadline, bearer, company_id)) is None:
            return None
        try:
            caller = bearer.caller(facts.user(), facts.first_seen_at)
        except Refusal:
            return None
        held = Holding(facts.roles, bool(company), bool(facts.requires_second_factor))
        if not held.passes_check(caller, permission):
            return None
        yes = encoded(headers_of_yes(caller, held, facts.office_id))
        if not facts.ends_soon:
            subjects = facts.id, company_id, bearer.sign_in_id, bearer.session_id
            kept = Yes(yes, bearer.good_until, facts.read_at)
            self._reader.memory.keep((authorization, query), kept, subjects)
        return yes

    async def _bearer(self, authorization: bytes, deadline: float) -> Bearer | None:
        try:
            async with asyncio.timeout_at(deadline):
                return await self._bearers.of(authorization)
        except TimeoutError:
            raise DatabaseUnavailableError from None
        except Refusal:
            return None

    async def warm_up(self) -> None:
        """So that the first check waits for neither a connection nor the signing keys."""
        deadline = asyncio.get_running_loop().time() + CHECK_SECONDS
        with suppress(DatabaseUnavailableError):
            await asyncio.gather(self._reader.ask(deadline), self._bearers.read_keys())

    def close(self) -> None:
        self._reader.close()
