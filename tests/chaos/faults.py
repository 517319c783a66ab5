"""The running processes, and the things that go wrong with them."""

import os
import signal
import time
from functools import partial

from django.conf import settings
from django.db import connection

from pin_identity.local import programs
from tests.support.servers import end_other_connections


class Faults:
    limits = {"PIN_FROZEN_WORKER_SECONDS": "7", "PIN_KAFKA_SEND_SECONDS": "2"}
    longest_freeze = 14
    """Many freezes outlast the worker's locks, so that another takes over during them."""

    def __init__(self, servers, processes, chance, record):
        self._servers, self._processes, self._chance = servers, processes, chance
        self._record, self._deck, self._endings, self.problems = record, [], {}, []
        self._port = programs.free_port()
        commands = ["publish_outbox", "run_timers", *self._consumers()]
        self._workers = {(command, n): self._start(command) for command in commands for n in (1, 2)}
        self.url = self._serve()

    def inject(self):
        """Faults are dealt from a shuffled deck, so that even a short run meets every kind."""
        if not self._deck:
            self._deck = self._kinds()
            self._chance.shuffle(self._deck)
        return self._deck.pop()()

    def tend(self):
        """End the faults whose time is up, and note any crash. Returns how many faults last."""
        for end, at in list(self._endings.items()):
            if time.monotonic() > at:
                end()
                del self._endings[end]
        for name, process in self._workers.items():
            if process.poll() is not None:
                self.problems.append(f"{name} crashed: {process.log.read_text()[-1500:]}")
                self._workers[name] = self._start(name[0])
        return len(self._endings)

    def figures(self):
        """What this profile adds to the result. Call it once, at the end."""
        return {}

    def _serve(self):
        self._web = self._processes.serve(port=self._port)
        return self._web.url

    def _consumers(self):
        return [f"consume {name}" for name in settings.PIN_CONSUMERS]

    def _kinds(self):
        workers = [self._kill, self._kill, self._freeze, self._freeze, self._kill_web]
        return [*workers, self._kill_broker, self._restart_postgres, self._cut_connections]

    def _end_after(self, seconds, end):
        self._endings[end] = time.monotonic() + seconds

    def _start(self, command):
        own = {"PIN_LOG_LEVEL": "WARNING", "PIN_WEBHOOK_PRIVATE_HOSTS": self._servers.own_address}
        return self._processes.start(*command.split(), **own, **self.limits)

    def _victim(self):
        """A publisher half of the time, since order rests on it."""
        publisher = ("publish_outbox", self._chance.choice([1, 2]))
        return self._chance.choice([publisher, self._chance.choice(list(self._workers))])

    def _kill(self):
        name = self._victim()
        self._workers[name].kill()
        self._workers[name].wait()
        self._workers[name] = self._start(name[0])
        return f"SIGKILL {name[0]}"

    def _freeze(self):
        name, seconds = self._victim(), self._chance.randint(2, self.longest_freeze)
        self._workers[name].send_signal(signal.SIGSTOP)
        self._end_after(seconds, partial(self._workers[name].send_signal, signal.SIGCONT))
        return f"SIGSTOP {name[0]} for {seconds} s"

    def _kill_web(self):
        os.killpg(self._web.pid, signal.SIGKILL)
        self._web.wait()
        self._serve()
        return "SIGKILL the web server"

    def _kill_broker(self):
        self._servers.kafka.process.kill()
        self._servers.kafka.process.wait()
        self._servers.kafka.start()
        return "SIGKILL the broker"

    def _restart_postgres(self):
        mode = self._chance.choice(["fast", "immediate"])
        self._servers.postgres.stop(mode)
        self._servers.postgres.start()
        return f"restart PostgreSQL ({mode})"

    def _cut_connections(self):
        connection.close()
        end_other_connections()
        connection.close()
        return "cut every database connection"
