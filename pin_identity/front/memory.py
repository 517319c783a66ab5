"""The yeses that still hold. Each query of the database says which of them no longer do."""

import time
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from uuid import UUID

from memberships.models.access_change import EVERYONE
from pin_identity.front.http import Headers

SECONDS = 60
"""A yes is kept so long, and only if no scheduled exit falls within that time."""
MOST = 50_000


@dataclass(frozen=True, slots=True)
class Yes:
    headers: Headers
    token_good_until: float
    read_at: float
    """By the database's clock."""


class Memory:
    def __init__(self) -> None:
        self._known: dict[Hashable, Yes] = {}
        self._about: dict[UUID, set[Hashable]] = defaultdict(set)
        self._now = 0.0
        self._kept = 0

    def recall(self, question: Hashable) -> Headers | None:
        """As of the latest query, so it may answer only a request that arrived before that."""
        yes = self._known.get(question)
        if yes and 0 <= self._now - yes.read_at < SECONDS and time.time() < yes.token_good_until:
            return yes.headers
        return None

    def keep(self, question: Hashable, yes: Yes, subjects: Iterable[UUID | None]) -> None:
        """One that an earlier query read is dropped, since a change may have been told since."""
        if yes.read_at != self._now:
            return
        self._kept += question not in self._known
        if self._kept > MOST:
            self._forget_all()
        self._known[question] = yes
        for subject in filter(None, subjects):
            self._about[subject].add(question)

    def catch_up(self, now: float, changed: Collection[UUID] | None) -> None:
        """`changed` are the subjects of all that has changed since the query before, if known."""
        self._now = now
        if changed is None or EVERYONE in changed:
            self._forget_all()
            return
        for subject in changed:
            for question in self._about.pop(subject, ()):
                self._known.pop(question, None)

    def _forget_all(self) -> None:
        self._known.clear()
        self._about.clear()
        self._kept = 0
