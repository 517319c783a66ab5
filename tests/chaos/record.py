from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from uuid import UUID


@dataclass(frozen=True)
class Call:
    """A call about an agent's access to an agency. It took effect, if at all, between its times."""

    agent_id: UUID
    agency_id: UUID
    began: datetime
    ended: datetime


@dataclass
class Record:
    """What the clients were told. Times are this machine's, which the database shares."""

    acknowledged: set = field(default_factory=set)
    """Pairs of a membership and its new status."""
    exits: dict = field(default_factory=dict)
    """When each membership's end was first acknowledged."""
    scheduled: set = field(default_factory=set)
    """Memberships that a timer must end."""
    won: dict = field(default_factory=dict)
    """Each deal's Executor and commission."""
    paid: set = field(default_factory=set)
    erased: set = field(default_factory=set)
    served: list = field(default_factory=list)
    """An agent, an agency, and when a request for its data was sent and answered."""
    admitted: list = field(default_factory=list)
    """Each access check that said yes, as a `Call`. The next four hold calls too."""
    departures: list = field(default_factory=list)
    """Acknowledged exits. One that was for later ends at its moment."""
    pauses: list = field(default_factory=list)
    joins: list = field(default_factory=list)
    """Whether or not they were acknowledged, like the next."""
    resumptions: list = field(default_factory=list)
    """A pause's own end is one too."""
    checks: int = 0
    refusals: int = 0
    """Of the checks that follow an exit or a pause at once."""
    checked_at: float = 0
    """When the latest check that was answered had been sent."""
    slowest_check: float = 0
    failed_checks: list = field(default_factory=list)
    repeats: int = 0
    """Of other requests, after a 5xx or no answer."""
    hooked: list | None = None
    """The id of each webhook that came with a good signature, if an endpoint listened."""
    mails: list = field(default_factory=list)
    """The connected systems, which keep their own record."""
    written_at: list = field(default_factory=list)
    server_errors: list = field(default_factory=list)

    @property
    def transitions(self):
        return len(self.acknowledged)

    @property
    def longest_outage(self):
        """The longest time in which no client's write was accepted."""
        return max(later - earlier for earlier, later in pairwise(sorted(self.written_at)))
