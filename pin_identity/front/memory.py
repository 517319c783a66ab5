"""A cache of allowed access checks. Each query of the database says which of them to drop."""

import time
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from uuid import UUID

from memberships.models.access_change import EVERYONE
from pin_identity.front.http import Headers

SECONDS = 60
"""How long an answer is cached. It is not cached if a scheduled exit falls within that time."""
MOST = 50_000


@dataclass(frozen=True, slots=True)
class Yes:
    headers: Headers
    token_good_until: float
    read_at: float
    """When its facts were read, by the database's clock."""


class Memory:
    def __init__(self) -> None:
        self._known: dict[Hashable, Yes] = {}
        self._about: dict[UUID, set[Hashable]] = defaultdict(set)
        self._now = 0.0
        self._kept = 0

    def recall(self, question: Hashable) -> Headers | None:
        """Return the cached headers for a question, or None.

        They are true as of the latest query, so use them only for a request that arrived before it.
        """
        yes = self._known.get(question)
        if yes and 0 <= self._now - yes.read_at < SECONDS and time.time() < yes.token_good_until:
            return yes.headers
        return None

    def keep(self, question: Hashable, yes: Yes, subjects: Iterable[UUID | None]) -> None:
        """Cache an answer until the facts about any of its `subjects` change.

        An answer from an earlier query is not cached, since a later one may have reported a change.
        """
        if yes.read_at != self._now:
            return
        self._kept += question not in self._known
        if self._kept > MOST:
            self._forget_all()
        self._known[question] = yes
        for subject in filter(None, subjects):
            self._about[subject].add(question)

    def catch_up(self, now: float, changed: Collection[UUID] | None) -> None:
        """Drop the answers about the subjects that have `changed` since the previous query.

        If `changed` is None, they are unknown, so drop every answer.
        """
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
