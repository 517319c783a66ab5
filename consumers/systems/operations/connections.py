"""Connecting and disconnecting a system, and the operations on its connection."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from consumers.systems import handovers, queries, steps
from consumers.systems.connectors import CONNECTORS
from consumers.systems.connectors.base import Connection
from consumers.systems.models import Draft, Handover, System
from consumers.systems.vocabulary import Kind
from memberships import jobs
from memberships.access import Actor, Rights
from memberships.audit import Action
from memberships.errors import ValidationFailed
from memberships.lib import encryption
from memberships.operations.shared.atomic import operation
from memberships.ports import calling
from memberships.vocabulary import JobKind
from outbox import db

_FIELDS = [field.name for field in fields(Connection)]


def write(rights: Rights, actor: Actor, system: System, values: Mapping[str, Any]) -> None:
    """Apply the connection settings of a system that is being added or changed.

    `values` may have `kind`, `closes` and the fields of `Connection`.
    """
    if (kind := values.get("kind", system.kind)) != Kind.MANUAL:
        _connect(rights, actor, system, kind, values)
    elif any(values.get(name) for name in ("secret", "client_id", "token_url")):
        raise ValidationFailed.on("secret", _("PIN has no connection with this system."))
    elif system.is_connected:
        steps.require_head(rights, actor)
        drop(system, actor)
    if values.get("closes", system.closes) != system.closes:
        if not system.closes:
            steps.require_head(rights, actor)
            _require_connection(system, "closes")
        system.closes_since = None if system.closes else db.now()
        system.save()
        action = Action.SYSTEM_CLOSES if system.closes else Action.SYSTEM_WATCHES
        steps.log(action, actor, (system, {}))


def _connect(
    rights: Rights, actor: Actor, system: System, kind: str, values: Mapping[str, Any]
) -> None:
    """Check and store the connection's details, if they have changed.

    A new address or kind starts a new connection, which only watches. A new secret alone keeps the
    existing connection.
    """
    old = Connection(system.url, "", system.client_id, system.token_url)
    typed = replace(
        old if kind == system.kind else Connection("", ""),
        **{name: values[name].strip() for name in _FIELDS if name in values},
    )
    if (kind, typed) == (system.kind, old):
        return
    steps.require_head(rights, actor)
    new = _as_kept(kind, typed)
    if (kind, new) == (system.kind, old):
        return
    _check(new, kind)
    if is_elsewhere(system, kind, typed):
        _forget(system)
    system.kind, system.sealed_secret = kind, encryption.encrypt(new.secret)
    system.url, system.client_id, system.token_url = new.url, new.client_id, new.token_url
    system.lease = system.leased_until = None
    _try_afresh(system)
    steps.log(Action.SYSTEM_CONNECTED, actor, (system, {}))


def is_elsewhere(system: System, kind: str, typed: Connection) -> bool:
    """Whether these values would connect it to another kind of system, or to another address."""
    with suppress(ValidationFailed):
        if typed.secret and _as_kept(kind, typed).url != system.url:
            return True
    return kind != system.kind


def _as_kept(kind: str, typed: Connection) -> Connection:
    return CONNECTORS[kind].as_kept(replace(typed, url=typed.url.rstrip("/")))


def _check(given: Connection, kind: str) -> None:
    calling.check_address(given.url)
    if re.search("[?#]", given.url):
        raise ValidationFailed.on("url", _("Give the address with no part after ? or #."))
    if not given.secret:
        raise ValidationFailed.on("secret", _("A new address needs its secret."))
    if not re.fullmatch("[ -~]+", given.secret):
        raise ValidationFailed.on("secret", _("A secret has only Latin letters, digits and signs."))
    if given.client_id or given.token_url:
        if not (given.client_id and given.token_url and "token_url" in CONNECTORS[kind].labels):
            message = _(
                "Only SCIM takes a client's id, and then the address that gives tokens too."
            )
            raise ValidationFailed.on("tokenUrl", message)
        calling.check_address(given.token_url, field="tokenUrl")


def drop(system: System, actor: Actor | None) -> None:
    """Disconnect the system, which becomes a manual one and keeps its accounts.

    The agency's systems must be locked.
    """
    system.url = CONNECTORS[system.kind].home(system.url)
    _forget(system)
    system.kind, system.sealed_secret, system.client_id, system.token_url = Kind.MANUAL, "", "", ""
    system.fault, system.list_fault, system.lease, system.leased_until = "", "", None, None
    system.save()
    jobs.of(JobKind.SYSTEM_CALLS, system.id).delete()
    steps.log(Action.SYSTEM_DISCONNECTED, actor, (system, {}))


def _forget(system: System) -> None:
    """Clear the remote ids and the state of the connection, and end its unfinished handovers.

    At another address, the same id would mean someone else.
    """
    theirs = Handover.objects.filter(account__system=system)
    for handover in theirs.filter(handovers.UNSETTLED):
        handovers.end(handover)
    theirs.update(remote_id="")
    system.accounts.update(
        remote_id="", called_at=None, due_at=None, is_unsure=False, is_approved=False, refusal=""
    )
    Draft.objects.filter(system=system).delete()
    system.closes_since, system.checked_at, system.missing_rights = None, None, []
    system.is_held = system.is_doubted = system.is_trusted = False


@operation()
def ask_for_list(
    *, actor: Actor, company_id: UUID, system_id: UUID, is_whole: bool = False
) -> System:
    """Have a connected system's list read now, and resume the calls if a rejection stopped them.

    After a doubted list, `is_whole` makes PIN accept the next one even if it lacks most accounts.
    """
    _rights, system = steps.lock_system(actor, company_id, system_id)
    _require_connection(system, "file")
    system.is_trusted = is_whole and system.is_doubted
    _try_afresh(system)
    steps.log(
        Action.SYSTEM_TRUSTED if system.is_trusted else Action.SYSTEM_ASKED, actor, (system, {})
    )
    steps.wake(company_id)
    return system


@operation()
def release_closings(*, actor: Actor, company_id: UUID, system_id: UUID) -> int:
    """Approve the closings that are waiting, reset the hourly count, and return how many waited."""
    rights, system = steps.lock_system(actor, company_id, system_id)
    steps.require_head(rights, actor)
    due = queries.with_findings(company_id).filter(queries.TO_CLOSE, system=system)
    count = due.update(is_approved=True)
    system.is_held, system.closed_lately = False, []
    system.save()
    steps.log(Action.CLOSINGS_RELEASED, actor, (system, {"count": count}))
    steps.wake(company_id)
    return count


def _try_afresh(system: System) -> None:
    system.fault, system.failures, system.retry_at = "", 0, None
    system.list_fault, system.list_failures, system.list_at = "", 0, db.now()
    system.save()


def _require_connection(system: System, field: str) -> None:
    if not system.is_connected:
        raise ValidationFailed.on(field, _("PIN has no connection with this system."))
