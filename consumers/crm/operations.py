"""The operations on a lead, deal or fixation.

Each one first locks the people whom it gives work to, as their exit does. So the two never overlap:
either the exit's guard sees the new work, or the operation sees the exit.
"""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, Subquery
from django.utils.translation import gettext as _

from consumers.contracts import DealClosed
from consumers.crm import queries, teams
from consumers.crm.errors import ProcessClosed
from consumers.crm.models import ParticipantRole, Process, ProcessStatus, Task
from memberships import access, audit
from memberships.access import Actor
from memberships.audit import Action
from memberships.errors import ConcurrencyConflict, NotFound, PermissionDenied, ValidationFailed
from memberships.operations.shared.atomic import operation
from memberships.ports import Seat
from memberships.queries import one_locked
from memberships.vocabulary import ProcessKind
from outbox import db
from outbox.enqueue import enqueue

MAX_PARTICIPANTS = 100
_SOLE_ROLES = (ParticipantRole.EXECUTOR, ParticipantRole.RESPONSIBLE)


@operation()
def create_process(*, actor: Actor, company_id: UUID, kind: str, title: str) -> Process:
    access.authorise(actor, company_id, access.MEMBER)
    if (actor.is_superuser or actor.is_key) and company_id not in access.company_ids(actor):
        raise PermissionDenied(_("Only someone who works in the agency can be an Executor."))
    seat = queries.seat_of(actor, company_id)
    at = db.now()
    process = Process.objects.create(
        kind=kind,
        title=title,
        status=ProcessStatus.ACTIVE,
        origin_agency_company_id=company_id,
        origin_agent_user_id=actor.id,
        created_at=at,
        participants_changed_at=at,
    )
    teams.add(ParticipantRole.EXECUTOR, {process.id: seat}, at)
    teams.announce([process.id], at)
    return process


@operation()
def assign_executor(
    *, actor: Actor, seen: Process, user_id: UUID, seen_executor_id: UUID | None = None
) -> None:
    """Make a user the Executor of a process.

    They also get the former Executor's open tasks, unless that person stays on in another role.
    """
    work = _Work.open(actor, seen, user_id)
    if seen_executor_id not in (None, work.process.executor_id):
        raise ConcurrencyConflict
    seat, process = work.seat(user_id, "agentUserId"), work.process
    if queries.participations(seat).filter(process=process, role=ParticipantRole.EXECUTOR).exists():
        Process.objects.filter(id=process.id).update(needs_reassignment=False)
        return
    former_id = process.executor_id
    teams.replace_executors({process.id: seat}, work.at)
    teams.pass_on_tasks(former_id, [process.id], work.at)
    work.log(Action.REASSIGNED, user_id, formerUserId=former_id)
    teams.announce([process.id], work.at)


@operation()
def assign_role(*, actor: Actor, seen: Process, role: str, user_id: UUID | None) -> None:
    """Add a participant in this role.

    A new Responsible replaces the present one. A `user_id` of None only removes the present one.
    """
    work = _Work.open(actor, seen, user_id)
    process = work.process
    live = process.participants.filter(removed_at=None)
    seat = work.seat(user_id, "agentUserId") if user_id else None
    if seat and queries.participations(seat).filter(process=process, role=role).exists():
        return
    replaced = live.filter(role=role)
    if role not in _SOLE_ROLES:
        replaced = replaced.filter(agent_user_id=user_id)  # type: ignore[misc]
    for former in replaced:
        work.log(Action.TAKEN_OFF_WORK, former.agent_user_id, part=role)
    if not replaced.update(removed_at=work.at) and seat is None:
        return
    if seat:
        if live.count() >= MAX_PARTICIPANTS:
            message = _("A process has at most %(limit)d participants.")
            raise ValidationFailed.on("agentUserId", message % {"limit": MAX_PARTICIPANTS})
        teams.add(role, {process.id: seat}, work.at)
        work.log(Action.ADDED_TO_WORK, seat.user_id, part=role)
    teams.announce([process.id], work.at)


@operation()
def add_task(
    *, actor: Actor, seen: Process, task_type: str, due_at: datetime, assignee_id: UUID
) -> Task:
    """Add a task to a process.

    An open task lets its assignee see the process. So only its Executor, its Responsible or a
    manager may assign one to someone who is neither a participant nor a manager.
    """
    work = _Work.open(actor, seen, assignee_id, needs_lead=False)
    seat = work.seat(assignee_id, "assigneeUserId")
    if not (seat.is_manager or queries.participations(seat).filter(process=seen).exists()):
        if not work.is_lead:
            raise ValidationFailed.on("assigneeUserId", _("This person does not take part in it."))
        work.log(Action.ADDED_TO_WORK, seat.user_id, part="Assignee")
    return work.process.tasks.create(
        type=task_type,
        due_at=due_at,
        assignee_user_id=seat.user_id,
        membership_id=seat.membership_id,
        assigned_at=work.at,
    )


@operation()
def complete_task(*, actor: Actor, seen: Process, task_id: UUID) -> Task:
    work = _Work.open(actor, seen, None, needs_lead=False)
    work.process.tasks.filter(id=task_id, completed_at=None).update(completed_at=work.at)
    if task := work.process.tasks.filter(id=task_id).first():
        return task
    raise NotFound


@operation()
def close_process(*, actor: Actor, seen: Process, outcome: str, commission: Decimal | None) -> None:
    if commission is not None and (seen.kind, outcome) != (ProcessKind.DEAL, ProcessStatus.WON):
        raise ValidationFailed.on("commission", _("Only a won deal has a commission."))
    # The Executor is locked, so the closing comes wholly before their exit or wholly after it.
    executor_id = seen.executor_id
    work = _Work.open(actor, seen, executor_id)
    process = work.process
    executor = queries.executors().get(process=process)
    if executor.agent_user_id != executor_id:
        raise ConcurrencyConflict
    process.status, process.closed_at, process.commission = outcome, work.at, commission
    process.closing_executor_id, process.needs_reassignment = executor_id, False
    process.closing_membership_id = access.active_membership(
        executor_id, process.origin_agency_company_id
    )
    process.save()
    if actor.id != executor_id:
        work.log(Action.CLOSED_FOR, executor_id, outcome=outcome, amount=commission)
    if process.kind == ProcessKind.DEAL:
        enqueue([deal_closed(process)], at=work.at)


def lose_all(company_id: UUID, at: datetime) -> None:
    """Close an agency's live work as lost. Call it in the transaction that closes the agency."""
    live = Process.objects.filter(origin_agency_company_id=company_id, status=ProcessStatus.ACTIVE)
    teams.lock(ids := list(live.values_list("id", flat=True)))
    executor = queries.executor_roles().filter(process=OuterRef("pk"))
    live.update(
        status=ProcessStatus.LOST,
        closed_at=at,
        needs_reassignment=False,
        closing_executor_id=Subquery(executor.values("agent_user_id")),
        closing_membership_id=Subquery(executor.values("membership_id")),
    )
    lost = Process.objects.filter(db.among("id", ids), kind=ProcessKind.DEAL, closed_at=at)
    enqueue(map(deal_closed, lost.order_by("id")), at=at)


def deal_closed(deal: Process) -> DealClosed:
    assert deal.closed_at is not None
    return DealClosed(
        deal.id,
        deal.origin_agency_company_id,
        deal.executor_id,
        deal.closing_membership_id,
        deal.status,
        deal.commission,
        deal.closed_at,
        version=deal.closing_version,
    )


@dataclass(frozen=True)
class _Work:
    """An active process, locked, that the actor may change."""

    process: Process
    seats: dict[UUID, Seat]
    at: datetime
    actor: Actor
    is_lead: bool
    """Whether the actor is its Executor or Responsible, or has a manager's rights."""

    @classmethod
    def open(
        cls, actor: Actor, seen: Process, other_id: UUID | None, *, needs_lead: bool = True
    ) -> "_Work":
        # The Executor is locked too, since a transfer would change which office's head may act.
        users = access.lock_actor(actor, other_id, seen.executor_id)
        process = one_locked(Process.objects.filter(id=seen.id))
        at = db.now()
        seats = access.seats(process.origin_agency_company_id, list(users), at=at)
        own = seats.get(actor.id)
        may_manage = actor.is_superuser or actor.is_key or bool(own and own.is_manager)
        company_id = process.origin_agency_company_id
        is_lead = may_manage and access.MANAGE_USERS in access.permissions(actor, company_id)
        if own and own.heads_an_office:
            rights = access.rights_of(actor, company_id)
            is_lead = access.MANAGE_OFFICE in rights and rights.covers_person(process.executor_id)
            if is_lead and process.executor_id not in users:
                raise ConcurrencyConflict
        if not is_lead:
            if not (own and Process.objects.filter(queries.involving(own), id=seen.id).exists()):
                raise NotFound
            leading = queries.participations(own).filter(process=process, role__in=_SOLE_ROLES)
            is_lead = leading.exists()
        if needs_lead and not is_lead:
            raise PermissionDenied
        if process.status != ProcessStatus.ACTIVE:
            raise ProcessClosed
        return cls(process, seats, at, actor, is_lead)

    def log(self, action: Action, subject_id: UUID, **data: Any) -> None:
        people = {"actor_id": self.actor.id, "subject_id": subject_id}
        audit.write(teams.audit_entry(action, self.process, **people, at=self.at, **data))

    def seat(self, user_id: UUID, field: str) -> Seat:
        if user_id not in self.seats:
            raise ValidationFailed.on(field, _("This person does not work in the agency now."))
        return self.seats[user_id]
