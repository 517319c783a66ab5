"""CRM's side of identity's `ExecutorGuard` port."""

from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from consumers.crm import queries, teams
from memberships.ports import Process, Seat


class CrmGuard:
    def live_work(self, *, user_id: UUID, company_id: UUID) -> list[Process]:
        in_order = queries.live_work(user_id, company_id).order_by("created_at", "id")
        return [Process(*row) for row in in_order.values_list("id", "kind", "title")]

    def hand_over(
        self, *, user_id: UUID, company_id: UUID, successors: Mapping[UUID, Seat], at: datetime
    ) -> None:
        teams.lock(successors)
        # A manager may have reassigned one of them between `live_work` and the lock.
        theirs = set(queries.live_work(user_id, company_id).values_list("id", flat=True))
        moving = {id_: seat for id_, seat in successors.items() if id_ in theirs}
        teams.replace_executors(moving, at)
        teams.pass_on_tasks(user_id, list(moving), at)
        teams.announce(list(moving), at)
