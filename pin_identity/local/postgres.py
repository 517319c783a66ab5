"""A PostgreSQL server that listens on loopback alone and admits only a password's holder."""

import os
import pwd
import re
import subprocess
from functools import cached_property
from pathlib import Path
from typing import Any

from pin_identity.local import programs

OLDEST_VERSION, CONDA_VERSION = 15, 17


def server_account() -> dict[str, Any]:
    """Return `subprocess` options that drop root, since PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    names = {entry.pw_name for entry in pwd.getpwall()}
    entry = pwd.getpwnam("postgres" if "postgres" in names else "nobody")
    return {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": [], "cwd": "/"}


def can_reach(path: Path) -> bool:
    return subprocess.run(["test", "-x", path], **server_account()).returncode == 0


def find_programs(version: int | None = None) -> Path:
    """Return the folder of PostgreSQL's programs, installing them if need be.

    If data already exists, pass its major `version`.
    """
    installed = [programs.on_path("pg_ctl"), *Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")]
    for pg_ctl in filter(can_reach, filter(None, installed)):
        major = int(re.findall(r"\d+", programs.run(pg_ctl, "--version"))[0])
        if major == version or (version is None and major >= OLDEST_VERSION):
            return pg_ctl.parent
    return programs.from_conda_forge(f"postgresql {version or CONDA_VERSION}.*")


class Postgres:
    host = "127.0.0.1"

    def __init__(self, data: Path, password: str, port: int, **parameters: object) -> None:
        self.data, self.password, self.port = data, password, port
        self._parameters = parameters

    @property
    def url(self) -> str:
        return f"postgres://pin:{self.password}@{self.host}:{self.port}/pin"

    @property
    def exists(self) -> bool:
        return (self.data / "PG_VERSION").exists()

    @cached_property
    def bin(self) -> Path:
        return find_programs(int((self.data / "PG_VERSION").read_text()) if self.exists else None)

    def is_running(self) -> bool:
        status: list[str | Path] = [self.bin / "pg_ctl", "status", "-D", self.data]
        return not subprocess.run(status, capture_output=True, **server_account()).returncode

    def start(self) -> None:
        if not self.exists:
            self._create()
        parameters = {
            "port": self.port,
            "listen_addresses": self.host,
            "unix_socket_directories": "",
            "timezone": "UTC",
            "jit": "off",
            **self._parameters,
        }
        options = " ".join(f"-c {name}={value}" for name, value in parameters.items())
        log = self.data / "server.log"
        try:
            self._run("pg_ctl", "start", "-D", self.data, "-l", log, "-o", options)
        except programs.StartupError as error:
            raise programs.StartupError(f"PostgreSQL did not start; see {log}") from error

    def stop(self, mode: str = "fast") -> None:
        if self.is_running():
            self._run("pg_ctl", "stop", "-D", self.data, "-m", mode)

    def _create(self) -> None:
        self.data.mkdir(mode=0o700, exist_ok=True)
        if account := server_account():
            os.chown(self.data, account["user"], account["group"])
        self._run("initdb", "-D", self.data, "-U", "pin", "-A", "scram-sha-256", "-E", "UTF8",
                  "--locale=C.UTF-8", "--pwfile", self._password_file())  # fmt: skip
        self._password_file().unlink()
        self._run("postgres", "--single", "-D", self.data, "postgres", input="CREATE DATABASE pin")

    def _password_file(self) -> Path:
        path = self.data.with_name(self.data.name + ".password")
        path.touch(mode=0o600)
        path.write_text(self.password)
        os.chown(path, self.data.stat().st_uid, -1)
        return path

    def _run(self, program: str, *arguments: str | Path, **options: Any) -> None:
        programs.run(self.bin / program, *arguments, **server_account(), **options)
