import fcntl
import os
import signal
import subprocess
import sys
import threading
from argparse import ArgumentParser
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import urllib3
from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError
from django.db import connection

from memberships.models import User
from pin_identity import demo
from pin_identity.local import keycloak, programs, state
from pin_identity.local.kafka import Kafka
from pin_identity.local.scim import ScimServer

MANAGE = (sys.executable, "-m", "pin_identity")
PACKAGES = Path(demo.__file__).parents[1]


class Command(BaseCommand):
    help = "Run everything on this machine: a private PostgreSQL, the web server and the workers."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--state-dir", metavar="DIR", help="default: PIN_STATE_DIR, or .pin")
        parser.add_argument("--kafka", action="store_true", help="start a Kafka broker too")
        parser.add_argument("--keycloak", action="store_true", help="and an OIDC issuer")
        parser.add_argument("--scim", action="store_true", help="and a connected SCIM server")

    def handle(self, *, port: int, kafka: bool, **options: Any) -> None:
        # The entry point has read --state-dir and started the database.
        folder, url = Path(os.environ["PIN_STATE_DIR"]), f"http://127.0.0.1:{port}"
        stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: stopping.set())
        with ExitStack() as stack:
            try:
                only_one = stack.enter_context((folder / "dev.lock").open("a"))
                fcntl.flock(only_one, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CommandError(f"`dev` is already running in {folder}.") from None
            if not 0 < port < 65536 or programs.free_port(port) != port:
                raise CommandError(f"Port {port} is not free. Choose another with --port.")
            password = self._prepare_database(folder)
            shared = {"PIN_PUBLIC_URL": url, "KAFKA_BOOTSTRAP_SERVERS": ""}
            if kafka:
                self.stdout.write("Starting Kafka. The first start downloads it.")
                broker = Kafka(folder / "kafka")
                broker.start()
                stack.callback(broker.stop)
                stack.callback(state.update_env, folder, KAFKA_BOOTSTRAP_SERVERS="")
                shared["KAFKA_BOOTSTRAP_SERVERS"] = broker.address
            state.update_env(folder, **shared)
            to_log = {"PIN_SMS_URL": "log", "EMAIL_URL": "consolemail://", "PYTHONUNBUFFERED": "1"}
            environment = to_log | {"PIN_PREPARED_STATEMENTS": "true"} | dict(os.environ) | shared
            if options["keycloak"]:
                environment |= self._start_issuer(stack, folder, url, password)
            if options["scim"]:
                environment |= self._start_scim(stack, folder, has_demo=bool(password))
            if kafka:
                programs.run(*MANAGE, "create_topics", env=environment, cwd=PACKAGES)
            commands = [
                f"serve --bind 127.0.0.1:{port}",
                "publish_outbox",
                "consume all",
                "run_timers",
            ]
            children = [
                programs.spawn(*MANAGE, *c.split(), env=environment, cwd=PACKAGES) for c in commands
            ]
            stack.callback(programs.stop, *children)
            while not stopping.wait(0.1) and not _answers(url):
                _check_alive(children)
            self._greet(url, password, shared["KAFKA_BOOTSTRAP_SERVERS"])
            while not stopping.wait(1):
                _check_alive(children)

    def _prepare_database(self, folder: Path) -> str | None:
        """Migrate, and seed an empty database. Return the demo's password, if it has the demo."""
        call_command("migrate", verbosity=0)
        if not User.objects.exists():
            self.stdout.write("Creating demo data.")
            password = demo.password()
            state.update_env(folder, PIN_DEMO_PASSWORD=password)
            demo.seed(password)
        connection.close()
        return state.read_env(folder).get("PIN_DEMO_PASSWORD")

    def _start_issuer(
        self, stack: ExitStack, folder: Path, url: str, password: str | None
    ) -> dict[str, str]:
        self.stdout.write("Starting Keycloak. The first start downloads it.")
        issuer = keycloak.Keycloak(folder / "keycloak.log", 8180)
        issuer.start()
        stack.callback(issuer.stop)
        known = (
            User.objects.filter(phone__in=[demo.HEAD, demo.AGENT, demo.INVESTOR])
            if password
            else []
        )
        people = [keycloak.person(each.phone, password or "", id=str(each.id)) for each in known]
        found = issuer.add_realm("demo", url, people)
        connection.close()
        self.stdout.write(
            f"The issuer is {found['PIN_OIDC_ISSUER']}. There the demo's people, but for the "
            "operator, sign in with their phone's digits and the demo password."
        )
        return found

    def _start_scim(self, stack: ExitStack, folder: Path, *, has_demo: bool) -> dict[str, str]:
        if not (has_demo and "systems" in settings.PIN_CONSUMERS):
            raise CommandError("--scim needs the demo's data, and the context `systems`.")
        server = ScimServer(folder / "scim.log", 8280)
        server.start()
        stack.callback(server.stop)
        settings.PIN_WEBHOOK_PRIVATE_HOSTS = [*settings.PIN_WEBHOOK_PRIVATE_HOSTS, "127.0.0.1"]
        demo.connect(server)
        connection.close()
        self.stdout.write(
            f"“{demo.CONNECTED}” is a SCIM server. Terminate an agent, and their exit's page shows "
            "their account closed and read back. To ask the server yourself:\n"
            f"  curl -H 'Authorization: Bearer {server.token}' {server.url('demo')}/Users"
        )
        return {"PIN_WEBHOOK_PRIVATE_HOSTS": ",".join(settings.PIN_WEBHOOK_PRIVATE_HOSTS)}

    def _greet(self, url: str, password: str | None, kafka: str) -> None:
        lines = [
            "PIN Identity is running. Ctrl-C stops it.",
            f"  Back-office  {url}/admin/",
            f"  Agent's site {url}/me/",
            f"  Join page    {url}/join",
            f"  API docs     {url}/api/docs",
            f"  Events       {f'Kafka at {kafka}' if kafka else 'in the database'}",
            *(demo.sign_ins(password) if password else []),
        ]
        self.stdout.write("\n" + "\n".join(lines) + "\n\n")
        self.stdout.flush()


def _answers(url: str) -> bool:
    try:
        return urllib3.request("GET", f"{url}/readyz", retries=False, timeout=5).status == 200
    except urllib3.exceptions.HTTPError:
        return False


def _check_alive(children: list[subprocess.Popen]) -> None:
    for child in children:
        if child.poll() is not None:
            raise CommandError(f"{child.args[len(MANAGE)]} stopped with code {child.returncode}.")  # type: ignore[index,str-bytes-safe]
