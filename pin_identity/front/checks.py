"""Whether an access check is a plain yes, by the same functions that the ordinary view calls."""

import re
from uuid import UUID

from django.conf import settings
from django.db import Error

from memberships.access import Holding
from memberships.api.access import headers_of_yes
from memberships.errors import Refusal
from pin_identity.front.bearers import Bearers
from pin_identity.front.facts import DatabaseUnavailableError, Reader

_PERMISSION = rb"permission=([a-z.]{1,100})"
_COMPANY = rb"companyId=([0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"
_PLAIN_QUESTION = re.compile(b"%s(?:&%s)?|%s&%s" % (_PERMISSION, _COMPANY, _COMPANY, _PERMISSION))


class Checks:
    def __init__(self) -> None:
        self._bearers, self._reader = Bearers(), Reader()
        self._cors_origins = {origin.encode() for origin in settings.CORS_ALLOWED_ORIGINS}

    async def headers_of_yes(
        self, query: bytes, headers: dict[bytes, bytes]
    ) -> dict[str, str] | None:
        """None for all else, and for a page's own call, which needs Django's CORS headers."""
        asked = _PLAIN_QUESTION.fullmatch(query)
        if asked is None or headers.get(b"origin") in self._cors_origins:
            return None
        permission, company = (asked[1] or asked[4]).decode(), asked[2] or asked[3]
        try:
            bearer = await self._bearers.of(headers.get(b"authorization", b""))
            facts = await self._reader.ask(bearer, UUID(company.decode()) if company else None)
            if facts is None:
                return None
            caller = bearer.caller(facts.user())
        except Refusal:
            return None
        except Error as error:
            raise DatabaseUnavailableError from error
        held = Holding(facts.roles, bool(company), bool(facts.requires_second_factor))
        return headers_of_yes(caller, held) if held.passes_check(caller, permission) else None

    async def close(self) -> None:
        await self._reader.close()
