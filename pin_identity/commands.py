"""Runs a command: it finds the database, checks the settings, and then calls Django."""

import argparse
import os
import string
import sys
from contextlib import ExitStack
from pathlib import Path

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands
from django.utils.module_loading import import_string

from pin_identity import overview
from pin_identity.config.environment import Env
from pin_identity.local.programs import StartupError
from pin_identity.local.state import private_database, read_env

# Django cannot list or describe commands without settings, and these are never used.
_FOR_HELP = {
    "SECRET_KEY": string.ascii_letters,
    "DATABASE_URL": "postgres:///-",
    "PIN_PUBLIC_URL": "http://-",
}
_NEED_NO_DATABASE = ("help", "makemessages", "compilemessages")
_OF_PRODUCTION = ("SECRET_KEY", "PIN_PUBLIC_URL", "KAFKA_BOOTSTRAP_SERVERS")
_OUR_APPS = ("pin_identity", "memberships", "consumers", "outbox", "django.contrib.auth")
_PASS_THE_GATE = (
    "recover_after_restore",
    "replace_lost_key",
    "check_worker",
    "create_topics",
    "migrate",
    "serve",  # The application that it loads makes the check.
)


def run() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "pin_identity.settings")
    try:
        with ExitStack() as stack:
            _prepare_environment(stack)
            settings.INSTALLED_APPS  # noqa: B018 - Django would report a bad setting as a traceback
            if _uses_the_data():
                import_string("pin_identity.gate.check_at_start")(serves=False)
            if sys.argv[1:] in ([], ["-h"], ["--help"], ["help"]):
                sys.stdout.write(overview.text(Path(sys.argv[0]).name))
            else:
                execute_from_command_line(sys.argv)
    except (ImproperlyConfigured, StartupError) as error:
        sys.exit(str(error))


def _command() -> str:
    asks_for_help = len(sys.argv) < 2 or {"-h", "--help"} & set(sys.argv)
    return "help" if asks_for_help else sys.argv[1]


def _uses_the_data() -> bool:
    """Return whether the command must pass the gate first.

    Django's own tools, such as `dbshell`, work on any database.
    """
    django.setup()
    return get_commands().get(_command()) in _OUR_APPS and _command() not in _PASS_THE_GATE


def _check_may_use(folder: Path) -> None:
    """Refuse the private database if there is none, or if production's settings are present.

    A command on the wrong database would take the real one's events from Kafka.
    """
    stored = read_env(folder)
    if signs := [n for n in _OF_PRODUCTION if Env().str(n, "") not in ("", stored.get(n))]:
        raise ImproperlyConfigured(
            f"Set DATABASE_URL. The private database is not used, since {signs[0]} is set."
        )
    if not stored:
        raise ImproperlyConfigured(
            f"Set DATABASE_URL, or run `dev`, which makes a private database in {folder}."
        )


def _prepare_environment(stack: ExitStack) -> None:
    """Start the private database where the command needs it."""
    if (command := _command()) in _NEED_NO_DATABASE:
        os.environ.update(_FOR_HELP | dict(os.environ))
        return
    if command != "dev" and (Env().str("DATABASE_URL", "") or "--deploy" in sys.argv):
        return
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--state-dir", type=Path, default=os.environ.get("PIN_STATE_DIR", ".pin"))
    folder = parser.parse_known_args()[0].state_dir.resolve()
    if command != "dev":
        _check_may_use(folder)
        sys.stderr.write(f"DATABASE_URL is not set: using the private database in {folder}\n")
    stored = stack.enter_context(private_database(folder))
    os.environ.update({"PIN_OPERATOR_SECOND_FACTOR": "false"} | stored | dict(os.environ))
    os.environ.pop("DATABASE_URL_FILE", None)
    os.environ.update(DATABASE_URL=stored["DATABASE_URL"], PIN_STATE_DIR=str(folder))
