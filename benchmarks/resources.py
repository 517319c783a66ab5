"""The workers' peak memory under a backlog, and the CPU that the idle stack uses."""

import os
import time
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.test import override_settings

from benchmarks import common
from benchmarks.rounds import report
from outbox import db
from tests.support.factories import AgencyFactory, hire
from tests.support.pipeline import is_drained
from tests.support.waiting import until

SECONDS = 10
OTHERS_CONNECTIONS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
"""


def measure(servers):
    for transport, kafka in [("Kafka", settings.KAFKA), ("database", {})]:
        common.start_afresh()
        with override_settings(KAFKA=kafka):
            _idle(servers, transport)
    for backlog in (50_000, 500_000):
        common.start_afresh()
        _memory(servers, backlog)
    return {}


def _memory(servers, backlog):
    """The publisher drains the backlog. The others then work on it for a fixed time."""
    common.fill_outbox(backlog)
    with servers.processes() as processes:
        workers = {"publisher": processes.start("publish_outbox")}
        waiting = "SELECT FROM outbox_messages WHERE position IS NULL ORDER BY id LIMIT 1"
        until(lambda: not db.query(waiting), seconds=300, pause=1)
        workers |= {name: processes.start("consume", name) for name in settings.PIN_CONSUMERS}
        workers["timers"] = processes.start("run_timers")
        time.sleep(2 * SECONDS)
        peaks = [f"{name} {common.peak_megabytes(process)}" for name, process in workers.items()]
    report(f"peak MB, backlog of {backlog:,}", ", ".join(peaks))


def _idle(servers, transport):
    hire(AgencyFactory())
    with servers.processes() as processes:
        own = [processes.start(*c.split()) for c in ("publish_outbox", "consume all", "run_timers")]
        own.append(processes.serve())
        until(is_drained)
        time.sleep(50)  # by when the workers have slowed their polling as far as they will
        postmaster = int((servers.postgres.data / "postmaster.pid").read_text().split()[0])
        groups = {"web and workers": [process.pid for process in own], "PostgreSQL": [postmaster]}
        if settings.KAFKA:
            groups["broker"] = [servers.kafka.process.pid]
        statements = _statements()
        before = {name: _cpu_seconds(pids) for name, pids in groups.items()}
        time.sleep(SECONDS)
        shares = [
            f"{n} {(_cpu_seconds(pids) - before[n]) / SECONDS:.1%}" for n, pids in groups.items()
        ]
        rate = (_statements() - statements) / SECONDS
        [(connections,)] = db.query(OTHERS_CONNECTIONS)
        report(f"idle, {transport}", f"{connections} connections, {rate:.0f} statements/s")
        report(f"idle CPU, {transport}", ", ".join(shares))


def _statements():
    db.query("CREATE EXTENSION IF NOT EXISTS pg_stat_statements")
    return float(db.query("SELECT sum(calls) FROM pg_stat_statements")[0][0])


def _cpu_seconds(pids):
    """Of these processes and their children, dead ones too."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            if int(stat.parent.name) in pids or int(fields[1]) in pids:
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")
