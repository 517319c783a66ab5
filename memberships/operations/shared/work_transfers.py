"""Asking the CRM to move live work, and finding out where it went.

An outside CRM may make a move but answer too late, after the step that asked has been rolled back.
So each move is first stored as an `AskedMove`, and the next attempt checks whether it happened.
"""

from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from memberships.models import AskedMove
from memberships.ports import Process, Seat, executor_guard
from outbox import db


def is_remote() -> bool:
    return getattr(executor_guard(), "is_remote", False)


def move_work(
    user_id: UUID,
    company_id: UUID,
    moves: Mapping[Process, Seat],
    *,
    at: datetime,
    undoes_exit: UUID | None = None,
) -> dict[Process, UUID]:
    """Ask the CRM to make these moves, and return the new Executor's id for each process.

    The result includes the processes that an earlier, rolled-back attempt moved.
    """
    guard, unsettled = executor_guard(), []
    step = {"company_id": company_id, "from_user_id": user_id, "undoes_exit": undoes_exit}
    if is_remote():
        unsettled = list(AskedMove.objects.filter(**step))
        asked = [
            AskedMove(
                **step,
                process_id=process.id,
                to_user_id=seat.user_id,
                to_membership_id=seat.membership_id,
            )
            for process, seat in moves.items()
        ]
        if asked:
            db.apart(lambda: AskedMove.objects.bulk_create(asked))
        AskedMove.objects.filter(**step).delete()  # A rollback brings them back.
    if moves:
        successors = {process.id: seat for process, seat in moves.items()}
        guard.hand_over(user_id=user_id, company_id=company_id, successors=successors, at=at)
    moved = {process.id: (process, seat.user_id) for process, seat in moves.items()}
    for holder_id in {move.to_user_id for move in unsettled}:
        theirs = {move.process_id for move in unsettled if move.to_user_id == holder_id}
        live = guard.live_work(user_id=holder_id, company_id=company_id)
        moved |= {process.id: (process, holder_id) for process in live if process.id in theirs}
    return dict(moved.values())


def promised_membership_id(ended_id: UUID) -> UUID | None:
    """Return the membership id that an earlier try at a reinstatement sent to the CRM, if any."""
    asked = AskedMove.objects.filter(undoes_exit=ended_id)
    return asked.values_list("to_membership_id", flat=True).first()
