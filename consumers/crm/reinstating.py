"""Gives a reinstated agent back their parts in colleagues' live work, and their tasks.

Identity has already given back the work of which they were the Executor. This consumer took away
the rest, so it gives that back itself, in the order of the events.
"""

from datetime import datetime
from uuid import UUID

from consumers.crm import queries, teams
from consumers.crm.models import Participant, ParticipantRole, ProcessStatus, RosterEntry
from memberships.contracts import MembershipChanged
from memberships.ports import Seat
from outbox import db


def give_back(ended_id: UUID, reopened: MembershipChanged) -> None:
    """Give the new membership the parts and tasks that the ended one lost. It is safe to repeat."""
    ended = RosterEntry.objects.filter(pk=ended_id).exclude(ends_at=None).first()
    if ended is None:
        return
    seat = Seat(reopened.agent_user_id, reopened.membership_id, is_manager=False)
    earlier = Participant.objects.filter(agent_user_id=seat.user_id, membership_id=ended_id)
    parts = earlier.filter(lost_at_exit=True, process__status=ProcessStatus.ACTIVE)
    tasks = queries.open_tasks().filter(
        process__origin_agency_company_id=reopened.company_id,
        taken_from=ended_id,
        assigned_at__gte=ended.ends_at,
    )
    teams.lock({*parts.values_list("process", flat=True), *tasks.values_list("process", flat=True)})
    at = db.now()
    rejoined = _rejoin(list(parts.values_list("process", "role")), seat, at)
    earlier.update(lost_at_exit=False)
    # If they were a process's Executor and have not got it back, its tasks do not come back either.
    gone = earlier.filter(role=ParticipantRole.EXECUTOR).exclude(
        process__in=queries.participations(seat).values("process")
    )
    tasks.exclude(process__in=gone.values("process")).update(
        assignee_user_id=seat.user_id,
        membership_id=seat.membership_id,
        assigned_at=at,
        taken_from=None,
    )
    teams.announce(rejoined, at)


def _rejoin(parts: list[tuple[UUID, str]], seat: Seat, at: datetime) -> set[UUID]:
    """Add the person back in these roles, and return the ids of the processes that changed.

    If another Responsible has been named since the exit, that one stays.
    """
    live = Participant.objects.filter(process__in=[id_ for id_, _role in parts], removed_at=None)
    filled = live.filter(agent_user_id=seat.user_id) | live.filter(role=ParticipantRole.RESPONSIBLE)
    free = set(parts) - set(filled.values_list("process", "role"))
    for role in sorted({role for _id, role in free}):
        teams.add(role, {id_: seat for id_, held in free if held == role}, at)
    return {id_ for id_, _role in free}
