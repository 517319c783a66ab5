"""A rehearsal of an upgrade. Its steps take the place of faults, and must disturb nobody."""

import socket
import sys
from functools import partial

import psycopg

from pin_identity.local import programs
from tests.releases import next_release
from tests.support.processes import MANAGE
from tests.support.systemd import Notices, arguments_of
from tests.support.waiting import until

UNITS = ["consumers", "timers", "publisher", "web@1", "web@2"]
"""In the order in which the manual restarts them."""
STEPS = 1 + len(UNITS)
SETTINGS = {"PIN_PREPARED_STATEMENTS": "true", "PIN_LOG_LEVEL": "WARNING"}


class Upgrade:
    """It runs the commands of the systemd units, and holds the port as their socket unit does."""

    def __init__(self, servers, processes, chance, record):
        self._servers, self._processes, self._record = servers, processes, record
        self._next = (sys.executable, next_release.build(servers.folder / "next"))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._running = {unit: self._start(unit, MANAGE) for unit in UNITS}
        self._steps = [self._migrate, *(partial(self._restart, unit) for unit in UNITS)]
        self.url, self.problems = f"http://127.0.0.1:{self._listener.getsockname()[1]}", []

    def inject(self):
        return self._steps.pop(0)()

    def tend(self):
        for unit, process in self._running.items():
            assert process.poll() is None, f"{unit} crashed: {process.log.read_text()[-1500:]}"
        return 0

    def figures(self):
        self._listener.close()
        self.problems += [f"An access check failed: {each}" for each in self._record.failed_checks]
        return {
            "failed_checks": len(self._record.failed_checks),
            "slowest_check_seconds": round(self._record.slowest_check, 2),
            "repeated_requests": self._record.repeats,
        }

    def _migrate(self):
        """At first a long transaction is in its way, as a backup would be."""
        with psycopg.connect(self._servers.postgres.url) as backup:
            backup.execute("SELECT FROM users")
            migrating = self._processes.start("migrate", program=self._next)

            def refusals():
                return migrating.log.read_text().count("Trying again")

            until(lambda: refusals() >= 3 or migrating.poll() is not None, seconds=180, pause=0.5)
        assert migrating.wait(600) == 0, migrating.log.read_text()
        applied = migrating.log.read_text().count(" OK\n")
        return f"apply {applied} migrations, giving way {refusals()} times"

    def _restart(self, unit):
        programs.stop(old := self._running[unit])
        assert old.returncode == 0, old.log.read_text()[-1500:]
        self._running[unit] = self._start(unit, self._next)
        return f"restart {unit} on the next release"

    def _start(self, unit, program):
        listener = self._listener if "@" in unit else None
        with Notices() as notices:
            arguments, settings = arguments_of(unit.rstrip("12")), SETTINGS | notices.environment
            process = self._processes.start(
                *arguments, program=program, listener=listener, **settings
            )
            assert notices.next() == "READY=1", process.log.read_text()
        return process
