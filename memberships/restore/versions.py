"""Builds the events that correct those that a restore has undone.

Each function in `RESTORERS` takes an aggregate's latest undone event. It raises the stored version
above that event's, and returns an event with the present state. It returns None if a later event
has already told that state.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import msgspec
from django.db.models import Model, QuerySet
from django.db.models.functions import Greatest

from memberships import contracts, events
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
        User,
        events.user_snapshot,
        lambda e: {"status": "Blocked", "company_id": None, "external_id": None},
    ),
    contracts.AccessChanged: _restorer(
        User,
        _rights,
        lambda e: {"status": "Blocked", "roles": (), "withheld_in": (), "withheld_roles": ()},
        "access_version",
    ),
    contracts.CompanyChanged: _restorer(
        Company, events.company_snapshot, lambda e: {"status": "Suspended", "external_id": None}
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


def pass_any_seen() -> None:
    """Raise the versions of users, companies and open rows above any that consumers may hold.

    This is needed when the second record of events has gaps, or may be an old copy. A restore turns
    back everything but the clock, so each version becomes the number of seconds since the start of
    2026, which no ordinary version has reached.
    """
    beyond = int((db.now() - datetime(2026, 1, 1, tzinfo=UTC)).total_seconds())
    User.objects.filter(is_key=False).update(
        version=Greatest("version", beyond), access_version=Greatest("access_version", beyond)
    )
    lasting: list[QuerySet[Any]] = [
        Company.objects.all(),
        Membership.objects.filter(left_at=None),
        Posting.objects.filter(until=None),
        Pause.objects.filter(status="Paused"),
        *(
            kind.objects.filter(status="Pending")
            for kind in (Invitation, ScheduledTermination, Resignation)
        ),
    ]
    for rows in lasting:
        rows.update(version=Greatest("version", beyond))
