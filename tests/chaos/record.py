from dataclasses import dataclass, field
from itertools import pairwise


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
    hooked: list | None = None
    """The id of each webhook that came with a good signature, if an endpoint listened."""
    written_at: list = field(default_factory=list)
    server_errors: list = field(default_factory=list)

    @property
    def transitions(self):
        return len(self.acknowledged)

    @property
    def longest_outage(self):
        """The longest time in which no client's write was accepted."""
        return max(later - earlier for earlier, later in pairwise(sorted(self.written_at)))
