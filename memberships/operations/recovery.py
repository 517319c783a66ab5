"""What identity says of its events that a restore has undone.

Each function gets an aggregate's latest undone event. It raises the stored version above that one,
and returns the event that tells how things stand: None if a later one has already told it.
"""

from collections.abc import Callable
from typing import Any
from uuid import UUID

import msgspec
from django.db.models import Model

from memberships import access, contracts, events
from memberships.models import (
    Company,
    Invitation,
    Membership,
    Pause,
    Posting,
    Resignation,
    ScheduledExit,
    ScheduledTermination,
    User,
)
from memberships.operations.erase import erase
from memberships.operations.standing import Standing
from outbox import db
from outbox.contract import Event


def _restorer(
    model: type[Model],
    state: Callable[[Any], Event],
    never_was: Callable[[Any], dict[str, Any]],
    column: str = "version",
    **only: object,
) -> Callable[[Event], Event | None]:
    def restore(undone: Event) -> Event | None:
        stored, version = model._default_manager.filter(pk=undone.aggregate_id), undone.version + 1
        if stored.filter(**only, **{f"{column}__lt": version}).update(**{column: version}):
            return state(stored.get())
        if stored.exists():
            return None
        return msgspec.structs.replace(undone, **never_was(undone), version=version)

    return restore


def _rights(user: User) -> Event:
    offices = {(held.role, held.company_id): held.office_ids for held in user.roles.all()}
    return events.access_snapshot(user, offices.keys(), offices)


def _schedule(due: ScheduledExit) -> Event:
    status = due.status
    if status == "Pending":
        is_blocked = isinstance(due, ScheduledTermination) and due.blocked_at
        status = "Blocked" if is_blocked else "Scheduled"
    return events.schedule_snapshot(due, status)


RESTORERS: dict[type[Event], Callable[[Any], Event | None]] = {
    # An undone join ends at its own moment, and so covers no time. A Left row never changes.
    contracts.MembershipChanged: _restorer(
        Membership,
        events.snapshot,
        lambda e: {"status": "Left", "left_at": e.joined_at, "effective_at": e.joined_at},
        left_at=None,
    ),
    contracts.UserChanged: _restorer(
        User, events.user_snapshot, lambda e: {"status": "Blocked", "company_id": None}
    ),
    contracts.AccessChanged: _restorer(
        User,
        _rights,
        lambda e: {"status": "Blocked", "roles": (), "withheld_in": ()},
        "access_version",
    ),
    contracts.CompanyChanged: _restorer(
        Company, events.company_snapshot, lambda e: {"status": "Suspended"}
    ),
    contracts.InvitationChanged: _restorer(
        Invitation, events.invitation_snapshot, lambda e: {"status": "Revoked"}
    ),
    contracts.TerminationChanged: _restorer(
        ScheduledTermination, _schedule, lambda e: {"status": "Cancelled"}
    ),
    contracts.ResignationChanged: _restorer(
        Resignation, _schedule, lambda e: {"status": "Cancelled"}
    ),
    contracts.PostingChanged: _restorer(
        Posting, events.posting_snapshot, lambda e: {"until": e.since, "ended_by": "Removal"}
    ),
    contracts.PauseChanged: _restorer(
        Pause, events.pause_snapshot, lambda e: {"status": "Resumed", "ended_at": e.since}
    ),
}


def erase_again(user_id: UUID) -> None:
    """Even where the backup shows them at work: their exits are then among the undone changes."""
    user = access.lock_users(user_id).get(user_id)
    if user and not user.erased_at:
        erase(Standing.of(user), actor_id=None, at=db.now())
