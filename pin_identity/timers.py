"""Everything that happens because time has passed."""

from collections.abc import Callable, Sequence
from functools import partial

from django.conf import settings

from consumers import integrity, locks, progress
from consumers.definition import enabled
from consumers.notifications.delivery import AT_ONCE, deliver_next
from consumers.webhooks import retention as webhooks
from consumers.webhooks.sender import Sender
from memberships import retention
from memberships.auth import alerts, emails
from memberships.auth.agency_keys import tell_of_stopped
from memberships.auth.passwords import send_requested_link
from memberships.counters import contained
from memberships.events import receipts
from memberships.exporting import long_exports
from memberships.importing import imports, long_drafts
from memberships.operations.invite import expire_invitations
from memberships.operations.items import remind_of_items
from memberships.operations.leave import run_due_resignations
from memberships.operations.pause import expire_pauses
from memberships.operations.shared.request_ends import expire_requests
from memberships.operations.terminate import run_due_terminations
from outbox.workers import Worker


def run_due() -> int:
    deferred = [timer for consumer in enabled().values() for timer in consumer.timers]
    return _each(
        [
            run_due_terminations,
            run_due_resignations,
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
        Worker(name, partial(_each, [step]), 0.5, 1, has_long_steps=True)
        for name, step in [
            ("imports", imports.advance),
            ("import_files", long_drafts.read_next),
            ("exports", long_exports.write_next),
        ]
    ]
    found.append(
        Worker("password_links", partial(_each, [send_requested_link, alerts.send_next]), 0.5, 0.5)
    )
    found.append(Worker("email_links", partial(_each, [emails.send_requested_link]), 0.5, 1))
    if "notifications" in settings.PIN_CONSUMERS:
        found += [
            Worker("delivery", partial(_each, [deliver_next]), 0.2, 1) for _ in range(AT_ONCE)
        ]
    if "webhooks" in settings.PIN_CONSUMERS:
        sender = Sender()
        step = partial(_each, [sender.step])
        found.append(Worker("webhook_sender", step, 0.02, 0.5, close=sender.close))
    return found


def _each(steps: Sequence[Callable[[], int]]) -> int:
    """One step's fault stops no other."""
    return sum(contained(step, what=f"{step.__module__}.{step.__name__}") for step in steps)
