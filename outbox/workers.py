"""The loop that every worker runs: step, rest, outlive outages, stop on a signal."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

from django.conf import settings
from django.db import Error, connection
from django.db.models.functions import Now
from django.dispatch import Signal
from gunicorn.systemd import sd_notify

from outbox import db
from outbox.models import Heartbeat
from outbox.polling import Due, Poll

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 5
RETRY_SECONDS = 1

before_work = Signal()
"""Sent before a worker's first step, and then every few seconds. A receiver may raise."""


@dataclass
class Worker:
    name: str
    step: Callable[[], int]
    """Does a bounded piece of work and returns how much it found."""
    shortest_rest: float = 0.02
    longest_rest: float = 0.5
    close: Callable[[], None] = lambda: None
    trouble: Callable[[], str] = lambda: ""
    has_long_steps: bool = False
    """Whether a step may take so long that the worker's silence does not mean it is stuck."""
    due: Due | None = None
    """A query that has a row whenever there is work.

    With one, a worker that has slowed to its longest rest sleeps until `_watch` wakes it.
    """
    touched_at: float = field(default=0, init=False)
    alarm: threading.Event | None = field(default=None, init=False)

    def run(self, stop: threading.Event) -> None:
        logger.info("%s started", self.name)
        worked_at, beat_due = time.monotonic(), 0.0
        try:
            while not stop.is_set():
                try:
                    if is_due := time.monotonic() >= beat_due:
                        self._touch()
                        before_work.send(None)
                    with db.unprepared():
                        found = self.step()
                    if is_due:  # Only now: one that fails each step must not look alive.
                        self._beat()
                        beat_due = time.monotonic() + HEARTBEAT_SECONDS
                    if found:
                        worked_at = time.monotonic()
                    else:
                        self._rest(stop, time.monotonic() - worked_at, beat_due)
                except Exception as error:
                    if not db.is_transient(error):
                        raise
                    logger.warning("%s will retry after a database error: %s", self.name, error)
                    connection.close()
                    beat_due = 0.0  # The database that comes back may be another.
                    stop.wait(RETRY_SECONDS)
        finally:
            self.close()
            connection.close()
        logger.info("%s stopped", self.name)

    def _rest(self, stop: threading.Event, idle_seconds: float, beat_due: float) -> None:
        """Sleep between steps: briefly while there is traffic, and longer once it has stopped."""
        rest = max(idle_seconds / 50, self.shortest_rest)
        if self.alarm and rest >= self.longest_rest:
            self.alarm.wait(beat_due - time.monotonic())
            self.alarm.clear()
        else:
            stop.wait(min(rest, self.longest_rest))

    def _touch(self) -> None:
        """Touch the file that the host's liveness probe reads.

        This continues through a database outage, but stops while a step is stuck.
        """
        path = liveness_file(self.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self.touched_at = time.monotonic()

    def _beat(self) -> None:
        beat = {"at": Now(), "trouble": self.trouble()}
        if not Heartbeat.objects.filter(worker=self.name).update(**beat):
            Heartbeat.objects.get_or_create(worker=self.name, defaults=beat)


def liveness_file(worker: str) -> Path:
    return settings.PIN_LIVENESS_DIR / worker


def _watch(workers: list[Worker], stop: threading.Event) -> None:
    """Poll for all the workers in one statement, and wake those that have work.

    It polls as often as the most eager of them would. If the poll fails, it wakes them all, and
    each deals with the fault as it would alone.
    """
    poll = Poll([worker.due for worker in workers if worker.due])
    with closing(connection), db.unprepared():
        while not stop.wait(min(worker.longest_rest for worker in workers)):
            try:
                woken = list(compress(workers, poll()))
            except Error:
                connection.close()
                woken = workers
            _wake(woken)


def _wake(workers: Iterable[Worker]) -> None:
    for worker in workers:
        if worker.alarm:
            worker.alarm.set()


def run_until_signalled(*workers: Worker) -> None:
    """Run the workers until SIGTERM or Ctrl-C. Each finishes its current step first."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    run_until(stop, *workers)


def run_until(stop: threading.Event, *workers: Worker) -> None:
    """Run each worker in a thread until `stop` is set. If one crashes, all of them stop.

    Under systemd, report readiness, and feed the watchdog while no worker is stuck.
    """
    watched = [worker for worker in workers if worker.due]
    for worker in watched:
        worker.alarm = threading.Event()
    with ThreadPoolExecutor(len(workers) + 1) as pool:
        running = [pool.submit(worker.run, stop) for worker in workers]
        running += [pool.submit(_watch, watched, stop)] if watched else []
        sd_notify("READY=1", logger)
        fed_at = 0.0
        # The timeout lets Python run the handler of a signal that another thread received.
        while not wait(running, timeout=1, return_when=FIRST_EXCEPTION).done:
            if all(worker.has_long_steps or worker.touched_at > fed_at for worker in workers):
                sd_notify("WATCHDOG=1", logger)
                fed_at = time.monotonic()
        stop.set()
        _wake(watched)
    for outcome in running:
        outcome.result()
