from collections.abc import Sequence
from functools import partial
from uuid import UUID

from consumers.contracts import PARTICIPANTS_CHANGED
from consumers.crm import offboarding, recovery, reinstating, teams
from consumers.crm.models import Participant, Process, RosterEntry
from consumers.definition import Consumer, Subscription
from memberships import queries as identity
from memberships.contracts import AccessChanged, MembershipChanged
from outbox import db
from outbox.contract import Event
from outbox.polling import Timer


def apply_memberships(events: list[MembershipChanged]) -> None:
    rows = [{**RosterEntry.columns(event), "offboard_at": event.ends_at} for event in events]
    db.upsert(RosterEntry, rows, key=["membership_id"])
    invited = [e.membership_id for e in events if e.invitation_id and not e.ends_at]
    undone, ended = identity.undone_exits(invited), []
    for event in events:
        if event.ends_at:
            ended.append(event.membership_id)
        elif event.membership_id in undone:
            offboarding.offboard(ended)
            ended = []
            reinstating.give_back(undone[event.membership_id], event)
    offboarding.offboard(ended)


def drifted_memberships(states: list[MembershipChanged]) -> list[MembershipChanged]:
    """Return the states whose roster entry is wrong, or whose leaver still takes part in work."""
    ended = [state.membership_id for state in states if state.ends_at]
    lingering = Participant.objects.filter(membership_id__in=ended, removed_at=None)
    wrong = set(lingering.values_list("membership_id", flat=True))
    wrong.update(state.membership_id for state in RosterEntry.differing(states))
    return [state for state in states if state.membership_id in wrong]


def _teams(kind: str, after: UUID, limit: int) -> Sequence[Event]:
    return teams.snapshot(Process.objects.filter(kind=kind, id__gt=after).order_by("id")[:limit])


CONSUMER = Consumer(
    "crm",
    [
        Subscription(
            MembershipChanged, apply_memberships, drifted_memberships, excess=RosterEntry.withdrawn
        ),
        Subscription(AccessChanged, offboarding.release_former_managers),
    ],
    timers=[Timer(offboarding.offboard_due, offboarding.due_entries)],
    restorers=dict.fromkeys(PARTICIPANTS_CHANGED.values(), recovery.team),
    snapshots={event: partial(_teams, kind) for kind, event in PARTICIPANTS_CHANGED.items()},
)
