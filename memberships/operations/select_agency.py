from uuid import UUID

from memberships import access, audit, limits
from memberships.access import Actor
from memberships.errors import MembershipNotActive
from memberships.events import record
from memberships.models import User
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.standing import Standing
from outbox import db


@operation()
def select_agency(*, actor: Actor, company_id: UUID) -> User:
    """Choose which of the agent's agencies new work belongs to."""
    agent = Standing.of(access.lock_actor(actor)[actor.id])
    at = db.now()
    if company_id not in agent.agencies or not access.seats(company_id, [actor.id], at=at):
        raise MembershipNotActive
    if agent.user.company_id != company_id:
        limits.count(limits.CHANGES_PER_USER, actor.id)
        agent.user.company_id = company_id
        # The entry belongs to no agency: a manager must not learn where else their agent works.
        entry = audit.entry(
            audit.Action.AGENCY_SELECTED,
            at=at,
            actor_id=actor.id,
            subject_id=actor.id,
            companyId=company_id,
        )
        record(entry, *agent.save(at), at=at)
    return agent.user
