"""What can also go wrong on a cluster: cuts between its hosts, and failovers."""

import os
import time
from functools import partial

from django.db import connection

from consumers import progress
from consumers.definition import enabled
from outbox import db
from tests.chaos.faults import Faults
from tests.support.pipeline import MEMBERSHIPS, last_message_id
from tests.support.waiting import until

CUT_SECONDS = [2, 4, 6, 9, 12, 16, 22, 30]
"""On both sides of every time-out that the product, PostgreSQL and Kafka have below a minute."""
LONGEST_OUTAGE_SECONDS = 30

_OWED = f"""
    SELECT FROM outbox_messages WHERE position IS NULL AND id <= %(last)s
    UNION ALL SELECT {progress.UNHANDLED} AND id <= %(last)s LIMIT 1"""


class NetworkFaults(Faults):
    limits, longest_freeze = {}, 30
    """The outages are measured, so every time limit has its default."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._failovers, self._outages = 0, []

    def figures(self):
        longest = round(max(self._outages, default=0), 1)
        if longest >= LONGEST_OUTAGE_SECONDS:
            self.problems.append(f"After a cut had healed, the outage went on for {longest} s.")
        dropped = self._servers.network.dropped()
        if self._outages and not dropped:
            self.problems.append("No packet was dropped, so the cuts prove nothing.")
        return {
            "cuts": len(self._outages) - self._failovers,
            "dropped_packets": dropped,
            "failovers": self._failovers,
            "longest_outage_after_a_cut_seconds": longest,
        }

    def _consumers(self):
        """Within one interpreter they take turns, which leaves the clients more of the CPU."""
        return ["consume all"]

    def _start(self, command):
        """A worker that yields the CPU finds fuller batches, so the run ends sooner."""
        process = super()._start(command)
        os.setpriority(os.PRIO_PROCESS, process.pid, 10)
        return process

    def _kinds(self):
        routes = [self._to_database, self._to_database, self._to_broker, self._of_replication]
        routes += [self._between_brokers, self._round_a_broker, self._round_the_application]
        cuts = [partial(self._cut, each) for each in routes]
        return [*super()._kinds(), *cuts, self._kill, self._kill, self._kill_web, self._fail_over]

    def _to_database(self):
        return self._servers.application, [self._servers.postgres.primary.machine]

    def _to_broker(self):
        return self._servers.application, [self._leader().machine]

    def _of_replication(self):
        return self._servers.postgres.primary.machine, [self._servers.postgres.standby.machine]

    def _between_brokers(self):
        one, other = self._chance.sample(list(self._servers.kafka.nodes.values()), 2)
        return one.machine, [other.machine]

    def _round_a_broker(self):
        return self._round(self._leader().machine)

    def _round_the_application(self):
        return self._round(self._servers.application)

    def _round(self, host):
        return host, [other for other in self._servers.network.hosts if other != host]

    def _cut(self, ends):
        """During a third of the cuts a worker is killed too, so that one starts while cut off."""
        self._leader()
        (host, others), seconds = ends(), self._chance.choice(CUT_SECONDS)
        way = self._chance.choice(["to", "from", "to and from", "to and from"])
        with self._servers.network.cut(_routes(host, others, way)):
            also = f", and {self._kill()}" if self._chance.random() < 1 / 3 else ""
            self._let_pass(seconds)
        whom = others[0].name if len(others) == 1 else "all"
        return f"cut {host.name} {way} {whom} for {seconds} s{also}; {self._recover()}"

    def _fail_over(self):
        """The old primary stays cut off for a while, as a dead machine does."""
        pair, seconds = self._servers.postgres, self._chance.choice([0, 4, 12])
        self._leader()
        pair.wait_for_standby()
        with self._servers.network.cut(_routes(*self._round(pair.primary.machine), "to and from")):
            self._let_pass(seconds)
            pair.promote()
            self._let_pass(6)
        healed = time.monotonic()
        pair.make_standby()
        self._failovers += 1
        return f"cut the primary off for {seconds} s, stop it, and promote; {self._recover(healed)}"

    def _recover(self, healed=None):
        """Until a check is answered, a write is accepted, and every consumer has its events."""
        healed, record = healed or time.monotonic(), self._record

        def wait_for(condition):
            until(lambda: self.tend() == 0 and condition(), seconds=300, pause=0.2)
            return time.monotonic() - healed

        checks = wait_for(lambda: record.checked_at > healed)
        writes = wait_for(lambda: max(record.written_at[-10:]) > healed)
        connection.close()
        asked = [
            {"name": name, "topics": consumer.topics, "last": last_message_id()}
            for name, consumer in enabled().items()
        ]
        events = wait_for(lambda: not any(db.query(_OWED, each) for each in asked))
        self._outages.append(events)
        return f"then checks in {checks:.1f} s, writes in {writes:.1f}, events in {events:.1f}"

    def _let_pass(self, seconds):
        end = time.monotonic() + seconds
        until(lambda: self.tend() == 0 and time.monotonic() > end, pause=0.1)

    def _kill_broker(self):
        node = self._leader()
        node.process.kill()
        node.process.wait()
        node.launch()
        return "SIGKILL a partition's leader"

    def _leader(self):
        """Once the earlier faults are over."""
        until(lambda: self.tend() == 0)
        return self._servers.kafka.leader(MEMBERSHIPS, self._chance.randrange(3))


def _routes(host, others, way):
    outward = [(host, other) for other in others if way != "from"]
    return outward + [(other, host) for other in others if way != "to"]
