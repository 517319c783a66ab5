"""Closing and reopening accounts in a connected system.

A change counts as done only when a fresh read shows it. The intent is recorded before the call. So
if a worker dies before it records the result, the next worker reads the account again, and knows
that PIN may have closed it.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import F, Q, QuerySet

from consumers.systems import queries, steps, upkeep
from consumers.systems.connectors.base import RefusedError
from consumers.systems.line import Line, may_change
from consumers.systems.models import PERSONAL, Account, System
from consumers.systems.queries import DUE, TO_CLOSE, TO_REOPEN
from consumers.systems.vocabulary import Fault, User
from memberships.audit import Action
from outbox import db

MOST_IN_AN_HOUR, MOST_TRIES = 10, 3
TRY_AGAIN_AFTER = timedelta(seconds=5)


def waiting(system: System) -> QuerySet[Any]:
    """Return the accounts that PIN must read, close or reopen. Those that failed come last."""
    wanted = Q(is_unsure=True)
    if may_change(system):
        is_let_through = Q(is_approved=True) | Q(called_at__isnull=False)
        wanted |= TO_REOPEN | (TO_CLOSE & is_let_through if system.is_held else TO_CLOSE)
    found = _listed(system).filter(wanted)
    return found.order_by(F("next_try_at").asc(nulls_first=True), F("closed_at").desc(), "id")


def settle(line: Line, account: Account) -> None:
    """Read the account, close or reopen it if that is still wanted, and read it back."""
    Account.objects.filter(id=account.id).update(next_try_at=(began := db.now()))
    connector, remote_id = line.connector, account.remote_id
    user = connector.find(remote_id)
    with line.locked():
        change = _decide(line, account.id, user, began)
    if change is None:
        return
    refusal = ""
    try:
        change(remote_id)
    except RefusedError as error:
        refusal = error.fault
    began, user = db.now(), connector.find(remote_id)
    with line.locked() as system:
        is_closing = change == connector.close
        _record(system, account.id, user, began, refusal, is_closing=is_closing)


def _decide(line: Line, id_: UUID, user: User | None, at: datetime) -> Callable[[str], None] | None:
    system, is_active = line.system, bool(user and user.is_active)
    stored = _listed(system).filter(id=id_)
    if (account := stored.first()) is None:
        return None
    before = [getattr(account, name) for name in (*PERSONAL, "closed_at")]
    if user and not (account.is_erased and account.closed_at and not is_active):
        account.describe(user)
    may_have_step_left = bool(user and account.called_at and not account.closed_at)
    if not may_have_step_left:
        account.see(is_active=is_active, at=at)
    steps.save([account])
    if is_active and before != [getattr(account, name) for name in (*PERSONAL, "closed_at")]:
        upkeep.match(system.company_id)  # It may have passed to someone who works here.
    account, change = stored.get(), None
    if may_change(system) and stored.filter(TO_CLOSE).exists() and _may_close(system, account):
        account.called_at, change = account.called_at or at, line.connector.close
    else:
        if is_active:
            account.called_at = None
        elif may_have_step_left and not stored.filter(DUE, refusal=Fault.SESSIONS).exists():
            _mark_closed(system, account, at)
        steps.save([account])
        if may_change(system) and stored.filter(TO_REOPEN).exists():
            change = line.connector.reopen if user else None
            account.refusal = "" if user else Fault.REFUSED
    account.is_unsure, account.read_at, account.next_try_at = change is not None, at, None
    steps.save([account])
    return change


def _may_close(system: System, account: Account) -> bool:
    """Return whether the hourly limit allows this closing, and count it if so.

    Past the limit, hold the system's closings until a head agrees, and tell the heads. A closing
    that has already begun or been approved is allowed, and is not counted.
    """
    if account.called_at or account.is_approved:
        return True
    now = db.now().timestamp()
    lately = [each for each in system.closed_lately if each > now - 3600]
    if not system.is_held and len(lately) < MOST_IN_AN_HOUR:
        system.closed_lately = [*lately, now]
    elif not system.is_held:
        system.is_held = True
        steps.log(Action.CLOSINGS_HELD, None, (system, {}))
        steps.tell_heads(system.company_id, "ClosingsHeld")
    system.save(update_fields=["closed_lately", "is_held"])
    return not system.is_held


def _record(
    system: System, id_: UUID, user: User | None, at: datetime, refusal: str, *, is_closing: bool
) -> None:
    if (account := _listed(system).filter(id=id_).first()) is None:
        return
    is_active = bool(user and user.is_active)
    account.is_unsure, account.read_at = False, at
    if refusal == Fault.SESSIONS and user and not is_active:
        account.refusal = refusal  # It is blocked, and still signed in, so it is not closed.
    elif is_closing and not is_active:
        _mark_closed(system, account, at)
    elif is_active and not is_closing:
        account.reopen()
        _log(Action.ACCOUNT_SWITCHED_ON, system, account)
    else:
        account.tries, account.next_try_at = account.tries + 1, db.now() + TRY_AGAIN_AFTER
        if refusal or account.tries >= MOST_TRIES:
            account.refusal = Fault.REFUSED if refusal else Fault.NO_EFFECT
            account.called_at = None if refusal and is_closing else account.called_at
    steps.save([account])


def _mark_closed(system: System, account: Account, at: datetime) -> None:
    account.close(at)
    account.asked_at = account.asked_at or at  # Reopening becomes a task if PIN cannot do it.
    _log(Action.ACCOUNT_SWITCHED_OFF, system, account)


def _listed(system: System) -> QuerySet[Any]:
    return queries.with_findings(system.company_id).filter(system=system).exclude(remote_id="")


def _log(action: Action, system: System, account: Account) -> None:
    steps.log(action, None, (system, {"accountId": account.id, "cardId": account.card_id}))
