"""Everything that happens because time has passed."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress

from django.conf import settings

from consumers import integrity, locks, progress
from consumers.definition import enabled
from consumers.notifications import queue
from consumers.notifications.delivery import Senders
from consumers.systems import calls, upkeep
from consumers.webhooks import retention as webhooks
from consumers.webhooks.sender import Sender, owed
from memberships import retention
from memberships.auth import agency_keys, alerts, emails, passwords
from memberships.counters import contained
from memberships.events import receipts
from memberships.exporting import long_exports
from memberships.importing import draft_reading, imports
from memberships.jobs import Lane, WideLane
from memberships.operations import closing, invite, items, pause, terminate_many
from memberships.operations.shared import due_exits, request_ends
from memberships.queries import lapsed_invitations
from memberships.vocabulary import JobKind
from outbox.polling import Poll, Timer
from outbox.workers import Worker

LANES = {
    "exits": {JobKind.DUE_EXIT: due_exits.CARRY_OUT},
    "messages": {
        JobKind.PASSWORD_LINK: passwords.SEND_LINK,
        JobKind.EMAIL_LINK: emails.SEND_LINK,
        JobKind.CHANGE_ALERT: alerts.SEND_ALERT,
    },
    "pieces": {
        JobKind.APPLY_IMPORT: imports.APPLY,
        JobKind.CLOSING: closing.FINISH,
        JobKind.TERMINATIONS: terminate_many.CARRY_OUT,
        JobKind.ACCOUNTS: upkeep.LOOK_OVER,
    },
    "files": {
        JobKind.READ_IMPORT: draft_reading.READ,
        JobKind.COMPARE_IMPORT: draft_reading.COMPARE,
        JobKind.EXPORT: long_exports.WRITE,
    },
    "calls": {JobKind.SYSTEM_CALLS: calls.CALL},
}
"""The tasks of each lane.

Jobs are grouped by what they may wait behind: nothing, a gateway, a short piece, a whole file, or
an agency's own systems.
"""


TIMERS = [
    Timer(pause.expire_pauses, pause.run_out),
    Timer(invite.expire_invitations, lapsed_invitations),
    Timer(request_ends.expire_requests, request_ends.lapsed),
    Timer(agency_keys.tell_of_stopped, agency_keys.untold),
    Timer(items.remind_of_items, items.overdue),
    Timer(receipts.follow_systems, receipts.awaited_lines),
]


class Timers:
    """Identity's timers and the contexts'. One statement finds those that have work."""

    def __init__(self) -> None:
        every: list[Callable[[], int]] = [
            *TIMERS,
            *(timer for each in enabled().values() for timer in each.timers),
        ]
        self._plain = [timer for timer in every if not isinstance(timer, Timer)]
        self._polled = [timer for timer in every if isinstance(timer, Timer)]
        self._poll = Poll([timer.due for timer in self._polled])

    def step(self) -> int:
        return _each(
            [*(timer.step for timer in compress(self._polled, self._poll())), *self._plain]
        )


def workers() -> list[Worker]:
    """Return the workers that `run_timers` runs.

    Each has its own thread, so a slow gateway or a long check never delays a termination.
    """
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
        Worker("timers", Timers().step, 1, 1),
        Worker("upkeep", partial(_each, chores), 10, 10, has_long_steps=True),
    ]
    for name, tasks in LANES.items():
        lane, rest = (WideLane(tasks), 0.1) if name == "calls" else (Lane(tasks), 0.5)
        is_slow = name not in ("exits", "calls")
        found.append(
            Worker(name, lane.step, rest, 1, lane.close, due=lane.due, has_long_steps=is_slow)
        )
    if "notifications" in settings.PIN_CONSUMERS:
        senders = Senders()
        step = partial(_each, [senders.step])
        found.append(Worker("delivery", step, 0.25, 0.25, close=senders.close, due=queue.due_now))
    if "webhooks" in settings.PIN_CONSUMERS:
        sender = Sender()
        step = partial(_each, [sender.step])
        found.append(Worker("webhook_sender", step, 0.02, 0.5, close=sender.close, due=owed))
    return found


def _each(steps: Sequence[Callable[[], int]]) -> int:
    """Run every step, so that a fault in one does not stop the others."""
    return sum(contained(step, what=f"{step.__module__}.{step.__name__}") for step in steps)
