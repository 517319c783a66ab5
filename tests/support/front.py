"""The front's access check, on an event loop of the test's own."""

import asyncio

from pin_identity.front import questions
from pin_identity.front.checks import Checks


class FrontInProcess:
    def __init__(self):
        self._loop, self._checks = asyncio.Runner(), Checks()

    def ask(self, token, query):
        """The headers of a yes, or None."""
        asked = questions.of_check(query.encode())
        yes = self._loop.run(self._checks.headers_of_yes(asked, f"Bearer {token}".encode()))
        return yes and {name.decode(): value.decode() for name, value in yes}

    def close(self):
        async def close():
            self._checks.close()

        self._loop.run(close())
        self._loop.close()
