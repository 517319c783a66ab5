"""Three brokers, and PostgreSQL with a synchronous standby. The product reaches each by a link."""

import os
import secrets
import shutil
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import psycopg
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from django.conf import settings
from django.db import connection

from outbox.topics import create_topics
from pin_identity.local import programs
from pin_identity.local.kafka import Kafka
from pin_identity.local.postgres import Postgres, server_account
from tests.support import servers
from tests.support.link import Link
from tests.support.stack import Stack
from tests.support.waiting import until

# No fault here loses what the kernel holds, so waiting for the disk would prove nothing.
_POSTGRES = {"max_connections": 200, "wal_keep_size": "1GB", "fsync": "off"}
_KAFKA = {
    "default.replication.factor": 3,
    "offsets.topic.replication.factor": 3,
    "min.insync.replicas": 2,
    "replica.lag.time.max.ms": 5000,
    "broker.session.timeout.ms": 6000,
}


class Pair:
    """It stands for one `Postgres`, which is whichever of the two takes writes."""

    def __init__(self, folder, stack):
        password = secrets.token_hex(8)
        self.primary, self.standby = both = [
            Postgres(folder / name, password, programs.free_port(), **_POSTGRES) for name in "ab"
        ]
        self.links = {each: stack.enter_context(Link(each.port)) for each in both}
        hosts = ",".join(f"127.0.0.1:{link.port}" for link in self.links.values())
        self.url = f"postgres://pin:{password}@{hosts}/pin"
        for each in both:
            stack.callback(each.stop, "immediate")
        self.primary.start()
        servers.connect_django(self.primary)
        self._ask("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self._ask("SELECT pg_reload_conf()")
        self._make_standby()

    def start(self):
        self.primary.start()
        self._wait_for_standby()

    def stop(self, mode):
        self.primary.stop(mode)

    def fail_over(self):
        self._wait_for_standby()
        self.primary.stop("immediate")
        self.primary, self.standby = self.standby, self.primary
        self._ask("SELECT pg_promote()")
        connection.close()
        connection.settings_dict["PORT"] = self.primary.port
        self._make_standby()

    def _make_standby(self):
        data, account = self.standby.data, server_account()
        shutil.rmtree(data, ignore_errors=True)
        data.mkdir(mode=0o700)
        if account:
            shutil.chown(data, account["user"], account["group"])
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--pgdata", data]
        programs.run(
            self.primary.bin / "pg_basebackup", *options, "-d", self.primary.url, **account
        )
        self.standby.start()
        self._wait_for_standby()

    def _wait_for_standby(self):
        in_step = (
            "SELECT FROM pg_stat_replication WHERE (state, sync_state) = ('streaming', 'sync')"
        )
        until(lambda: self._ask(in_step), pause=0.2)

    def _ask(self, sql):
        with psycopg.connect(self.primary.url, autocommit=True) as direct:
            return direct.execute(sql).rowcount > 0


class Brokers:
    def __init__(self, folder, stack, properties=_KAFKA):
        self.nodes = {
            number: Kafka(folder / f"kafka{number}", dict(properties)) for number in (1, 2, 3)
        }
        self.links = {
            number: stack.enter_context(Link(int(node.address.rpartition(":")[2])))
            for number, node in self.nodes.items()
        }
        self.address = ",".join(f"127.0.0.1:{link.port}" for link in self.links.values())
        voters = ",".join(f"{number}@{node.controller}" for number, node in self.nodes.items())
        for number, node in self.nodes.items():
            node.properties |= {
                "node.id": number,
                "controller.quorum.voters": voters,
                "advertised.listeners": f"PLAINTEXT://127.0.0.1:{self.links[number].port}",
            }
            node.launch()
            stack.callback(lambda node=node: programs.stop(node.process, patience=1))
        until(lambda: (seen := self._metadata()) and len(seen.brokers) == 3, seconds=180, pause=1)

    def leader(self, topic, partition):
        """Waits until all three hold every partition, so that the cluster can lose one."""

        def in_step():
            topics = seen.topics.values() if (seen := self._metadata()) else []
            whole = all(len(p.isrs) == 3 for each in topics for p in each.partitions.values())
            return topics and whole and seen.topics[topic].partitions[partition].leader

        return until(in_step, seconds=300, pause=1)

    def _metadata(self):
        client = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        try:
            return client.list_topics(timeout=3)
        except KafkaException:
            return None


@dataclass
class Cluster(Stack):
    postgres: Pair
    kafka: Brokers


@contextmanager
def running():
    os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")  # Quicker to restart.
    with servers.open_folder() as folder, ExitStack() as stack:
        cluster = Cluster(folder, Pair(folder, stack), Brokers(folder, stack))
        settings.KAFKA = {"bootstrap.servers": cluster.kafka.address}
        settings.PIN_LIVENESS_DIR = folder / "liveness"
        create_topics()
        yield cluster
