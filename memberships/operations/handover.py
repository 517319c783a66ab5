"""Handing a leaver's live work to successors.

This is the Executor guard: nobody may leave while a live process would be left with no Executor.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import Any
from uuid import UUID

import msgspec
from django.utils.translation import gettext as _

from memberships import access, audit
from memberships.contracts import NoticeRaised
from memberships.errors import HasActiveProcesses, ValidationFailed
from memberships.events import Fact
from memberships.models import HandedWork, Membership
from memberships.operations.shared.standing import Standing, Tie
from memberships.operations.shared.work_transfers import is_remote, move_work
from memberships.ports import Process, Seat, executor_guard


@dataclass(frozen=True)
class Handover:
    """A choice of who takes a leaver's live work. Any named process that has closed is ignored."""

    successor_id: UUID | None = None
    by_process: Mapping[UUID, UUID] = field(default_factory=dict)
    shared_among: tuple[UUID, ...] = ()
    """Several successors in place of `successor_id`, who share its work equally."""
    live: Mapping[UUID, Sequence[Process]] = field(default_factory=dict, compare=False)
    """The live work that an outside CRM has reported, by agency. `with_live_work` fills it in."""
    share_id: UUID | None = None
    """An id that several leavers' handovers share, to make the shares equal over all their work."""
    is_stored: bool = False
    """Whether the choice was made earlier. If so, a successor who has since left is skipped."""
    fallback_id: UUID | None = None
    """Who takes whatever has no successor."""

    @classmethod
    def among(cls, successor_ids: Sequence[UUID], by_process: Mapping[UUID, UUID]) -> "Handover":
        if len(successor_ids) == 1:
            return cls(successor_ids[0], by_process)
        return cls(None, by_process, tuple(successor_ids))

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Handover":
        return msgspec.convert({**stored, "is_stored": True}, cls)

    @property
    def common_ids(self) -> list[UUID]:
        """Return the ids of the successors who take whatever `by_process` does not assign."""
        return [*filter(None, [self.successor_id]), *self.shared_among]

    @property
    def user_ids(self) -> set[UUID]:
        return {*self.by_process.values(), *self.common_ids, *filter(None, [self.fallback_id])}

    def as_stored(self) -> dict[str, Any]:
        """Return the handover as JSON data, to store for a later exit.

        The live work and the fallback are left out, since both may have changed by then.
        """
        stored = msgspec.to_builtins(self)
        del stored["live"], stored["is_stored"], stored["fallback_id"]
        return stored


NO_HANDOVER = Handover()
_kind = attrgetter("kind")


def with_live_work(handover: Handover, user_id: UUID, company_ids: Iterable[UUID]) -> Handover:
    """Return the handover with the user's live work filled in, if the CRM is an outside one.

    Call it before taking any lock, so that a CRM that hangs holds up nobody else.
    """
    if not is_remote():
        return handover
    return replace(handover, live={id_: live_work(handover, user_id, id_) for id_ in company_ids})


def live_work(handover: Handover, user_id: UUID, company_id: UUID) -> Sequence[Process]:
    if company_id in handover.live:
        return handover.live[company_id]
    return executor_guard().live_work(user_id=user_id, company_id=company_id)


def check_successors(user_id: UUID, company_id: UUID, handover: Handover, at: datetime) -> None:
    """Refuse if anyone who is named cannot take work now. It does not ask the CRM."""
    seats = _seats(user_id, company_id, handover, at)
    if set(handover.by_process.values()) - seats.keys():
        raise _bad_successor("handover")


def plan_handover(
    user_id: UUID, company_ids: Iterable[UUID], handover: Handover, *, at: datetime
) -> dict[UUID, dict[UUID, Seat]]:
    """Return each live process's successor, by agency, or refuse if a process has none.

    Nothing is moved. The leaver and the successors must be locked.
    """
    plan = _plan_all(user_id, dict.fromkeys(company_ids, handover), at)
    return {id_: {p.id: seat for p, seat in moves.items()} for id_, moves in plan.items() if moves}


def hand_over(
    user_id: UUID,
    handovers: Mapping[UUID, Handover],
    *,
    actor_id: UUID | None,
    at: datetime,
    ending: Iterable[Membership] = (),
) -> list[Fact]:
    """Move all the leaver's live work to their successors, or refuse and move none.

    `handovers` has a handover for each agency that they are leaving. Each move is stored as
    `HandedWork`, under that agency's membership in `ending`.
    """
    memberships = {membership.company_id: membership for membership in ending}
    facts: list[Fact] = []
    for company_id, moves in _plan_all(user_id, handovers, at).items():
        fallen = {process.id for process, seat in moves.items() if seat.is_fallback}
        handed = HandedWork.objects.bulk_create(
            HandedWork(
                company_id=company_id,
                membership=memberships.get(company_id),
                leaver_id=user_id,
                successor_id=successor_id,
                process_id=process.id,
                kind=process.kind,
                title=process.title,
                at=at,
                is_fallback=process.id in fallen,
                share_id=handovers[company_id].share_id,
            )
            for process, successor_id in move_work(user_id, company_id, moves, at=at).items()
        )
        facts += _tell_of(handed, actor_id) if handed else []
    return facts


def _tell_of(handed: list[HandedWork], actor_id: UUID | None) -> Iterator[Fact]:
    """Yield one audit entry for the handover, and one notice for each successor."""
    leaver_id, company_id = handed[0].leaver_id, handed[0].company_id
    yield audit.entry(
        audit.Action.HANDED_OVER,
        at=handed[0].at,
        actor_id=actor_id,
        subject_id=leaver_id,
        company_id=company_id,
        count=len(handed),
    )
    fell_to = {work.successor_id for work in handed if work.is_fallback}
    for successor_id, count in Counter(work.successor_id for work in handed).items():
        kind = "WorkFellToYou" if successor_id in fell_to else "WorkHandedOver"
        yield from NoticeRaised.to(
            [successor_id], kind, company_id, agent_user_id=leaver_id, count=count
        )


def without_paused_agencies(
    leaver: Standing, handovers: Mapping[UUID, Handover], at: datetime
) -> dict[UUID, Handover]:
    """Return `handovers` without the agencies where the leaver's access is withheld.

    They may not give away work that they cannot see, so refuse if they have live work in one of
    those. A stored handover, such as the managers' choice, is always kept.
    """
    causes = Tie.PAUSE, Tie.SCHEDULED_EXIT, Tie.CLOSING
    own_choice = [
        company_id
        for company_id, each in handovers.items()
        if not each.is_stored and leaver.may_have(company_id, *causes)
    ]
    if not own_choice:
        return dict(handovers)
    withheld = access.withheld_roles(at=at).filter(user=leaver.user, company__in=own_choice)
    paused_in: set[Any] = set(withheld.values_list("company", flat=True))
    for company_id in paused_in:
        if reason := obstacle_while_paused(
            live_work(handovers[company_id], leaver.user.id, company_id)
        ):
            raise HasActiveProcesses(reason, processes=[])
    return {id_: handover for id_, handover in handovers.items() if id_ not in paused_in}


def obstacle_while_paused(live: Sequence[Process]) -> str:
    """Return why a paused person with this live work cannot leave at once, or "" if they can."""
    message = _("Your access is paused, and you have live work. A manager must reassign it.")
    return message if live else ""


def match_work(
    user_id: UUID, company_id: UUID, handover: Handover, at: datetime
) -> dict[Process, Seat | None]:
    """Return who would take each live process at `at`, with None where nobody would."""
    seats = _seats(user_id, company_id, handover, at)
    moves: dict[Process, Seat | None] = {}
    for process in live_work(handover, user_id, company_id):
        named = handover.by_process.get(process.id)
        if named and named not in seats and not handover.is_stored:
            raise _bad_successor("handover")
        moves[process] = seats.get(named) if named else None
    rest = [process for process, seat in moves.items() if seat is None]
    if able := [seats[id_] for id_ in handover.common_ids if id_ in seats]:
        moves.update(_deal(rest, able, handover.share_id))
    elif handover.fallback_id in seats:
        moves |= dict.fromkeys(rest, replace(seats[handover.fallback_id], is_fallback=True))
    return moves


def _plan_all(
    user_id: UUID, handovers: Mapping[UUID, Handover], at: datetime
) -> dict[UUID, dict[Process, Seat]]:
    plan: Any = {id_: match_work(user_id, id_, each, at) for id_, each in handovers.items()}
    if uncovered := [p for moves in plan.values() for p, seat in moves.items() if seat is None]:
        raise HasActiveProcesses(processes=[asdict(process) for process in uncovered])
    return plan


def _deal(
    processes: list[Process], among: list[Seat], share_id: UUID | None
) -> Iterator[tuple[Process, Seat]]:
    """Share the processes out, giving each to the successor who has had the fewest.

    A tie goes to whoever has had the fewest of that kind, so that one successor does not get all
    the deals and another all the leads.
    """
    total, of_kind = Counter[UUID](), Counter[tuple[UUID, str]]()
    if share_id and processes:
        earlier = HandedWork.objects.filter(share_id=share_id).values_list("successor", "kind")
        of_kind.update(earlier)
        total.update(successor_id for successor_id, _of in earlier)
    for kind, alike in groupby(sorted(processes, key=_kind), _kind):
        queue = [(total[s.user_id], of_kind[s.user_id, kind], n) for n, s in enumerate(among)]
        heapq.heapify(queue)
        for process in alike:
            had, had_alike, place = queue[0]
            heapq.heapreplace(queue, (had + 1, had_alike + 1, place))
            total[among[place].user_id] += 1
            yield process, among[place]


def _seats(user_id: UUID, company_id: UUID, handover: Handover, at: datetime) -> dict[UUID, Seat]:
    """Return the seats of the named successors who can take work, by user id.

    Refuse if `common_ids` is malformed or, unless the handover is stored, names someone who cannot.
    """
    several = handover.shared_among
    field_name = "successorAgentUserIds" if several else "successorAgentUserId"
    if several and handover.successor_id:
        raise ValidationFailed.on(field_name, _("Name one successor or several, and not both."))
    if len(set(several)) < len(several):
        raise ValidationFailed.on(field_name, _("A successor is named twice."))
    seats = access.seats(company_id, handover.user_ids - {user_id}, at=at)
    if not handover.is_stored and set(handover.common_ids) - seats.keys():
        raise _bad_successor(field_name)
    return seats


def _bad_successor(field_name: str) -> ValidationFailed:
    return ValidationFailed.on(
        field_name, _("A successor must be another agent or manager who works in this agency now.")
    )
