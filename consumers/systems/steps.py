"""Steps that this app's writes share: authorising, locking, saving, logging and queuing jobs."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from consumers.systems import queries
from consumers.systems.models import Account, Need, System
from consumers.systems.queries import CONNECTED
from memberships import access, audit, jobs
from memberships import queries as identity
from memberships.access import Actor, Rights
from memberships.contracts import NoticeRaised
from memberships.errors import PermissionDenied
from memberships.events import record
from memberships.vocabulary import JobKind
from outbox import db

_COLUMNS = [field.attname for field in Account._meta.concrete_fields]


def authorise(actor: Actor, company_id: UUID, permission: str) -> Rights:
    rights, _users = access.authorise(actor, company_id, permission)
    lock(company_id)
    return rights


def lock_system(actor: Actor, company_id: UUID, system_id: UUID) -> tuple[Rights, System]:
    rights = authorise(actor, company_id, access.MANAGE_USERS)
    return rights, identity.one(queries.systems(rights).filter(id=system_id))


def lock(company_id: UUID) -> None:
    """Take the one lock that guards all the agency's systems. Take any locks on people first."""
    db.lock(f"systems.{company_id}")


def check_reach(rights: Rights, card_ids: Collection[UUID | None]) -> None:
    """Raise `PermissionDenied` unless the caller may terminate the person on each card.

    None stands for an account with no card, which needs a manager of the whole agency.
    """
    if None in card_ids and access.MANAGE_USERS not in rights:
        raise PermissionDenied(_("Only a manager of the whole agency can do this."))
    named = identity.agency_cards(rights.company_id).filter(db.among("id", filter(None, card_ids)))
    if named.exclude(id__in=identity.cards_in_reach(rights).values("id")).exists():
        raise PermissionDenied(_("Only a head can do this to a manager."))


def save(accounts: Collection[Account]) -> None:
    """Insert or update the accounts in one statement."""
    db.upsert(
        Account, [{name: getattr(a, name) for name in _COLUMNS} for a in accounts], key=["id"]
    )


def ask_to_make(wanted: Collection[tuple[UUID, UUID]]) -> None:
    """Open a `Need` for each pair of system id and card id, even if an earlier one was settled."""
    Need.objects.bulk_create(
        [Need(system_id=system_id, card_id=card_id) for system_id, card_id in wanted],
        update_conflicts=True,
        unique_fields=["system", "card_id"],
        update_fields=["is_told", "is_settled"],
    )


def wake(company_id: UUID) -> None:
    jobs.queue(JobKind.ACCOUNTS, company_id, company_id=company_id)
    wake_connections(company_id)


def wake_connections(company_id: UUID) -> None:
    connected = System.objects.filter(CONNECTED, company_id=company_id).order_by("id")
    for system_id in connected.values_list("id", flat=True):
        jobs.queue(JobKind.SYSTEM_CALLS, system_id, company_id=company_id)


def require_head(rights: Rights, actor: Actor) -> None:
    """Require the actor to be a person with a head's rights. An API key is refused."""
    rights.require(access.MANAGE_MANAGERS)
    access.require_person(actor)


def tell_heads(company_id: UUID, kind: str, count: int | None = None) -> None:
    [heads] = identity.manager_ids([company_id]).values()
    record(*NoticeRaised.to(heads, kind, company_id, count=count), at=db.now())


def log(action: audit.Action, actor: Actor | None, *about: tuple[System, dict[str, Any]]) -> None:
    """Write an audit entry for each pair of a system and its data.

    An entry names no login and has no subject, so it does not appear in a person's data export.
    """
    at = db.now()
    audit.write(
        *(
            audit.entry(
                action,
                at=at,
                actor_id=actor.id if actor else None,
                company_id=system.company_id,
                system=system.name,
                **{name: value for name, value in data.items() if value is not None},
            )
            for system, data in about
        )
    )
