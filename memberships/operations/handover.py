"""The Executor guard: nobody goes while a live process would be left with no one on it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import cycle
from typing import Any
from uuid import UUID

import msgspec
from django.utils.translation import gettext as _

from memberships import access, audit
from memberships.errors import HasActiveProcesses, ValidationFailed
from memberships.events import Fact
from memberships.models import HandedWork, Membership
from memberships.operations.moves import is_remote, move_work
from memberships.operations.standing import Standing
from memberships.ports import Process, Seat, executor_guard


@dataclass(frozen=True)
class Handover:
    """Who takes the leaver's live work. A process that has since closed is passed over."""

    successor_id: UUID | None = None
    by_process: Mapping[UUID, UUID] = field(default_factory=dict)
    shared_among: tuple[UUID, ...] = ()
    """In place of one successor: these take equal shares of what `by_process` does not name."""
    live: Mapping[UUID, Sequence[Process]] = field(default_factory=dict)
    """By agency, what an outside CRM has said is live. `ask_ahead` fills it in."""

    @classmethod
    def among(cls, successor_ids: Sequence[UUID], by_process: Mapping[UUID, UUID]) -> "Handover":
        if len(successor_ids) == 1:
            return cls(successor_ids[0], by_process)
        return cls(None, by_process, tuple(successor_ids))

    @property
    def user_ids(self) -> set[UUID]:
        return {*self.by_process.values(), *self.shared_among, *filter(None, [self.successor_id])}

    def as_stored(self) -> dict[str, Any]:
        """For a later moment, when other work will be live."""
        stored = msgspec.to_builtins(self)
        del stored["live"]
        return stored


NO_HANDOVER = Handover()


def ask_ahead(handover: Handover, user_id: UUID, company_ids: Iterable[UUID]) -> Handover:
    """Call it before taking any lock, so that an outside CRM that hangs holds up nobody else."""
    if not is_remote():
        return handover
    return replace(handover, live={id_: live_work(handover, user_id, id_) for id_ in company_ids})


def live_work(handover: Handover, user_id: UUID, company_id: UUID) -> Sequence[Process]:
    if company_id in handover.live:
        return handover.live[company_id]
    return executor_guard().live_work(user_id=user_id, company_id=company_id)


def plan_handover(
    user_id: UUID,
    company_ids: Iterable[UUID],
    handover: Handover,
    *,
    at: datetime,
    check_unused: bool = True,
) -> dict[UUID, dict[UUID, Seat]]:
    """Each live process's successor, by agency. The leaver and the successors must be locked."""
    plan = _plan(user_id, company_ids, handover, at, check_unused)
    return {company: {p.id: seat for p, seat in moves.items()} for company, moves in plan.items()}


def hand_over(
    user_id: UUID,
    company_ids: Sequence[UUID],
    handover: Handover,
    *,
    actor_id: UUID | None,
    at: datetime,
    check_unused: bool = True,
    ending: Iterable[Membership] = (),
) -> list[Fact]:
    """Move all the leaver's live work in these agencies, or refuse and move none.

    What moved is remembered, under the membership in `ending` that it left with.
    """
    memberships = {membership.company_id: membership for membership in ending}
    facts: list[Fact] = []
    plan = _plan(user_id, company_ids, handover, at, check_unused)
    for company_id in company_ids:
        if not (moved := move_work(user_id, company_id, plan.get(company_id, {}), at=at)):
            continue
        HandedWork.objects.bulk_create(
            HandedWork(
                company_id=company_id,
                membership=memberships.get(company_id),
                leaver_id=user_id,
                successor_id=successor_id,
                process_id=process.id,
                kind=process.kind,
                title=process.title,
                at=at,
            )
            for process, successor_id in moved.items()
        )
        facts.append(
            audit.entry(
                audit.Action.HANDED_OVER,
                at=at,
                actor_id=actor_id,
                subject_id=user_id,
                company_id=company_id,
                count=len(moved),
            )
        )
    return facts


def would_return(ended: Membership) -> dict[UUID, list[Process]]:
    """By successor: what they took at an exit, and is still live and still theirs."""
    went: dict[UUID, set[UUID]] = defaultdict(set)
    handed = ended.handed_work.filter(given_back_at=None)
    for successor_id, process_id in handed.values_list("successor", "process_id"):
        went[successor_id].add(process_id)
    live_work_of = partial(executor_guard().live_work, company_id=ended.company_id)
    return {id_: [p for p in live_work_of(user_id=id_) if p.id in went[id_]] for id_ in went}


def give_back(ended: Membership, reopened: Membership, at: datetime) -> list[Fact]:
    seat, count = Seat(reopened.agent_user_id, reopened.id, is_manager=False), 0
    for successor_id, processes in would_return(ended).items():
        moves = dict.fromkeys(processes, seat)
        back = move_work(successor_id, ended.company_id, moves, at=at, undoes_exit=ended.id)
        theirs = ended.handed_work.filter(given_back_at=None, successor=successor_id)
        count += theirs.filter(process_id__in=[each.id for each in back]).update(given_back_at=at)
    if not count:
        return []
    return [
        audit.entry(
            audit.Action.GIVEN_BACK,
            at=at,
            actor_id=None,
            subject_id=ended.agent_user_id,
            company_id=ended.company_id,
            count=count,
        )
    ]


def unless_paused(
    leaver: Standing, company_ids: list[UUID], at: datetime, handover: Handover = NO_HANDOVER
) -> list[UUID]:
    """Those of these agencies whose work the leaver may see and give away themselves.

    It refuses if they have live work in one of the others.
    """
    withheld = access.withheld_roles(at=at).filter(user=leaver.user, company__in=company_ids)
    paused_in = set(withheld.values_list("company", flat=True))
    if any(live_work(handover, leaver.user.id, c) for c in paused_in):
        message = _("Your access is paused, and you have live work. A manager must reassign it.")
        raise HasActiveProcesses(message, processes=[])
    return [company_id for company_id in company_ids if company_id not in paused_in]


def _plan(
    user_id: UUID, company_ids: Iterable[UUID], handover: Handover, at: datetime, check_unused: bool
) -> dict[UUID, dict[Process, Seat]]:
    """Without `check_unused`, a successor who has gone matters only if no other is left."""
    common, field_name = _common_successors(handover)
    plan: dict[UUID, dict[Process, Seat]] = {}
    uncovered: list[Process] = []
    for company_id in company_ids:
        seats = access.seats(company_id, handover.user_ids - {user_id}, at=at)
        able = [seats[successor_id] for successor_id in common if successor_id in seats]
        if check_unused and len(able) < len(common):
            raise _bad_successor(field_name)
        moves, rest = {}, []
        for process in live_work(handover, user_id, company_id):
            named = handover.by_process.get(process.id)
            if named in seats:
                moves[process] = seats[named]
            elif named and (check_unused or not handover.shared_among):
                raise _bad_successor("handover")
            else:
                rest.append(process)
        if rest and common and not able:
            raise _bad_successor(field_name)
        # Dealt kind by kind, so that nobody gets all the deals and another all the leads.
        moves |= zip(sorted(rest, key=lambda process: process.kind), cycle(able))
        uncovered += [] if able else rest
        if moves:
            plan[company_id] = moves
    if uncovered:
        raise HasActiveProcesses(processes=[asdict(process) for process in uncovered])
    return plan


def _common_successors(handover: Handover) -> tuple[Sequence[UUID], str]:
    """Those who take what is not named, and the request's field that names them."""
    several, field_name = handover.shared_among, "successorAgentUserIds"
    if not several:
        return [handover.successor_id] if handover.successor_id else [], "successorAgentUserId"
    if handover.successor_id:
        raise ValidationFailed.on(field_name, _("Name one successor or several, and not both."))
    if len(set(several)) < len(several):
        raise ValidationFailed.on(field_name, _("A successor is named twice."))
    return several, field_name


def _bad_successor(field_name: str) -> ValidationFailed:
    return ValidationFailed.on(
        field_name, _("A successor must be another agent or manager who works in this agency now.")
    )
