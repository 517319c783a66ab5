"""`scim2-server` on loopback, in memory. Each tenant is made at its first request."""

import secrets
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import urllib3

from pin_identity.local import programs

_START_SECONDS = 60


class ScimServer:
    def __init__(self, log: Path, port: int = 0) -> None:
        self.port, self._log, self.token = programs.free_port(port), log, secrets.token_hex(16)
        self.process: subprocess.Popen

    def start(self) -> None:
        if not (program := Path(sys.executable).with_name("scim2-server")).exists():
            raise programs.StartupError('This needs `pip install "pin-identity[local]"`.')
        options = [f"--port={self.port}", f"--bearer-token={self.token}", "--dynamic-tenants"]
        with self._log.open("w") as log:
            self.process = programs.spawn(program, *options, stdout=log, stderr=log)
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.call("start", "GET", "Users")
                return
            except urllib3.exceptions.HTTPError:
                time.sleep(0.1)
        self.stop()
        raise programs.StartupError(f"scim2-server did not start; see {self._log}")

    def stop(self) -> None:
        programs.stop(self.process)

    def url(self, tenant: str) -> str:
        return f"http://127.0.0.1:{self.port}/{tenant}/v2"

    def call(self, tenant: str, method: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/scim+json"}
        address = f"{self.url(tenant)}/{path}"
        answer = urllib3.request(method, address, json=body, headers=headers, retries=False)
        if answer.status >= 400:
            raise programs.StartupError(f"scim2-server refused {method} {path}: {answer.data!r}")
        return answer.json() if answer.data else None

    def add_user(self, tenant: str, login: str, name: str, **more: Any) -> str:
        """Create a user and return its id. `more` holds further SCIM attributes."""
        user = {"userName": login, "displayName": name, "active": True, **more}
        schemas = ["urn:ietf:params:scim:schemas:core:2.0:User"]
        return self.call(tenant, "POST", "Users", {"schemas": schemas, **user})["id"]
