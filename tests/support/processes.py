import os
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import urllib3
from django.conf import settings as current

from pin_identity.local import programs
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
MANAGE = (sys.executable, ROOT / "manage.py")


def answers(url):
    try:
        return urllib3.request("GET", url, retries=False, timeout=5).status == 200
    except urllib3.exceptions.HTTPError:
        return False


class Processes:
    """Real `manage.py` processes, stopped on exit. Each one's output is in its `log` file."""

    def __init__(self, postgres, folder):
        self._postgres, self._folder = postgres, folder
        self._started, self._numbers = [], count()

    def _environment(self):
        """The servers and gateways that this process itself is using now."""
        return os.environ | {
            "DJANGO_SETTINGS_MODULE": "tests.settings",
            "DATABASE_URL": self._postgres.url,
            "KAFKA_BOOTSTRAP_SERVERS": current.KAFKA.get("bootstrap.servers", ""),
            "KAFKA_GROUP_PREFIX": current.KAFKA_GROUP_PREFIX,
            "PIN_JOURNAL_DIR": str(current.PIN_JOURNAL_DIR),
            "PIN_LIVENESS_DIR": str(current.PIN_LIVENESS_DIR),
            "PIN_SMS_URL": current.PIN_SMS_URL,
        }

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self._started:
            process.send_signal(signal.SIGCONT)
        programs.stop(*self._started)

    def kill(self):
        """Those that still run, with their children. A web server takes seconds to stop cleanly."""
        for process in self._started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)

    def start(self, *arguments, program=MANAGE, listener=None, **settings):
        """It inherits a `listener` as from a socket unit of systemd's."""
        inherited = []
        if listener:
            inherited = [number := listener.fileno()]
            handover = f'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&{number}'
            program = ("bash", "-c", handover, "-", *program)
        log = self._folder / f"{next(self._numbers)}.log"
        with log.open("w") as file:
            options = {"env": self._environment() | settings, "cwd": ROOT, "pass_fds": inherited}
            process = programs.spawn(*program, *arguments, **options, stdout=file, stderr=file)
        process.log = log
        self._started.append(process)
        return process

    def run(self, *arguments, typed="", **settings):
        """A setting that is None is left unset."""
        environment = {k: v for k, v in (self._environment() | settings).items() if v is not None}
        options = {"env": environment, "cwd": ROOT, "input": typed, "text": True}
        return subprocess.run([*MANAGE, *arguments], capture_output=True, **options)

    def serve(self, *arguments, port=None, host="127.0.0.1", **settings):
        address = f"{host}:{port or programs.free_port()}"
        url = f"http://{address}"
        web = self.start(
            "serve", "--bind", address, *arguments, **{"PIN_PUBLIC_URL": url} | settings
        )
        return self._await(web, url)

    def serve_by_wsgi(self, **settings):
        """The ordinary application alone, as another server would run it."""
        address = f"127.0.0.1:{programs.free_port()}"
        options = ["--bind", address, "--threads=4", "--no-control-socket", "pin_identity.wsgi"]
        web = self.start(*options, program=(sys.executable, "-m", "gunicorn"), **settings)
        return self._await(web, f"http://{address}")

    def _await(self, web, url):
        web.url = url
        until(lambda: answers(f"{url}/healthz") or web.poll() is not None)
        assert web.poll() is None, web.log.read_text()
        return web
