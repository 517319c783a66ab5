"""What is to become of the live work at a scheduled exit, as far as is known now."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from memberships import access, queries
from memberships.access import Rights
from memberships.backoffice import hooks
from memberships.backoffice.base import components
from memberships.backoffice.base.components import badge
from memberships.lib.formats import moment
from memberships.models import Resignation, ScheduledExit
from memberships.operations.handover import Handover
from memberships.operations.shared import successors
from memberships.pages.hooks import collect
from memberships.ports import Process, Seat
from outbox import db


def announcement(schedule: ScheduledExit) -> str:
    who = {"name": schedule.membership.card, "when": moment(schedule.effective_at)}
    if isinstance(schedule, Resignation):
        return _("%(name)s has given notice, and leaves on %(when)s.") % who
    if schedule.by_agreement:
        return _("%(name)s leaves by agreement on %(when)s.") % who
    return _("%(name)s will be terminated on %(when)s.") % who


def is_agents_choice(schedule: ScheduledExit) -> bool:
    """Return whether the leaver, rather than a manager, chooses this exit's successors."""
    if not isinstance(schedule, Resignation) or schedule.named_by_id:
        return False
    return successors.chosen_by_managers(schedule.membership) is None


class Forecast:
    """A forecast of who will take the live work at one scheduled exit.

    `processes` is None if the live work is not known.
    """

    def __init__(
        self, rights: Rights, schedule: ScheduledExit, processes: list[Process] | None
    ) -> None:
        self.schedule, self.handover = schedule, successors.as_scheduled(schedule)
        self.names = queries.known_to(rights, self.handover.user_ids)
        at = max(schedule.effective_at, db.now())
        self._working = access.seats(rights.company_id, self.handover.user_ids, at=at)
        self._processes = processes or []

    @cached_property
    def moves(self) -> dict[Process, Seat | None]:
        return successors.forecast(self.schedule, self.handover, self._processes)

    @property
    def named(self) -> str:
        """Return the names of all the named successors, without the fallback."""
        return self._names(iter([*self.handover.common_ids, *self.handover.by_process.values()]))

    def sentences(self) -> Iterator[str]:
        named = self.handover.common_ids + list(self.handover.by_process.values())
        if able := self._names(id_ for id_ in named if id_ in self._working):
            is_own = is_agents_choice(self.schedule)
            text = _("Named to take the live work: %s.")
            yield (
                _("The agent has chosen who takes the live work: %s.") if is_own else text
            ) % able
        if gone := self._names(id_ for id_ in named if id_ not in self._working):
            yield _("Named, and will not be able to take it: %s.") % gone
        if isinstance(self.schedule, Resignation):
            fallback_id = self.handover.fallback_id
            head = self.names[fallback_id] if fallback_id in self._working else _("a head")
            yield _("Work that has no successor goes to %s, to be reassigned.") % head
        elif None in self.moves.values() and not self.schedule.blocked_at:
            warning = _("Some live work has no successor, so the termination will be held up.")
            yield components.beside([badge(_("Urgent"), "bad"), warning])

    def taker(self, process: Process) -> Any:
        sharing = [id_ for id_ in self.handover.common_ids if id_ in self._working]
        is_dealt = self.handover.by_process.get(process.id) not in self._working
        if self.handover.share_id and is_dealt and sharing[1:]:  # Depends on the rest of the batch.
            return _("One of: %s") % self._names(iter(sharing))
        if seat := self.moves[process]:
            return self.names[seat.user_id]
        return _("a head") if isinstance(self.schedule, Resignation) else badge(_("Nobody"), "bad")

    def _names(self, ids: Iterator[UUID]) -> str:
        return ", ".join(str(self.names[id_]) for id_ in dict.fromkeys(ids) if id_ in self.names)


def at_risk(rights: Rights, soonest: list[ScheduledExit]) -> set[UUID]:
    """Return the ids of the scheduled terminations that are likely to be held up.

    This is an estimate from counts of live work, and never calls an outside CRM.
    """
    named = {each.id: Handover.from_stored(each.handover) for each in soonest}
    ids = set[UUID]().union(*(handover.user_ids for handover in named.values()))
    working = set(access.seats(rights.company_id, ids, at=db.now())) if ids else set()
    leavers = [each.membership.agent_user_id for each in soonest]
    loads = dict(collect(hooks.live_work_counts, company_id=rights.company_id, user_ids=leavers))
    found = set()
    for schedule, leaver_id in zip(soonest, leavers, strict=True):
        handover = named[schedule.id]
        if not isinstance(schedule, Resignation) and working.isdisjoint(handover.common_ids):
            covered = sum(id_ in working for id_ in handover.by_process.values())
            is_unknown = not hooks.live_work_counts.has_listeners()
            if loads.get(leaver_id, 0) > covered or (is_unknown and handover.user_ids - working):
                found.add(schedule.id)
        working.discard(leaver_id)
    return found
