"""Keycloak in production mode, with a database of its own on our PostgreSQL."""

import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from urllib.parse import urlencode
from uuid import uuid4

import urllib3

from benchmarks import wrk
from outbox import db
from pin_identity.local import keycloak, programs
from tests.support.stack import Http

REALM, MOVERS = "bench", 300
_AUDIENCE = {
    "name": "audience",
    "protocol": "openid-connect",
    "protocolMapper": "oidc-audience-mapper",
    "config": {"included.client.audience": "pin", "access.token.claim": "true"},
}
"""A client may introspect only the tokens that name it as their audience."""


class Production(keycloak.Keycloak):
    def __init__(self, servers):
        super().__init__(servers.folder / "keycloak.log")
        self._postgres, self._home = servers.postgres, servers.folder / "keycloak"

    def command(self):
        shutil.copytree(keycloak.home(), self._home)  # It rebuilds itself for PostgreSQL.
        return [
            *(self._home / "bin/kc.sh", "start", "--http-enabled=true", "--log-level=warn"),
            *(f"--hostname={self.url}", "--db=postgres", "--db-username=pin"),
            f"--db-url=jdbc:postgresql://127.0.0.1:{self._postgres.port}/keycloak",
            f"--db-password={self._postgres.password}",
        ]

    def furnish(self, users):
        """A realm with one organization and one role, and so many users, each signed in."""
        self._tokens, day = [], 86_400
        client = {"clientId": "pin", "secret": self.client_secret, "protocolMappers": [_AUDIENCE]}
        realm = {
            "realm": REALM,
            "enabled": True,
            "organizationsEnabled": True,
            "accessTokenLifespan": day,
            "ssoSessionIdleTimeout": day,
            "passwordPolicy": "hashAlgorithm(pbkdf2-sha256) and hashIterations(1)",  # not measured
            "clients": [client | {"directAccessGrantsEnabled": True}],
            "roles": {"realm": [{"name": "agent"}]},
        }
        self.admin("POST", "", realm)
        path = f"/{REALM}/organizations"
        self.admin("POST", path, {"name": "agency", "domains": [{"name": "agency.example"}]})
        self._members = f"/admin/realms{path}/{self.admin('GET', path)[0]['id']}/members"
        self._role = self.admin("GET", f"/{REALM}/roles/agent")
        self._movers = self._add_users(MOVERS)
        self.sign_in_more(users)

    def sign_in_more(self, users):
        with ThreadPoolExecutor(4) as pool:
            self._tokens += pool.map(self._sign_in, self._add_users(users))

    def _add_users(self, count):
        ids = [str(uuid4()) for _ in range(count)]
        for start in range(0, count, 100):
            users = {"users": [_person(id_) for id_ in ids[start : start + 100]]}
            self.admin("POST", f"/{REALM}/partialImport", users)
        return ids

    def _sign_in(self, id_):
        client = {"client_id": "pin", "client_secret": self.client_secret}
        return self.token(REALM, **client, username=id_, password=id_)["access_token"]

    def introspections(self, folder, clients=wrk.CLIENTS):
        path = f"/realms/{REALM}/protocol/openid-connect/token/introspect"
        basic = urllib3.make_headers(basic_auth=f"pin:{self.client_secret}")["authorization"]
        requests = [("POST", path, basic, urlencode({"token": token})) for token in self._tokens]
        return wrk.rate(
            self.url, requests, folder, status=200, clients=clients, containing='"active":true'
        )

    def transitions(self, *, whole=False):
        """The median time of one, as half of adding and removing a member.

        A whole one also grants the role, or revokes it and ends the member's session.
        """
        if whole:
            for id_ in self._movers:
                self._sign_in(id_)
        http, token, times = Http(self.url), self.admin_token(), []
        for id_ in self._movers:
            started = time.perf_counter()
            for method, path, body in self._steps(id_, whole=whole):
                _send(http, method, path, token, body)
            times.append((time.perf_counter() - started) * 500)
        return statistics.median(times)

    def moves(self):
        """Endless joins and exits, one for each `next`."""
        http, token = Http(self.url), self.admin_token()
        for id_ in cycle(self._movers):
            for method, path, body in self._steps(id_, whole=False):
                yield _send(http, method, path, token, body)

    def record_admin_events(self):
        self.admin("PUT", f"/{REALM}/events/config", {"adminEventsEnabled": True})

    def _steps(self, id_, *, whole):
        user = f"/admin/realms/{REALM}/users/{id_}"
        roles = f"{user}/role-mappings/realm", [self._role]
        add, remove = ("POST", self._members, id_), ("DELETE", f"{self._members}/{id_}", None)
        if not whole:
            return [add, remove]
        return [add, ("POST", *roles), remove, ("DELETE", *roles), ("POST", f"{user}/logout", None)]


def _send(http, method, path, token, body):
    if (answer := http.send(method, path, token, body)).status not in (201, 204):
        raise AssertionError(answer.data)


def _person(id_):
    names = {"firstName": "A", "lastName": "B", "email": f"{id_}@example.com"}
    password = {"type": "password", "value": id_}
    return {"id": id_, "username": id_, "enabled": True, "credentials": [password], **names}


@contextmanager
def running(servers, users):
    db.query("CREATE DATABASE keycloak")
    (peer := Production(servers)).start()
    try:
        peer.furnish(users)
        yield peer
    finally:
        programs.stop(peer.process)
        db.query("DROP DATABASE keycloak WITH (FORCE)")
