"""Keycloak on loopback, in memory, with a realm that is set up as PIN needs."""

import os
import secrets
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import urllib3

from pin_identity.local import programs
from pin_identity.local.kafka import java

VERSION = "26.7.3"
AUDIENCE, CLIENT_ID = "pin-identity", "pin"
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
_START_SECONDS = 300
_METHODS = {
    "auth-username-password-form": "pwd",
    "auth-otp-form": "otp",
    "direct-grant-validate-password": "pwd",
    "direct-grant-validate-otp": "otp",
}


def home() -> Path:
    """Return Keycloak's folder, downloading it the first time."""
    folder = programs.cache_folder() / f"keycloak-{VERSION}"
    with programs.locked(programs.cache_folder() / "maven.lock"):
        if not folder.exists():
            maven = programs.on_path("mvn") or programs.from_conda_forge("maven 3.*") / "mvn"
            (partial := folder.with_name("keycloak-partial")).mkdir(exist_ok=True)
            wanted = f"-Dartifact=org.keycloak:keycloak-quarkus-dist:{VERSION}:tar.gz"
            programs.run(
                maven, "-B", "-q", _COPY, wanted, "-DoutputDirectory=.", cwd=partial, env=_java()
            )
            programs.run("tar", "-xzf", archive := next(partial.glob("*.tar.gz")), cwd=partial)
            archive.unlink()
            (partial / folder.name).rename(folder)
    return folder


def person(phone: str, password: str, *, verified: bool = True, **more: Any) -> dict[str, Any]:
    """Return a Keycloak user who signs in with their phone. Pass `id` to choose their `sub`."""
    return {
        "username": phone.lstrip("+"),
        "enabled": True,
        "attributes": {"phoneNumber": [phone], "phoneNumberVerified": [str(verified).lower()]},
        "credentials": [{"type": "password", "value": password}],
        **more,
    }


class Keycloak:
    def __init__(self, log: Path, port: int = 0) -> None:
        self.port, self._log = programs.free_port(port), log
        self.url, self.client_secret = f"http://127.0.0.1:{self.port}", secrets.token_hex(16)
        self._password = secrets.token_hex(16)
        self.process: subprocess.Popen

    def start(self) -> None:
        options = ["--cache=local", "--http-host=127.0.0.1", f"--http-port={self.port}"]
        admin = {
            "KC_BOOTSTRAP_ADMIN_USERNAME": "admin",
            "KC_BOOTSTRAP_ADMIN_PASSWORD": self._password,
        }
        # The first start rebuilds the shared folder.
        with self._log.open("w") as log, programs.locked(home() / "start.lock"):
            self.process = programs.spawn(
                *self.command(),
                *options,
                env=_java() | admin,
                stdout=log,
                stderr=log,
            )
            deadline = time.monotonic() + _START_SECONDS
            while self.process.poll() is None and time.monotonic() < deadline:
                try:
                    self.admin("GET", "")
                    return
                except (urllib3.exceptions.HTTPError, ValueError, KeyError):
                    time.sleep(0.5)
        self.stop()
        raise programs.StartupError(f"Keycloak did not start; see {self._log}")

    def command(self) -> list[str | Path]:
        return [home() / "bin/kc.sh", "start-dev", "--db=dev-mem", "--features=scim-api"]

    def stop(self) -> None:
        programs.stop(self.process)

    def add_realm(
        self, name: str, public_url: str, people: Iterable[dict[str, Any]]
    ) -> dict[str, str]:
        """Create a realm with these people, and return the settings that make PIN trust it."""
        audience = {"included.custom.audience": AUDIENCE, "access.token.claim": "true"}
        client = {
            "clientId": CLIENT_ID,
            "secret": self.client_secret,
            "directAccessGrantsEnabled": True,
            "redirectUris": [f"{public_url}/oidc/callback"],
            "attributes": {
                "post.logout.redirect.uris": f"{public_url}/*",
                "backchannel.logout.url": f"{public_url}/oidc/backchannel-logout",
                "backchannel.logout.session.required": "true",
            },
            "defaultClientScopes": ["basic", "profile", "phone", "acr"],
            "protocolMappers": [
                {
                    "name": "audience",
                    "protocol": "openid-connect",
                    "protocolMapper": "oidc-audience-mapper",
                    "config": audience,
                },
                {
                    "name": "amr",
                    "protocol": "openid-connect",
                    "protocolMapper": "oidc-amr-mapper",
                    "config": {"access.token.claim": "true", "id.token.claim": "true"},
                },
            ],
        }
        self.admin(
            "POST", "", {"realm": name, "enabled": True, "clients": [client], "users": list(people)}
        )
        # Its own profile asks for an e-mail address, which these people do not have.
        action = f"/{name}/authentication/required-actions/VERIFY_PROFILE"
        self.admin("PUT", action, self.admin("GET", action) | {"enabled": False})
        self._name_methods(name)
        return {
            "PIN_OIDC_ISSUER": f"{self.url}/realms/{name}",
            "PIN_OIDC_AUDIENCE": AUDIENCE,
            "PIN_OIDC_CLIENT_ID": CLIENT_ID,
            "PIN_OIDC_CLIENT_SECRET": self.client_secret,
        }

    def _name_methods(self, realm: str) -> None:
        """Give the password and OTP steps a reference, without which they are left out of `amr`."""
        for flow in ("browser", "direct%20grant"):
            for step in self.admin("GET", f"/{realm}/authentication/flows/{flow}/executions"):
                if method := _METHODS.get(step.get("providerId")):
                    config = {
                        "default.reference.value": method,
                        "default.reference.maxAge": "36000",
                    }
                    address = f"/{realm}/authentication/executions/{step['id']}/config"
                    self.admin("POST", address, {"alias": step["providerId"], "config": config})

    def token(self, realm: str, **fields: str) -> dict[str, str]:
        address = f"{self.url}/realms/{realm}/protocol/openid-connect/token"
        return (
            urllib3.PoolManager(retries=False, timeout=60)
            .request_encode_body(
                "POST", address, {"grant_type": "password", **fields}, encode_multipart=False
            )
            .json()
        )

    def admin_token(self) -> str:
        admin = {"client_id": "admin-cli", "username": "admin", "password": self._password}
        return self.token("master", **admin)["access_token"]

    def admin(self, method: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {self.admin_token()}"}
        address = f"{self.url}/admin/realms{path}"
        answer = urllib3.request(method, address, json=body, headers=headers, timeout=60)
        if answer.status >= 400:
            raise programs.StartupError(f"Keycloak refused {method} {path}: {answer.data!r}")
        return answer.json() if answer.data else None


def _java() -> dict[str, str]:
    return os.environ | {"JAVA_HOME": str(java().parents[1])}
