"""The decisions that a restore has undone are stored again, so that they still bar the way in."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Q

from memberships.contracts import (
    DecisionMade,
    MembershipChanged,
    PauseChanged,
    ResignationChanged,
    TerminationChanged,
)
from memberships.models import (
    Decision,
    Membership,
    Pause,
    Resignation,
    RoleAssignment,
    ScheduledTermination,
)
from memberships.operations.shared.admission import kind_of_exit
from memberships.restore.events import latest
from memberships.vocabulary import (
    DecisionKind,
    PauseStatus,
    Role,
)
from outbox.contract import Event


def remember_made(undone: list[DecisionMade], at: datetime) -> None:
    """Store these decisions again, even those about an account that the backup lacks.

    Readmissions are not repeated. A head who was removed and then appointed again keeps the role,
    but the keys and webhooks that they had made stay stopped.
    """
    Decision.objects.bulk_create(
        Decision(
            user_id=d.user_id,
            company_id=d.company_id,
            kind=d.kind,
            role=d.role,
            office_ids=list(d.office_ids),
            made_at=d.made_at,
        )
        for d in undone
    )
    for lost in (decision for decision in undone if decision.role == Role.HEAD):
        held = RoleAssignment.objects.filter(user=lost.user_id, company=lost.company_id)
        held.filter(role=Role.HEAD).update(given_at=at)


def remember_imported_exits(undone: Sequence[Event]) -> None:
    """Store a decision for each imported exit that the restore lost.

    An import publishes its exits only as backfills, which `redo_losses` does not see. The exits
    that a recovery publishes have periods of zero length, and are skipped.
    """
    periods = sorted(latest(undone, MembershipChanged), key=lambda each: each.joined_at)
    for (user_id, company_id), last in {
        (e.agent_user_id, e.company_id): e for e in periods
    }.items():
        if last.ends_at is None or last.ends_at == last.joined_at:
            continue
        place = Q(company=company_id)
        if not (
            Membership.objects.filter(
                place, agent_user=user_id, joined_at__gte=last.joined_at
            ).exists()
            or Decision.objects.filter(place, user=user_id, made_at__gte=last.ends_at).exists()
        ):
            Decision.objects.create(
                user_id=user_id,
                company_id=company_id,
                kind=kind_of_exit(last.reason),
                role=Role.AGENT,
                made_at=last.ends_at,
            )


def remember_what_was_in_force(undone: Sequence[Event], at: datetime) -> None:
    """Store a decision for each pause or scheduled exit that was in force and is not restored.

    That happens when the membership or role was lost too. The person is treated as having left
    during the pause, or ahead of the exit.
    """
    kinds: list[type[Any]] = [PauseChanged, TerminationChanged, ResignationChanged]
    for told in (each for kind in kinds for each in latest(undone, kind)):
        place = {"user_id": UUID(told.key), "company_id": told.company_id}
        is_over = isinstance(told, PauseChanged) and told.until and told.until <= at
        lasts = told.status in (PauseStatus.PAUSED, "Scheduled", "Blocked") and not is_over
        if lasts and not _is_in_force(told):
            is_own = isinstance(told, ResignationChanged)
            kind = DecisionKind.LEFT if is_own else DecisionKind.LEFT_FIRST
            Decision.objects.create(**place, kind=kind, role=Role.AGENT, made_at=at)


def _is_in_force(told: Event) -> bool:
    models: list[Any] = [Pause, ScheduledTermination, Resignation]
    return any(model.objects.filter(id=told.aggregate_id).exists() for model in models)
