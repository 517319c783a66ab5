"""The units in `deploy/`, and the little of systemd that their processes talk to."""

import shlex
import socket
from configparser import ConfigParser
from uuid import uuid4

from tests.support.processes import ROOT

UNITS = ROOT / "deploy/systemd"


def arguments_of(unit):
    settings = ConfigParser(strict=False, interpolation=None)
    settings.read(UNITS / f"pin-identity-{unit}.service")
    return shlex.split(settings["Service"]["ExecStart"])[1:]


class Notices:
    """What one process tells its supervisor. Give it `environment`."""

    def __init__(self):
        name = uuid4().hex
        self.environment = {"NOTIFY_SOCKET": f"@{name}"}
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(f"\0{name}")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._socket.close()

    def next(self, seconds=60):
        """Its first line, or None if it has said nothing by then."""
        self._socket.settimeout(seconds)
        try:
            return self._socket.recv(1024).decode().splitlines()[0]
        except TimeoutError:
            return None
