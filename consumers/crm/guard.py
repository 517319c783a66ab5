"""CRM's side of identity's `ExecutorGuard` port."""

from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from consumers.crm import queries, teams
from memberships.ports import Process, Seat


class CrmGuard:
    def live_work(self, *, user_id: UUID, company_id: UUID) -> list[Process]:
        theirs = queries.executors().filter(
            agent_user_id=user_id, process__origin_agency_company_id=company_id
        )
        in_order = theirs.order_by("process__created_at", "process__id")
        rows = in_order.values_list("process", "process__kind", "process__title")
        return [Process(*row) for row in rows]

    def hand_over(
        self, *, user_id: UUID, company_id: UUID, successors: Mapping[UUID, Seat], at: datetime
    ) -> None:
        teams.lock(successors)
        # A manager may have reassigned one of them between `live_work` and the lock.
        theirs = queries.executors().filter(agent_user_id=user_id, process__in=list(successors))
        moving = {id_: successors[id_] for id_ in theirs.values_list("process", flat=True)}
        teams.replace_executors(moving, at)
        teams.pass_on_tasks(user_id, list(moving), at)
        teams.announce(list(moving), at)
