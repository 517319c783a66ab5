"""The job that calls one connected system: closings first, then its list, then the handovers.

Each of the three backs off by itself, so a list that keeps failing delays no closing.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time, timedelta
from functools import partial
from typing import Any

from django.conf import settings

from consumers.systems import closings, handovers, moving, steps, upkeep
from consumers.systems.comparison import compare
from consumers.systems.connectors.base import CallError
from consumers.systems.line import Line, TurnOverError, may_change
from consumers.systems.models import Account, System
from consumers.systems.queries import CONNECTED
from consumers.systems.vocabulary import STOPPING
from memberships import jobs
from memberships import queries as identity
from memberships.audit import Action
from outbox import db, installation

logger = logging.getLogger(__name__)

FIRST_RETRY, LONGEST_RETRY = timedelta(seconds=5), timedelta(minutes=5)
LONGEST_WAIT = timedelta(hours=1)
"""The longest wait before a list is retried, and the most of a `Retry-After` that is honoured."""
LIST_YIELDS_FOR = timedelta(seconds=30)
"""Once a list is this overdue, it is read between batches of closings, even if more keep coming."""
_ACCOUNTS_IN_A_TURN = 20

Work = Callable[[Line], None]


def _run(job: Any) -> timedelta | None:
    with db.worker_transaction():
        steps.lock(job.company_id)
        system, now = System.objects.filter(CONNECTED, id=job.target).first(), db.now()
        is_on = "systems" in settings.PIN_CONSUMERS and not installation.is_muted()
        if not (system and is_on) or system.is_stopped:
            return None
        if system.leased_until and system.leased_until > now:
            return timedelta(seconds=1)
        plan = _plan(system, now)
        if (work := next((work for at, work in plan if at <= now), None)) is None:
            return min(at for at, _work in plan) - now
        line = Line(system)
    with suppress(TurnOverError):
        work(line)
        with line.locked():
            System.objects.filter(id=system.id).update(lease=None, leased_until=None)
            upkeep.follow_up(system.company_id)
    return timedelta(0)


CALL = jobs.Task(_run, timedelta(seconds=30), LONGEST_RETRY)


def _plan(system: System, now: datetime) -> list[tuple[datetime, Work]]:
    """Return the system's pending work as pairs of a due time and a step, most urgent first."""
    plan: list[tuple[datetime, Work]] = []
    if first := closings.waiting(system).first():
        plan.append((max(first.next_try_at or now, system.retry_at or now), _settle_accounts))
    elif system.fault:
        System.objects.filter(id=system.id).update(fault="", failures=0)
    plan.append((system.list_at or now, _list))
    if may_change(system) and (handover := handovers.next_in(system)):
        plan.append((handover.run_at, partial(_hand_over, handover.id)))
    return plan


def _settle_accounts(line: Line) -> None:
    try:
        for account in closings.waiting(line.system)[:_ACCOUNTS_IN_A_TURN]:
            if not account.next_try_at or account.next_try_at <= db.now():
                closings.settle(line, account)
    except CallError as error:
        with line.locked() as system:
            wait = _after(error, system, system.failures, LONGEST_RETRY)
            system.fault, system.failures = error.fault, system.failures + 1
            system.retry_at = db.now() + wait
            system.save()
    else:
        with line.locked() as system:
            System.objects.filter(id=system.id).update(fault="", failures=0, retry_at=None)
        if system.list_at and system.list_at < db.now() - LIST_YIELDS_FOR:
            _list(line)


def _list(line: Line) -> None:
    asked_at, began = line.system.list_at, db.now()
    missing_rights = line.system.missing_rights
    try:
        missing_rights = line.connector.missing_rights()
        users = line.connector.users()
    except CallError as error:
        with line.locked() as system:
            wait = _after(error, system, system.list_failures, LONGEST_WAIT)
            system.list_fault, system.list_failures = error.fault, system.list_failures + 1
            system.list_at, system.missing_rights = db.now() + wait, missing_rights
            system.save()
        return
    with line.locked() as system:
        found = compare(system, users, began)
        was_doubted, system.is_doubted = (
            system.is_doubted,
            found.is_doubtful and not system.is_trusted,
        )
        system.missing_rights, system.list_fault, system.list_failures = missing_rights, "", 0
        system.checked_at = system.checked_at if system.is_doubted else began
        if system.list_at == asked_at:  # It differs if a manager has asked again meanwhile.
            system.list_at, system.is_trusted = _next_night(system, began), False
        system.save()
        if not system.is_doubted:
            _take(system, found.changed)
        elif not was_doubted:
            steps.tell_heads(system.company_id, "SystemDoubted")


def _take(system: System, changed: list[Account]) -> None:
    steps.save(changed)
    system.accounts.filter(closed_at=None).exclude(refusal="").update(refusal="", tries=0)
    system.accounts.filter(remote_id="", card_id=None, is_erased=False).delete()
    if changed:
        steps.log(Action.SYSTEM_LISTED, None, (system, {"count": len(changed)}))
    upkeep.match(system.company_id)


def _hand_over(handover_id: Any, line: Line) -> None:
    try:
        moving.take_turn(line, handover_id)
    except CallError as error:
        with line.locked() as system:
            wait = _after(error, system, 3, LONGEST_RETRY)
            system.save()
            handovers.put_off(handover_id, error, db.now() + wait)


def _after(error: CallError, system: System, failures: int, longest: timedelta) -> timedelta:
    """Log a failed call, and return how long to wait before trying again.

    A fault in `STOPPING`, such as a rejected secret, also stops all calls to the system and is
    reported to the heads. The caller must save the system.
    """
    logger.warning("A call to the system %s failed: %s", system.id, error.fault.value)
    if error.fault in STOPPING:
        system.fault = error.fault
        steps.log(Action.SYSTEM_REJECTED, None, (system, {}))
        steps.tell_heads(system.company_id, "SystemRejected")
    own = min(FIRST_RETRY * 2 ** min(failures, 10), longest)
    return max(own, min(error.retry_after or own, LONGEST_WAIT))


def _next_night(system: System, after: datetime) -> datetime:
    """Return the time of the system's next nightly list, between 02:00 and 05:00 agency time.

    The minute depends on the system's id, so that the systems are spread out.
    """
    zone = identity.company(system.company_id).zone
    night = datetime.combine(after.astimezone(zone).date(), time(2), zone)
    night += timedelta(minutes=system.id.int % 180)
    return night if night > after else night + timedelta(days=1)
