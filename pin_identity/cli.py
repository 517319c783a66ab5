"""The entry point of `manage.py` and `pin-identity`."""

import argparse
import os
import sys
from contextlib import ExitStack
from pathlib import Path

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command, execute_from_command_line

from pin_identity.local.programs import StartupError
from pin_identity.local.state import private_database

# Django cannot list or describe commands without settings, and these are never used.
_FOR_HELP = {"SECRET_KEY": "-", "DATABASE_URL": "postgres:///-", "PIN_PUBLIC_URL": "http://-"}


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "pin_identity.settings")
    try:
        with ExitStack() as stack:
            is_new = _prepare_environment(stack)
            settings.INSTALLED_APPS  # noqa: B018 - Django would report a bad setting as a traceback
            if is_new:
                django.setup()
                call_command("migrate", verbosity=0)
            execute_from_command_line(sys.argv)
    except (ImproperlyConfigured, StartupError) as error:
        sys.exit(str(error))


def _prepare_environment(stack: ExitStack) -> bool:
    """Start the private database where the command needs it. Returns whether it is new."""
    command = sys.argv[1] if len(sys.argv) > 1 else "help"
    if command in ("help", "version") or {"-h", "--help", "--version"} & set(sys.argv):
        os.environ.update(_FOR_HELP | dict(os.environ))
        return False
    if command != "dev" and (os.environ.get("DATABASE_URL") or "--deploy" in sys.argv):
        return False
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--state-dir", type=Path, default=os.environ.get("PIN_STATE_DIR", ".pin"))
    folder = parser.parse_known_args()[0].state_dir.resolve()
    if command != "dev":
        sys.stderr.write(f"DATABASE_URL is not set: using the private database in {folder}\n")
    stored, is_new = stack.enter_context(private_database(folder))
    os.environ.update(stored | dict(os.environ))
    os.environ.update(DATABASE_URL=stored["DATABASE_URL"], PIN_STATE_DIR=str(folder))
    return is_new
