"""A whole installation of real processes, for the chaos run and the benchmarks."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import urllib3
from django.conf import settings

from memberships.auth import tokens
from outbox.topics import create_topics
from pin_identity.local.kafka import Kafka
from pin_identity.local.postgres import Postgres
from tests.support import servers
from tests.support.api import Api
from tests.support.processes import Processes

ONE_PROCESS = ("--workers", "1")


@dataclass
class Stack:
    folder: Path
    postgres: Postgres
    kafka: Kafka

    own_address = "127.0.0.1"
    """Where the processes find this one."""

    def processes(self):
        return Processes(self.postgres, self.folder)


@contextmanager
def running(**postgres_parameters):
    """This process's Django is pointed at the servers too."""
    with servers.open_folder() as folder, servers.postgres(**postgres_parameters) as postgres:
        servers.connect_django(postgres)
        kafka = Kafka(folder / "kafka")
        kafka.start()
        try:
            settings.KAFKA = {"bootstrap.servers": kafka.address}
            settings.PIN_LIVENESS_DIR = folder / "liveness"
            create_topics()
            yield Stack(folder, postgres, kafka)
        finally:
            kafka.stop()


class Http:
    """One keep-alive connection to a live server."""

    def __init__(self, url):
        self.pool = urllib3.connection_from_url(url, retries=False, timeout=30)

    def send(self, method, path, token, body=None, **headers):
        headers |= {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        content = None if body is None else json.dumps(body, default=str).encode()
        return self.pool.request(method, path, body=content, headers=headers)


def asker(web, agency, user, token=None):
    """A function that asks the access check about this person, on a connection of its own."""
    http, token = Http(web.url), token or Api(user).token
    path = f"/api/v1/access/check?companyId={agency.id}&permission=chessboard.book"
    return lambda **headers: http.send("GET", path, token, **headers)


def with_token(user):
    user.token = tokens.issue(user)["access"]
    return user
