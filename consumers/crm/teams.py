"""Changes to who takes part in processes.

Each function makes the same few queries, however many processes it is given.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import F, QuerySet

from consumers.contracts import PARTICIPANTS_CHANGED, Member, ParticipantsChanged
from consumers.crm import queries
from consumers.crm.models import Participant, ParticipantRole, Process, Task
from memberships import audit
from memberships.ports import Seat
from outbox import db, waits
from outbox.enqueue import enqueue


def lock(process_ids: Iterable[UUID]) -> None:
    """Lock the processes. They come last in the lock order that `access.lock_users` describes."""
    take = "SELECT FROM crm_processes WHERE id = ANY(%s::uuid[]) ORDER BY id FOR NO KEY UPDATE"
    ids = db.as_array(process_ids)
    waits.for_lock(lambda: db.query(take, [ids]))


def add(role: str, seats: Mapping[UUID, Seat], at: datetime) -> None:
    """Add a participant in this role to each process. `seats` maps a process's id to who joins."""
    joining = [
        {"process_id": id_, "agent_user_id": seat.user_id, "membership_id": seat.membership_id}
        for id_, seat in seats.items()
    ]
    db.insert(Participant, [{**each, "role": role, "added_at": at} for each in joining])


def replace_executors(seats: Mapping[UUID, Seat], at: datetime) -> None:
    """Replace each process's Executor. `seats` maps a process's id to the new one.

    A process that goes to a fallback is flagged for reassignment, and any other loses that flag.
    """
    queries.executor_roles().filter(db.among("process", seats)).update(removed_at=at)
    add(ParticipantRole.EXECUTOR, seats, at)
    for flag in {seat.is_fallback for seat in seats.values()}:
        ids = [id_ for id_, seat in seats.items() if seat.is_fallback == flag]
        differing = Process.objects.filter(db.among("id", ids)).exclude(needs_reassignment=flag)
        differing.update(needs_reassignment=flag)


def pass_on_tasks(former_id: UUID, process_ids: Collection[UUID], at: datetime) -> None:
    """Give a former Executor's open tasks to the new one, unless they stay on in another role."""
    stays_in = Participant.objects.filter(agent_user_id=former_id, removed_at=None).values(
        "process"
    )
    tasks = queries.open_tasks().filter(
        db.among("process", process_ids), assignee_user_id=former_id
    )
    pass_to_executors(tasks.exclude(process__in=stays_in), at)


def pass_to_executors(tasks: QuerySet[Task], at: datetime) -> None:
    db.query(
        """
        UPDATE crm_tasks task SET assignee_user_id = executor.agent_user_id,
            membership_id = executor.membership_id, taken_from = task.membership_id,
            assigned_at = %s
        FROM crm_participants executor
        WHERE task.id = ANY(%s::uuid[]) AND executor.process_id = task.process_id
          AND executor.role = 'Executor' AND executor.removed_at IS NULL
        """,
        [at, db.as_array(tasks.values_list("id", flat=True))],
    )


def audit_entry(
    action: audit.Action,
    process: Process,
    *,
    actor_id: UUID | None,
    subject_id: UUID,
    at: datetime,
    **data: Any,
) -> audit.Entry:
    return audit.entry(
        action,
        at=at,
        actor_id=actor_id,
        subject_id=subject_id,
        company_id=process.origin_agency_company_id,
        processId=process.id,
        deal=process.title,
        **data,
    )


def announce(process_ids: Collection[UUID], at: datetime) -> None:
    """Publish who takes part in each of these locked processes now."""
    processes = Process.objects.filter(db.among("id", process_ids))
    processes.update(version=F("version") + 1, participants_changed_at=at)
    enqueue(snapshot(processes.order_by("id")), at=at)


def snapshot(processes: QuerySet[Process]) -> list[ParticipantsChanged]:
    found = list(processes)
    teams: dict[UUID, list[Member]] = {process.id: [] for process in found}
    live = Participant.objects.filter(db.among("process", teams), removed_at=None)
    for process_id, *member in live.values_list(
        "process", "agent_user_id", "role", "membership_id"
    ):
        teams[process_id].append(Member(*member))  # type: ignore[arg-type]
    return [
        PARTICIPANTS_CHANGED[process.kind](
            process.id,
            process.origin_agency_company_id,
            tuple(teams[process.id]),
            process.participants_changed_at,
            version=process.version,
        )
        for process in found
    ]
