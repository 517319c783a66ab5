"""Keycloak in production mode, with a database of its own on our PostgreSQL."""

import shutil
import statistics
import time
from contextlib import contextmanager
from urllib.parse import urlencode
from uuid import uuid4

import urllib3

from benchmarks import wrk
from outbox import db
from pin_identity.local import keycloak, programs
from tests.support.stack import Http

REALM = "bench"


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
        """A realm with one organization, and so many users, each signed in."""
        self._ids, day = [str(uuid4()) for _ in range(users)], 86_400
        realm = {
            "realm": REALM,
            "enabled": True,
            "organizationsEnabled": True,
            "accessTokenLifespan": day,
            "ssoSessionIdleTimeout": day,
            "passwordPolicy": "hashAlgorithm(pbkdf2-sha256) and hashIterations(1)",  # not measured
            "clients": [
                {"clientId": "pin", "secret": self.client_secret, "directAccessGrantsEnabled": True}
            ],
            "users": [_person(id_) for id_ in self._ids],
        }
        self.admin("POST", "", realm)
        path = f"/{REALM}/organizations"
        self.admin("POST", path, {"name": "agency", "domains": [{"name": "agency.example"}]})
        self._members = f"/admin/realms{path}/{self.admin('GET', path)[0]['id']}/members"
        client = {"client_id": "pin", "client_secret": self.client_secret}
        self._tokens = [
            self.token(REALM, **client, username=id_, password=id_)["access_token"]
            for id_ in self._ids
        ]

    def introspections(self, folder, clients=wrk.CLIENTS):
        path = f"/realms/{REALM}/protocol/openid-connect/token/introspect"
        basic = urllib3.make_headers(basic_auth=f"pin:{self.client_secret}")["authorization"]
        requests = [("POST", path, basic, urlencode({"token": token})) for token in self._tokens]
        return wrk.rate(
            self.url, requests, folder, status=200, clients=clients, containing='"active":true'
        )

    def transitions(self, pairs):
        """The median time of one, as half of adding and removing a member."""
        http, token, times = Http(self.url), self.admin_token(), []
        for id_ in self._ids[:pairs]:
            started = time.perf_counter()
            added = http.send("POST", self._members, token, id_)
            removed = http.send("DELETE", f"{self._members}/{id_}", token)
            times.append((time.perf_counter() - started) * 500)
            if (added.status, removed.status) != (201, 204):
                raise AssertionError(added.data + removed.data)
        return statistics.median(times)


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
