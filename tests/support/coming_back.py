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
    offices: frozenset = frozenset()


class ComingBack:
    def __init__(self):
        self.standing = []

    def counts(self, role, given_at, *, is_put=False, offices=frozenset()):
        """`given_at` is None for a ground with no moment."""
        against = [d for d in self.barring(role, offices) if is_put or d.kind != "left"]
        return all(given_at and given_at > each.moment for each in against)

    def barring(self, role, offices=frozenset()):
        return [d for d in self.standing if RANKS.index(role) > d.given_back or d.offices & offices]

    def decide(self, kind, moment, lost="agent", offices=frozenset()):
        self.standing.append(Decided(kind, moment, RANKS.index(lost), offices=offices))

    def lift(self, kind):
        self.standing = [each for each in self.standing if each.kind != kind]

    def go(self, moment, lost, offices, *, by_choice):
        """Leaving first lifts nothing."""
        is_first = any(each.kind in IN_FORCE for each in self.standing)
        self.standing = [each for each in self.standing if each.kind not in IN_FORCE]
        self.decide("left" if by_choice and not is_first else "exit", moment, lost, offices)

    def readmit(self, role, offices=frozenset()):
        """It lifts a decision as far as it gives back what that took."""
        for each in self.standing:
            if each.kind not in IN_FORCE:
                each.given_back = max(each.given_back, RANKS.index(role))
                each.offices = each.offices - offices if role in RANKS[:3] else frozenset()
        self.standing = [d for d in self.standing if d.given_back < d.lost or d.offices]
