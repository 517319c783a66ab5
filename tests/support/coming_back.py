"""A model of the rule for coming back, for one person and one agency. It knows nothing else."""

from dataclasses import dataclass
from datetime import datetime

RANKS = [None, "agent", "office_head", "agency_admin", "agency_head"]
IN_FORCE = ("pause", "schedule")


@dataclass
class Decided:
    kind: str
    moment: datetime
    lost: int
    given_back: int = 0


class ComingBack:
    def __init__(self):
        self.standing = []

    def counts(self, role, given_at, *, is_put=False):
        """`given_at` is None for a ground with no moment."""
        against = [d for d in self.barring(role) if is_put or d.kind != "left"]
        return all(given_at and given_at > each.moment for each in against)

    def barring(self, role):
        return [each for each in self.standing if RANKS.index(role) > each.given_back]

    def decide(self, kind, moment, lost="agent"):
        self.standing.append(Decided(kind, moment, RANKS.index(lost)))

    def lift(self, kind):
        self.standing = [each for each in self.standing if each.kind != kind]

    def go(self, moment, lost, *, by_choice):
        """Leaving first lifts nothing."""
        is_first = any(each.kind in IN_FORCE for each in self.standing)
        self.standing = [each for each in self.standing if each.kind not in IN_FORCE]
        self.decide("left" if by_choice and not is_first else "exit", moment, lost)

    def readmit(self, role):
        """It lifts a decision as far as it gives back what that took."""
        for each in self.standing:
            if each.kind not in IN_FORCE:
                each.given_back = max(each.given_back, RANKS.index(role))
        self.standing = [each for each in self.standing if each.given_back < each.lost]
