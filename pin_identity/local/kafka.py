"""One Apache Kafka node in KRaft mode, on loopback, from the jars that Maven resolves."""

import os
import re
import subprocess
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from pin_identity.local import programs

BROKER = ("org.apache.kafka:kafka_2.13:4.1.2", "org.slf4j:slf4j-simple:1.7.36")
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_CLUSTER_ID = "cGluLWlkZW50aXR5LWRldg"
_START_SECONDS = 90


@cache
def java() -> Path:
    if installed := programs.on_path("java"):
        version = subprocess.run([installed, "-version"], capture_output=True, text=True).stderr
        if (major := re.search(r'version "(\d+)', version)) and int(major[1]) >= 17:
            return installed
    return (programs.from_conda_forge("openjdk 21.*") / "java").resolve()


def class_path(*artifacts: str) -> str:
    """Return a class path of these Maven artifacts and their dependencies, downloaded once."""
    folder = programs.cache_folder() / "-".join(artifacts[0].split(":")[1:])
    with programs.locked(programs.cache_folder() / "maven.lock"):
        if not (folder / "jars").exists():
            maven = programs.on_path("mvn") or programs.from_conda_forge("maven 3.*") / "mvn"
            dependency = (
                "<dependency><groupId>{}</groupId><artifactId>{}</artifactId>"
                "<version>{}</version></dependency>"
            )
            wanted = "".join(dependency.format(*artifact.split(":")) for artifact in artifacts)
            folder.mkdir(exist_ok=True)
            (folder / "pom.xml").write_text(
                "<project><modelVersion>4.0.0</modelVersion><groupId>pin</groupId>"
                "<artifactId>jars</artifactId><version>1</version>"
                f"<dependencies>{wanted}</dependencies></project>"
            )
            copy = [_COPY_DEPENDENCIES, "-DoutputDirectory=partial"]
            environment = os.environ | {"JAVA_HOME": str(java().parents[1])}
            programs.run(maven, "-B", "-q", *copy, cwd=folder, env=environment)
            (folder / "partial").rename(folder / "jars")
    return f"{folder}/jars/*"


class Kafka:
    def __init__(self, folder: Path, properties: Mapping[str, object] | None = None) -> None:
        """`{plain}` in a `listeners` property stands for the two listeners that it always has."""
        self.folder = folder
        self.address = f"127.0.0.1:{programs.free_port()}"
        self.controller = f"127.0.0.1:{programs.free_port()}"
        self.properties = dict(properties or {})
        self.process: subprocess.Popen

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def launch(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._write_properties()
        jvm = [str(java()), "-Xmx512m", "-XX:+UseSerialGC", "-cp", class_path(*BROKER)]
        if not (self.folder / "data" / "meta.properties").exists():
            format_storage = ["kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID]
            programs.run(*jvm, *format_storage, "-c", "server.properties", cwd=self.folder)
        with (self.folder / "server.log").open("w") as log:
            broker = ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "kafka.Kafka"]
            self.process = programs.spawn(
                *jvm, *broker, "server.properties", cwd=self.folder, stdout=log, stderr=log
            )

    def wait_until_ready(self) -> None:
        client = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                if client.list_topics(timeout=0.5).brokers:
                    return
            except KafkaException:
                continue
        self.stop()
        raise programs.StartupError(f"Kafka did not start; see {self.folder / 'server.log'}")

    def stop(self) -> None:
        programs.stop(self.process)

    def _write_properties(self) -> None:
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": "{plain}",
            "listener.security.protocol.map": (
                "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL"
            ),
            "log.dirs": "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "group.coordinator.append.linger.ms": 0,
            # How long a killed broker's successor must wait to take its place.
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 4 * 1024 * 1024,
            **self.properties,
        }
        text = "".join(f"{name}={value}\n" for name, value in properties.items())
        plain = f"PLAINTEXT://{self.address},CONTROLLER://{self.controller}"
        (self.folder / "server.properties").write_text(text.replace("{plain}", plain))
