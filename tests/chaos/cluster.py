"""Three brokers, PostgreSQL with a synchronous standby, and the application, on a host each."""

import os
import secrets
import shutil
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import psycopg
from django.conf import settings
from django.db import connection

from outbox.topics import create_topics
from pin_identity.local import kafka, programs
from pin_identity.local.postgres import Postgres, find_programs, server_account
from tests.chaos.network import OWN_ADDRESS, SUBNET, Host, Network
from tests.support import servers
from tests.support.brokers import Brokers
from tests.support.processes import Processes
from tests.support.stack import Stack
from tests.support.waiting import until

_POSTGRES = {"max_connections": 200, "wal_keep_size": "1GB", "fsync": "on"}
_KAFKA = {
    "default.replication.factor": 3,
    "offsets.topic.replication.factor": 3,
    "min.insync.replicas": 2,
    "replica.lag.time.max.ms": 5000,
    "broker.session.timeout.ms": 6000,
}


class HostedPostgres(Postgres):
    def __init__(self, machine, data, password):
        super().__init__(data, password, 5432, **_POSTGRES)
        self.machine, self.host = machine, machine.address

    def start(self):
        with self.machine.entered():
            super().start()

    def _create(self):
        super()._create()
        with (self.data / "pg_hba.conf").open("a") as rules:
            rules.writelines(
                f"host {d} pin {SUBNET} scram-sha-256\n" for d in ("all", "replication")
            )


class Pair:
    """It stands for one `Postgres`, which is whichever of the two takes writes."""

    def __init__(self, folder, stack, network):
        password = secrets.token_hex(8)
        self.primary, self.standby = both = [
            HostedPostgres(network.add_host(f"PostgreSQL {name}"), folder / name, password)
            for name in "AB"
        ]
        self.url = f"postgres://pin:{password}@{','.join(each.host for each in both)}/pin"
        for each in both:
            stack.callback(each.stop, "immediate")
        self.primary.start()
        servers.connect_django(self.primary)
        self._ask("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self._ask("SELECT pg_reload_conf()")
        self.make_standby()

    def start(self):
        self.primary.start()
        self.wait_for_standby()

    def stop(self, mode):
        self.primary.stop(mode)

    def promote(self):
        """The old primary is stopped first: cut off, it would go on answering with old rights."""
        self.primary.stop("immediate")
        self.primary, self.standby = self.standby, self.primary
        self._ask("SELECT pg_promote()")
        connection.close()
        connection.settings_dict["HOST"] = self.primary.host

    def make_standby(self):
        data, account = self.standby.data, server_account()
        shutil.rmtree(data, ignore_errors=True)
        data.mkdir(mode=0o700)
        shutil.chown(data, account["user"], account["group"])
        options = ["--write-recovery-conf", "--checkpoint=fast", "--pgdata", data]
        programs.run(
            self.primary.bin / "pg_basebackup", *options, "-d", self.primary.url, **account
        )
        self.standby.start()
        self.wait_for_standby()

    def wait_for_standby(self):
        in_step = (
            "SELECT FROM pg_stat_replication WHERE (state, sync_state) = ('streaming', 'sync')"
        )
        until(lambda: self._ask(in_step), seconds=120, pause=0.2)

    def _ask(self, sql):
        with psycopg.connect(self.primary.url, autocommit=True) as direct:
            return direct.execute(sql).rowcount > 0


class HostedKafka(kafka.Kafka):
    def __init__(self, machine, folder):
        super().__init__(folder, _KAFKA)
        self.machine = machine
        self.address, self.controller = f"{machine.address}:9092", f"{machine.address}:9093"

    def launch(self):
        with self.machine.entered():
            super().launch()


class HostedProcesses(Processes):
    def __init__(self, machine, *arguments):
        super().__init__(*arguments)
        self._machine = machine

    def start(self, *arguments, **settings):
        with self._machine.entered():
            return super().start(*arguments, **settings)

    def serve(self, *arguments, **settings):
        return super().serve(*arguments, host=self._machine.address, **settings)


@dataclass
class Cluster(Stack):
    postgres: Pair
    kafka: Brokers
    network: Network
    application: Host

    own_address = OWN_ADDRESS

    def processes(self):
        return HostedProcesses(self.application, self.postgres, self.folder)


@contextmanager
def running():
    os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")  # Quicker to restart.
    find_programs(), kafka.java(), kafka.class_path(*kafka.BROKER)  # while it can still download
    network = Network()
    with servers.open_folder() as folder, ExitStack() as stack:
        pair = Pair(folder, stack, network)
        nodes = [HostedKafka(network.add_host(f"broker {n}"), folder / f"kafka{n}") for n in "123"]
        brokers = Brokers(nodes, stack)
        settings.KAFKA = {"bootstrap.servers": brokers.address}
        settings.PIN_LIVENESS_DIR = folder / "liveness"
        create_topics()
        yield Cluster(folder, pair, brokers, network, network.add_host("the application"))
