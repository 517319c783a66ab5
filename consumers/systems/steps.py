"""What every write in this context begins and ends with."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from consumers.systems.models import Account, System
from memberships import access, audit, jobs
from memberships import queries as identity
from memberships.access import Actor, Rights
from memberships.errors import PermissionDenied
from memberships.vocabulary import JobKind
from outbox import db

_COLUMNS = [field.attname for field in Account._meta.concrete_fields]


def authorise(actor: Actor, company_id: UUID, permission: str) -> Rights:
    rights, _users = access.authorise(actor, company_id, permission)
    lock(company_id)
    return rights


def lock(company_id: UUID) -> None:
    """One lock guards all of an agency's systems. Take it after the locks of people."""
    db.lock(f"systems.{company_id}")


def check_reach(rights: Rights, card_ids: Collection[UUID | None]) -> None:
    """It needs the right to terminate each. None is nobody's, and needs the whole agency."""
    if None in card_ids and access.MANAGE_USERS not in rights:
        raise PermissionDenied(_("Only a manager of the whole agency can do this."))
    named = identity.agency_cards(rights.company_id).filter(db.among("id", filter(None, card_ids)))
    if named.exclude(id__in=identity.cards_in_reach(rights).values("id")).exists():
        raise PermissionDenied(_("Only a head can do this to a manager."))


def save(accounts: Collection[Account]) -> None:
    """New ones or changed ones, in one statement."""
    db.upsert(
        Account, [{name: getattr(a, name) for name in _COLUMNS} for a in accounts], key=["id"]
    )


def wake(company_id: UUID) -> None:
    jobs.queue(JobKind.ACCOUNTS, company_id, company_id=company_id)


def log(action: audit.Action, actor: Actor, *about: tuple[System, dict[str, Any]]) -> None:
    """An entry names no login and has no subject, so a person's export shows nothing of it."""
    at = db.now()
    audit.write(
        *(
            audit.entry(
                action,
                at=at,
                actor_id=actor.id,
                company_id=system.company_id,
                system=system.name,
                **{name: value for name, value in data.items() if value is not None},
            )
            for system, data in about
        )
    )
