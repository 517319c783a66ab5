"""Decides whether an access check is allowed, with the functions that the ordinary view calls."""

import asyncio
from contextlib import suppress

from memberships.access import Holding, Question
from memberships.api.access import headers_of_yes
from memberships.errors import Refusal
from pin_identity.front.bearers import Bearer, Bearers
from pin_identity.front.facts import DatabaseUnavailableError, Reader
from pin_identity.front.http import Headers, encoded
from pin_identity.front.memory import Yes

CHECK_SECONDS = 1.8
"""A check's deadline, so that it gets its 503 within two seconds if the database cannot be read.

Once the database has been read, a denied check waits for Django as any request does. A proxy would
turn a 503 into a failure, where a 401 or a 403 is the right answer.
"""


class Checks:
    def __init__(self) -> None:
        self._bearers, self._reader = Bearers(), Reader()

    async def headers_of_yes(self, asked: Question | None, authorization: bytes) -> Headers | None:
        """Return the response's headers if the check is allowed, or None to leave it to Django.

        Either way it reads the database, and raises `DatabaseUnavailableError` if it cannot.
        """
        deadline = asyncio.get_running_loop().time() + CHECK_SECONDS
        if self._reader.memory.recall((authorization, asked)):
            await self._reader.ask(deadline)
            if yes := self._reader.memory.recall((authorization, asked)):
                return yes
        return await self._decide(authorization, asked, deadline)

    async def _decide(
        self, authorization: bytes, asked: Question | None, deadline: float
    ) -> Headers | None:
        if not (asked and (bearer := await self._bearer(authorization, deadline))):
            await self._reader.ask(deadline)
            return None
        if (facts := await self._reader.ask(deadline, bearer, asked)) is None:
            return None
        try:
            caller = bearer.caller(user := facts.user(), facts.first_seen_at)
        except Refusal:
            return None
        held = Holding(facts.roles, asked.is_in_agency, bool(facts.requires_second_factor))
        if not held.passes_check(caller, asked.permission):
            return None
        yes = encoded(headers_of_yes(caller, user, held, facts.place()))
        # Someone with no role there may get one with no write, as when a pause ends.
        if not facts.ends_soon and (facts.roles or not asked.is_in_agency):
            subjects = facts.id, facts.company_id, bearer.sign_in_id, bearer.session_id
            kept = Yes(yes, bearer.good_until, facts.read_at)
            self._reader.memory.keep((authorization, asked), kept, subjects)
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
        """Connect and load the signing keys, so that the first check waits for neither."""
        deadline = asyncio.get_running_loop().time() + CHECK_SECONDS
        with suppress(DatabaseUnavailableError):
            await asyncio.gather(self._reader.ask(deadline), self._bearers.read_keys())

    def close(self) -> None:
        self._reader.close()
