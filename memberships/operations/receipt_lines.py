"""A person dismisses a receipt's line about a system that was never told of the exit."""

from uuid import UUID

from django.utils.translation import gettext as _

from memberships import access, audit, queries
from memberships.access import Actor
from memberships.errors import ValidationFailed
from memberships.models import Confirmation
from memberships.operations.shared.atomic import operation
from outbox import db


@operation()
def dismiss_line(*, actor: Actor, company_id: UUID, membership_id: UUID, line_id: int) -> None:
    """Dismiss a receipt's line, so that the exit no longer waits for that system.

    A head can dismiss the lines of the agency's own systems, and a platform operator can dismiss
    any.
    """
    access.authorise(actor, company_id, access.MANAGE_MANAGERS)
    access.require_person(actor)
    lines = queries.lines_to_dismiss(actor, company_id).filter(membership=membership_id, id=line_id)
    line = queries.one_locked(Confirmation.objects.filter(id__in=lines.values("id")))
    if line.dismissed_by_id:
        return
    if line.confirmed_at or line.released_at:
        raise ValidationFailed(_("This exit no longer waits for that system."))
    line.released_at, line.dismissed_by_id = (at := db.now()), actor.id
    line.save(update_fields=["released_at", "dismissed_by"])
    entry = audit.entry(
        audit.Action.LINE_DISMISSED,
        at=at,
        actor_id=actor.id,
        subject_id=line.membership.agent_user_id,
        company_id=company_id if line.is_agencys else None,  # Hide the platform's system names.
        membershipId=membership_id,
        name=line.name,
    )
    audit.write(entry)
