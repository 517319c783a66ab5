"""The operations on a handover of clients. Each needs the right to terminate the leaver."""

from collections.abc import Sequence
from uuid import UUID

from django.utils.translation import gettext as _

from consumers.systems import handovers, queries, steps
from consumers.systems.models import Handover, Stage, State
from memberships import access
from memberships import queries as identity
from memberships.access import MANAGE_OFFICE, Actor
from memberships.audit import Action
from memberships.errors import ValidationFailed
from memberships.operations.shared.atomic import operation
from outbox import db


@operation()
def name_successors(
    *, actor: Actor, company_id: UUID, handover_id: UUID, successor_ids: Sequence[UUID]
) -> Handover:
    """Name the successors who share whatever has not moved yet, and continue at once."""
    handover, named = (
        _lock_unsettled(actor, company_id, handover_id),
        list(dict.fromkeys(successor_ids)),
    )
    working = access.seats(company_id, set(named), at=db.now())
    if handover.stage != Stage.MOVING or not named or set(named) - working.keys():
        message = _("A successor must be another agent or manager who works in this agency now.")
        raise ValidationFailed.on("successorAgentUserIds", message)
    handover.moves.filter(handovers.UNSENT).delete()
    handover.successor_ids = list(map(str, named))
    return _go_on(handover, actor, Action.CLIENTS_NAMED)


@operation()
def stop(*, actor: Actor, company_id: UUID, handover_id: UUID) -> Handover:
    """Stop the handover after the batch that is under way."""
    handover = _lock_unsettled(actor, company_id, handover_id)
    handover.is_stopped = True
    handover.save()
    return _logged(handover, actor, Action.CLIENTS_STOPPED)


@operation()
def resume(*, actor: Actor, company_id: UUID, handover_id: UUID) -> Handover:
    """Resume the handover, and retry the moves that the system refused.

    If it was waiting for a manager to choose successors, it goes ahead without them.
    """
    handover = _lock_unsettled(actor, company_id, handover_id)
    handover.moves.filter(state=State.FAILED).update(state=State.PLANNED)
    handover.moves.exclude(tries=0).update(tries=0)
    return _go_on(handover, actor, Action.CLIENTS_RESUMED)


@operation()
def leave_the_rest(*, actor: Actor, company_id: UUID, handover_id: UUID) -> Handover:
    """End the handover without moving anything more, which settles its line on the receipt."""
    handover = _logged(_lock_unsettled(actor, company_id, handover_id), actor, Action.CLIENTS_LEFT)
    handovers.end(handover)
    return handover


def lock_handover(actor: Actor, company_id: UUID, handover_id: UUID) -> Handover:
    rights = steps.authorise(actor, company_id, MANAGE_OFFICE)
    handover = identity.one(queries.handovers(rights).filter(id=handover_id))
    steps.check_reach(rights, [handover.card_id])
    return handover


def _lock_unsettled(actor: Actor, company_id: UUID, handover_id: UUID) -> Handover:
    if (handover := lock_handover(actor, company_id, handover_id)).is_settled:
        raise ValidationFailed(_("This handover has already ended."))
    return handover


def _go_on(handover: Handover, actor: Actor, action: Action) -> Handover:
    handover.run_at, handover.is_stopped, handover.fault = db.now(), False, ""
    handover.save()
    steps.wake(handover.company_id)
    return _logged(handover, actor, action)


def _logged(handover: Handover, actor: Actor, action: Action) -> Handover:
    steps.log(action, actor, (handover.account.system, {"cardId": handover.card_id}))
    return handover
