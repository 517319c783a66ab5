"""An exit's receipt: which systems must learn of it, and when each one did.

The systems that must confirm are fixed at the time of the exit. Each has a line in the receipt, a
`Confirmation`. Changes to a line are not in the audit log, except for its dismissal.
"""

from collections.abc import Collection, Mapping
from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Now

from memberships import ports
from memberships.models import Confirmation, Membership, ServiceCredential
from memberships.models.confirmation import AWAITED
from memberships.ports import System
from outbox import db


def service_key(credential_id: int) -> str:
    return f"service:{credential_id}"


def expect(ended: Collection[Membership], at: datetime) -> None:
    """Add a line to each exit's receipt for every system that must confirm it.

    Call it in the transaction that ends these memberships.
    """
    if not ended:
        return
    systems = _systems({membership.company_id for membership in ended})
    lines = [
        {
            "membership_id": membership.id,
            "system": system.key,
            "name": system.name,
            "is_agencys": system.company_id is not None,
            "asked_at": at,
            "never_told_at": None if system.is_on else at,
        }
        for membership in ended
        for system in systems
        if system.company_id in (None, membership.company_id) and at <= (system.hears_until or at)
    ]
    db.insert(Confirmation, lines)


def confirm(system: str, membership_ids: Collection[UUID]) -> None:
    """Record that the system has learnt of these exits.

    A repeat keeps the first time. An exit whose receipt does not list this system is ignored.
    """
    if membership_ids:
        asked = Confirmation.objects.filter(db.among("membership", membership_ids), system=system)
        asked.filter(confirmed_at=None).update(confirmed_at=Now())


def awaited_of(system: str, known_until: Mapping[UUID, datetime]) -> list[UUID]:
    """Return the ids of the memberships whose exits await this system, and that it now knows of.

    This is for a system that gets events about users, and not about memberships. `known_until` maps
    each agent's id to the moment up to which the system knows their state.
    """
    theirs = _awaited(system).filter(db.among("membership__agent_user", known_until))
    rows = theirs.values_list("membership", "membership__agent_user", "asked_at")
    return [id_ for id_, agent_id, asked_at in rows if asked_at <= known_until[agent_id]]


def mark_never_told(system: str, membership_ids: Collection[UUID] | None = None) -> int:
    """Mark the system's awaited lines as never told, and return how many were marked.

    Call it when the system is switched off or, with `membership_ids`, has refused those exits for
    good. The lines keep their exits open, until the system confirms after all or a person dismisses
    them.
    """
    lines = _awaited(system).filter(never_told_at=None)
    if membership_ids is not None:
        lines = lines.filter(db.among("membership", membership_ids))
    return lines.update(never_told_at=Now())


def is_awaited(system: str) -> bool:
    return _awaited(system).exists()


def release(system: str) -> int:
    """Stop every exit from waiting for a system that a person has removed, deleted or revoked."""
    return _awaited(system).update(released_at=Now())


def awaited_lines() -> QuerySet[Confirmation]:
    return Confirmation.objects.filter(AWAITED)


def follow_systems() -> int:
    """Release the lines of systems that are gone, and mark those of switched-off ones never told.

    This timer catches a consumer that the settings no longer name, and a system that was removed or
    switched off while an exit was being made.
    """
    lines = awaited_lines()
    if not (awaited := set(lines.values_list("system", flat=True).distinct())):
        return 0
    agencies = lines.filter(is_agencys=True).values_list("membership__company", flat=True)
    is_on = {each.key: each.is_on for each in _systems(set(agencies.distinct()))}
    waiting = set(lines.filter(never_told_at=None).values_list("system", flat=True).distinct())
    off = [key for key in waiting & is_on.keys() if not is_on[key]]
    return sum(map(release, awaited - is_on.keys())) + sum(map(mark_never_told, off))


def _awaited(system: str) -> QuerySet[Confirmation]:
    return awaited_lines().filter(system=system)


def _systems(company_ids: Collection[UUID]) -> list[System]:
    services = db.rows(ServiceCredential, "confirms AND revoked_at IS NULL ORDER BY id", [])
    return [
        *ports.confirming_systems(company_ids),
        *(System(service_key(each.id), each.name) for each in services),
    ]
