"""Adding, changing and deleting a system."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.db.models import Exists, OuterRef
from django.utils.translation import gettext as _

from consumers.systems import queries, steps, upkeep
from consumers.systems.models import Account, Need, System
from consumers.systems.operations import connections
from consumers.systems.vocabulary import MAX_NAME_LENGTH, Kind
from memberships import audit, jobs
from memberships import queries as identity
from memberships.access import MANAGE_USERS, Actor, Rights
from memberships.errors import ValidationFailed
from memberships.lib import names
from memberships.operations.shared.atomic import operation
from memberships.vocabulary import WHOLE_AGENCY_ROLES, JobKind
from outbox import db

MOST = 30


@operation()
def add_system(
    *,
    actor: Actor,
    company_id: UUID,
    name: str,
    url: str = "",
    owner_id: UUID | None = None,
    usual: bool = False,
    for_everyone: bool = False,
    **connection: Any,
) -> System:
    """Add a system to the agency, and return it.

    By default its owner is the actor or, if the actor is not one of the agency's managers, the
    longest-serving head. In a `usual` system each newcomer needs an account. With `for_everyone`,
    so does everyone on the team now. `connection` holds the values that `connections.write` takes.
    """
    rights = steps.authorise(actor, company_id, MANAGE_USERS)
    if queries.systems(rights).count() >= MOST:
        raise ValidationFailed.on("name", _("An agency has at most %d systems.") % MOST)
    system = System(company_id=company_id, owner_id=actor.id, created_at=db.now())
    system.owner_id = queries.owners([system])[system.id] or actor.id
    values = {"name": name, "url": url, "owner_id": owner_id, "usual": usual, **connection}
    _write(rights, system, values)
    steps.log(audit.Action.SYSTEM_ADDED, actor, (system, {}))
    connections.write(rights, actor, system, values)
    _follow(system, for_everyone)
    return system


@operation()
def change_system(
    *, actor: Actor, company_id: UUID, system_id: UUID, for_everyone: bool = False, **values: Any
) -> System:
    """Change a system, with the same values that `add_system` takes.

    Only a head can change the address, since other people follow that link to sign in.
    """
    rights, system = steps.lock_system(actor, company_id, system_id)
    before = system.name, system.url, system.owner_id, system.usual_since
    if not system.is_connected and values.get("url", system.url) != system.url:
        steps.require_head(rights, actor)
    _write(rights, system, values)
    if for_everyone or before != (system.name, system.url, system.owner_id, system.usual_since):
        steps.log(audit.Action.SYSTEM_CHANGED, actor, (system, {}))
    connections.write(rights, actor, system, values)
    if system.owner_id != before[2]:  # The new owner has not heard of its open tasks.
        system.accounts.filter(queries.ACTIVE).update(asked_at=None)
        system.needs.update(is_told=False)
    _follow(system, for_everyone)
    return system


@operation()
def delete_system(*, actor: Actor, company_id: UUID, system_id: UUID) -> None:
    """Delete a system and its accounts.

    That takes the accounts off every exit's receipt, so the actor needs the right to close each
    active one.
    """
    rights, system = steps.lock_system(actor, company_id, system_id)
    active = system.accounts.filter(queries.ACTIVE).values_list("card_id", flat=True)
    steps.check_reach(rights, set(active))
    steps.log(audit.Action.SYSTEM_DELETED, actor, (system, {"count": len(active)}))
    jobs.of(JobKind.SYSTEM_CALLS, system.id).delete()
    system.delete()
    if not queries.systems(rights).exists():
        jobs.of(JobKind.ACCOUNTS, company_id).delete()


@operation()
def adopt(
    actor: Actor, company_id: UUID, name: str, owner_id: UUID, holders: Mapping[UUID, bool]
) -> None:
    """Turn an issued item into a system, or merge it into an existing system of that name.

    This implements `Register.adopt`. A card that was given the item gets a placeholder account, and
    one that is still waiting for it gets a `Need`.
    """
    rights = steps.authorise(actor, company_id, MANAGE_USERS)
    usual = name in identity.company(company_id).usual_items
    system = named(rights, name) or add_system(
        actor=actor,
        company_id=company_id,
        name=name[:MAX_NAME_LENGTH],
        owner_id=owner_id,
        usual=usual,
    )
    known = set(system.accounts.values_list("card_id", flat=True))
    here = {"system": system, "company_id": company_id, "is_watched": True}
    steps.save(
        [
            Account(**here, card_id=id_, key=Account.key_of(system.id, f"card {id_}"))
            for id_, has_it in holders.items()
            if has_it and id_ not in known
        ]
    )
    waiting = (Need(system=system, card_id=id_) for id_, has_it in holders.items() if not has_it)
    Need.objects.bulk_create(waiting, ignore_conflicts=True)
    upkeep.follow_up(company_id)


def named(rights: Rights, name: str) -> System | None:
    key = names.in_one_alphabet(name)
    return next((s for s in queries.systems(rights) if names.in_one_alphabet(s.name) == key), None)


def _write(rights: Rights, system: System, values: Mapping[str, Any]) -> None:
    system.name = values.get("name", system.name)
    if not system.name or named(rights, system.name) not in (None, system):
        raise ValidationFailed.on("name", _("Give the system a name that no other has."))
    if not system.is_connected and values.get("kind", Kind.MANUAL) == Kind.MANUAL:
        system.url = values.get("url", system.url)
        _check_address(system.url)
    if (owner_id := values.get("owner_id")) and owner_id != system.owner_id:
        [managers] = identity.manager_ids([system.company_id], WHOLE_AGENCY_ROLES).values()
        if owner_id not in managers:
            raise ValidationFailed.on(
                "ownerUserId", _("Choose a head or an administrator who works here.")
            )
        system.owner_id = owner_id
    if "usual" in values:
        system.usual_since = (system.usual_since or db.now()) if values["usual"] else None
    system.save()


def _check_address(url: str) -> None:
    message = _("Give an address that begins with https://, and has no password in it.")
    try:
        if url:
            URLValidator(["https", "http"])(url)
    except ValidationError:
        raise ValidationFailed.on("url", message) from None
    if "@" in urlsplit(url).netloc:
        raise ValidationFailed.on("url", message)


def _follow(system: System, for_everyone: bool) -> None:
    if for_everyone:
        team = identity.agency_cards(system.company_id).filter(listed_until=None)
        lacking = team.exclude(Exists(system.accounts.filter(card_id=OuterRef("id"))))
        needs = (Need(system=system, card_id=id_) for id_ in lacking.values_list("id", flat=True))
        Need.objects.bulk_create(needs, ignore_conflicts=True, batch_size=db.INSERT_BATCH)
    steps.wake(system.company_id)
