"""The Executor guard: nobody goes while a live process would be left with no one on it."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from uuid import UUID

from django.utils.translation import gettext as _

from memberships import access, audit
from memberships.errors import HasActiveProcesses, ValidationFailed
from memberships.events import Fact
from memberships.ports import Process, Seat, executor_guard


@dataclass(frozen=True)
class Handover:
    """Who takes the leaver's live work. A process that has since closed is passed over."""

    successor_id: UUID | None = None
    by_process: Mapping[UUID, UUID] = field(default_factory=dict)

    @property
    def user_ids(self) -> set[UUID]:
        return {*self.by_process.values(), *filter(None, [self.successor_id])}


NO_HANDOVER = Handover()


def plan_handover(
    user_id: UUID,
    company_ids: Iterable[UUID],
    handover: Handover,
    *,
    at: datetime,
    check_unused: bool = True,
) -> dict[UUID, dict[UUID, Seat]]:
    """Each live process's successor, by agency. The leaver and the successors must be locked."""
    plan: dict[UUID, dict[UUID, Seat]] = {}
    uncovered: list[Process] = []
    for company_id in company_ids:
        seats = access.seats(company_id, handover.user_ids - {user_id}, at=at)
        if check_unused and handover.successor_id and handover.successor_id not in seats:
            raise _bad_successor("successorAgentUserId")
        for process in executor_guard().live_work(user_id=user_id, company_id=company_id):
            named = handover.by_process.get(process.id)
            if (successor_id := named or handover.successor_id) is None:
                uncovered.append(process)
            elif successor_id not in seats:
                raise _bad_successor("handover" if named else "successorAgentUserId")
            else:
                plan.setdefault(company_id, {})[process.id] = seats[successor_id]
    if uncovered:
        raise HasActiveProcesses(processes=[asdict(process) for process in uncovered])
    return plan


def hand_over(
    user_id: UUID,
    company_ids: Iterable[UUID],
    handover: Handover,
    *,
    actor_id: UUID,
    at: datetime,
    check_unused: bool = True,
) -> list[Fact]:
    """Move all the leaver's live work in these agencies, or refuse and move none."""
    plan = plan_handover(user_id, company_ids, handover, at=at, check_unused=check_unused)
    for company_id, successors in plan.items():
        executor_guard().hand_over(
            user_id=user_id, company_id=company_id, successors=successors, at=at
        )
    return [
        audit.entry(
            audit.Action.HANDED_OVER,
            at=at,
            actor_id=actor_id,
            subject_id=user_id,
            company_id=company_id,
            count=len(successors),
        )
        for company_id, successors in plan.items()
    ]


def _bad_successor(field_name: str) -> ValidationFailed:
    return ValidationFailed.on(
        field_name, _("A successor must be another agent or manager who works in this agency now.")
    )
