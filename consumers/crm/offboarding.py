"""Takes someone who has left off the agency's processes, and leaves their history alone."""

import logging
from collections import Counter
from dataclasses import replace
from datetime import datetime
from uuid import UUID, uuid4

from django.db.models import QuerySet
from django.db.models.functions import Now

from consumers.contracts import ReassignmentNeeded
from consumers.crm import queries, teams
from consumers.crm.models import Participant, Process, RosterEntry, Task
from consumers.definition import in_turn
from memberships import access, audit
from memberships import queries as identity
from memberships.contracts import AccessChanged
from outbox import db
from outbox.enqueue import enqueue

logger = logging.getLogger(__name__)


def offboard(membership_ids: list[UUID]) -> None:
    """Take the holders of these memberships off their work, if their exits have taken effect.

    It goes by membership id, so a late Left event never touches work taken on after a rejoin.
    """
    due = db.query(
        "UPDATE crm_roster SET offboard_at = NULL WHERE membership_id = ANY(%s::uuid[])"
        " AND offboard_at <= clock_timestamp() RETURNING membership_id",
        [db.as_array(membership_ids)],
    )
    if ended := [row[0] for row in due]:
        _release(
            Participant.objects.filter(membership_id__in=ended, removed_at=None),
            queries.open_tasks().filter(membership_id__in=ended),
        )


def due_entries() -> QuerySet[RosterEntry]:
    return RosterEntry.objects.filter(offboard_at__lte=Now())


def offboard_due() -> int:
    """Offboard people whose exits, dated in the future by another producer, are now due."""
    due = due_entries().values_list("pk", flat=True)
    return in_turn("crm", offboard, list(due[:500]))


def release_former_managers(snapshots: list[AccessChanged]) -> None:
    """Take people off work that they held with no membership, once they have no role in its agency.

    A withheld role still counts as a role.
    """
    by_user: dict[UUID, list[AccessChanged]] = {}
    for snapshot in snapshots:
        by_user.setdefault(snapshot.user_id, []).append(snapshot)

    def lapsed(rows: QuerySet, user: str, since: str) -> list[object]:
        candidates = rows.filter(membership_id=None, **{f"{user}__in": list(by_user)})
        return [
            pk
            for pk, user_id, company_id, start in candidates.values_list(
                "pk", user, "process__origin_agency_company_id", since
            )
            if any(
                start <= snapshot.changed_at
                and company_id not in snapshot.withheld_in
                and all(role.company_id != company_id for role in snapshot.roles)
                for snapshot in by_user[user_id]
            )
        ]

    live = Participant.objects.filter(removed_at=None)
    participations = lapsed(live, "agent_user_id", "added_at")
    tasks = lapsed(queries.open_tasks(), "assignee_user_id", "assigned_at")
    _release(live.filter(pk__in=participations), queries.open_tasks().filter(pk__in=tasks))


def _release(participations: QuerySet[Participant], tasks: QuerySet[Task]) -> None:
    changing = set(participations.values_list("process", flat=True))
    touched = changing | set(tasks.values_list("process", flat=True))
    if not touched:
        return
    orphans = participations & queries.executors()
    heads = identity.standing_successors(
        orphans.values_list("process__origin_agency_company_id", "agent_user_id")
    )
    access.lock_users(*heads.values())
    teams.lock(touched)
    at = db.now()
    _give_to_heads(orphans, heads, at)
    participations.exclude(id__in=orphans.values("id")).update(removed_at=at, lost_at_exit=True)
    teams.pass_to_executors(tasks, at)
    teams.announce(changing, at)


def _give_to_heads(
    orphans: QuerySet[Participant], heads: dict[tuple[UUID, UUID], UUID], at: datetime
) -> None:
    """Give leavers' live work to the fallback heads, and flag it for reassignment.

    Identity's own exits must pass the guard, so only another producer's Left event leaves such work
    behind.
    """
    seats = {pair: access.seats(pair[0], [id_], at=at).get(id_) for pair, id_ in heads.items()}
    successors, headless = {}, []
    notices: Counter[tuple[UUID, UUID, UUID]] = Counter()
    for process_id, leaver_id, company_id in orphans.values_list(
        "process", "agent_user_id", "process__origin_agency_company_id"
    ):
        if seat := seats.get((company_id, leaver_id)):
            successors[process_id] = replace(seat, is_fallback=True)
            notices[company_id, leaver_id, seat.user_id] += 1
        else:
            headless.append(process_id)
    if not (successors or headless):
        return
    teams.replace_executors(successors, at)
    audit.write(
        *(
            teams.audit_entry(
                audit.Action.REASSIGNED,
                process,
                actor_id=None,
                subject_id=successors[process.id].user_id,
                at=at,
            )
            for process in Process.objects.filter(id__in=list(successors))
        )
    )
    if headless:
        logger.error("No other head can take %d processes; they are flagged", len(headless))
        Process.objects.filter(id__in=headless).update(needs_reassignment=True)
    enqueue(
        (ReassignmentNeeded(uuid4(), *who, count, version=1) for who, count in notices.items()),
        at=at,
    )
