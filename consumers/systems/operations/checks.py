"""Checking a system against its own list of users."""

from uuid import UUID

from django.utils.translation import gettext as _

from consumers.systems import steps, upkeep
from consumers.systems.comparison import Comparison, compare
from consumers.systems.models import Draft
from consumers.systems.user_lists import UserList
from consumers.systems.vocabulary import User
from memberships import audit
from memberships.access import Actor
from memberships.errors import ValidationFailed
from memberships.operations.shared.atomic import operation
from outbox import db


@operation()
def check_system(
    *,
    actor: Actor,
    company_id: UUID,
    system_id: UUID,
    listed: UserList,
    users: list[User],
    is_whole: bool = False,
) -> Comparison | None:
    """Update a manual system's accounts from its list of users, and return the comparison.

    A list that lacks most of the accounts is doubted, unless a person has said that it `is_whole`.
    Then only `is_doubted` changes, and None is returned.
    """
    _rights, system = steps.lock_system(actor, company_id, system_id)
    if system.is_connected:
        raise ValidationFailed.on("file", _("PIN reads this system's list itself."))
    found = compare(system, users, at := db.now())
    system.is_doubted = found.is_doubtful and not is_whole
    if system.is_doubted:
        system.save()
        steps.log(audit.Action.SYSTEM_DOUBTED, actor, (system, {}))
        return None
    system.checked_at, system.columns = at, listed.to_remember()
    system.save()
    Draft.objects.filter(system=system).delete()
    steps.save(found.changed)
    steps.log(audit.Action.SYSTEM_CHECKED, actor, (system, {"count": found.active}))
    upkeep.look_over(company_id)
    return found


@operation()
def keep_draft(*, actor: Actor, company_id: UUID, system_id: UUID, content: bytes) -> None:
    """Keep an uploaded list for a day, for a manager to review. It replaces any earlier draft."""
    _rights, system = steps.lock_system(actor, company_id, system_id)
    Draft(system=system, content=content, created_at=db.now()).save()
