"""Everything that happens because time has passed."""

from collections.abc import Callable, Sequence
from functools import partial

from django.conf import settings

from consumers import integrity, locks, progress
from consumers.definition import enabled
from consumers.notifications.delivery import Senders
from consumers.webhooks import retention as webhooks
from consumers.webhooks.sender import Sender
from memberships import retention
from memberships.auth import alerts, emails, passwords
from memberships.auth.agency_keys import tell_of_stopped
from memberships.counters import contained
from memberships.events import receipts
from memberships.exporting import long_exports
from memberships.importing import draft_reading, imports
from memberships.jobs import Lane
from memberships.operations import closing
from memberships.operations.invite import expire_invitations
from memberships.operations.items import remind_of_items
from memberships.operations.pause import expire_pauses
from memberships.operations.shared import due_exits
from memberships.operations.shared.request_ends import expire_requests
from memberships.vocabulary import JobKind
from outbox.workers import Worker

LANES = {
    "exits": {JobKind.DUE_EXIT: due_exits.CARRY_OUT},
    "messages": {
        JobKind.PASSWORD_LINK: passwords.SEND_LINK,
        JobKind.EMAIL_LINK: emails.SEND_LINK,
        JobKind.CHANGE_ALERT: alerts.SEND_ALERT,
    },
    "pieces": {JobKind.APPLY_IMPORT: imports.APPLY, JobKind.CLOSING: closing.FINISH},
    "files": {JobKind.READ_IMPORT: draft_reading.READ, JobKind.EXPORT: long_exports.WRITE},
}
"""The jobs, by what they may wait behind: nothing, a gateway, a short piece, or a whole file."""


def run_due() -> int:
    deferred = [timer for consumer in enabled().values() for timer in consumer.timers]
    return _each(
        [
            expire_pauses,
            expire_invitations,
            expire_requests,
            tell_of_stopped,
            remind_of_items,
            receipts.follow_systems,
            *deferred,
        ]
    )


def workers() -> list[Worker]:
    """Apart, so that a slow gateway or a long check never delays a termination."""
    chores = [
        integrity.load_newcomers,
        progress.advance,
        progress.prune_outbox,
        progress.prune_inbox,
        locks.prune,
        retention.prune,
        webhooks.prune,
        integrity.periodic_check(),
    ]
    found = [
        Worker("timers", run_due, 1, 1),
        Worker("upkeep", partial(_each, chores), 10, 10, has_long_steps=True),
    ]
    found += [
        Worker(name, Lane(tasks).step, 0.5, 1, has_long_steps=name != "exits")
        for name, tasks in LANES.items()
    ]
    if "notifications" in settings.PIN_CONSUMERS:
        senders = Senders()
        step = partial(_each, [senders.step])
        found.append(Worker("delivery", step, 0.25, 0.25, close=senders.close))
    if "webhooks" in settings.PIN_CONSUMERS:
        sender = Sender()
        step = partial(_each, [sender.step])
        found.append(Worker("webhook_sender", step, 0.02, 0.5, close=sender.close))
    return found


def _each(steps: Sequence[Callable[[], int]]) -> int:
    """One step's fault stops no other."""
    return sum(contained(step, what=f"{step.__module__}.{step.__name__}") for step in steps)
