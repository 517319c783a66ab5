"""`dev`, used as a newcomer and an integrator would: by the README and the API's page."""

import os
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import contextmanager

import psycopg
import pytest

from pin_identity.local import programs, state
from tests.support import servers
from tests.support.manual import CLEAN, run_examples
from tests.support.processes import ROOT
from tests.support.waiting import until

pytestmark = pytest.mark.slow

# CI points this at the `pin-identity` of an installed wheel.
COMMAND = (
    [os.environ["INSTALLED_COMMAND"]]
    if "INSTALLED_COMMAND" in os.environ
    else [sys.executable, ROOT / "manage.py"]
)


@contextmanager
def dev(folder, *options):
    port, log = programs.free_port(), folder.with_name("dev.log")
    with log.open("w") as file:
        arguments = ["dev", "--state-dir", folder, "--port", str(port), *options]
        process = programs.spawn(
            *COMMAND, *arguments, env=CLEAN, cwd=folder.parent, stdout=file, stderr=file
        )
    try:
        until(lambda: "Investor  " in log.read_text() or process.poll() is not None, seconds=180)
        assert f"http://127.0.0.1:{port}/admin/" in log.read_text(), log.read_text()
        yield port, log
    finally:
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


def password(folder):
    return state.read_env(folder)["PIN_DEMO_PASSWORD"]


def count(folder, sql):
    with psycopg.connect(state.read_env(folder)["DATABASE_URL"]) as connection:
        return connection.execute(f"SELECT count(*) FROM {sql}").fetchone()[0]


def reached_every_consumer(folder, left):
    checks = [
        f"crm_roster WHERE membership_id = '{left['id']}' AND status = 'Left'",
        f"rewards_bases WHERE membership_id = '{left['id']}' AND status = 'Left'",
        f"notifications WHERE membership_id = '{left['id']}' AND kind <> 'joined'",
    ]
    return all(count(folder, sql) for sql in checks)


@pytest.fixture
def folder():
    with servers.open_folder() as parent:
        yield parent / "state dir"


def test_the_readme_works_and_the_data_survives_a_restart_on_kafka(folder, request):
    with dev(folder) as (port, log):
        *_, joined, left = run_examples("README.md", port, password(folder))
        assert joined["membership"]["status"] == "Active"
        assert left["status"] == "Left"
        until(lambda: reached_every_consumer(folder, left))
        until(lambda: "SMS to +7999" in log.read_text())
        assert stat.S_IMODE((folder / "env").stat().st_mode) == 0o600
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(state.read_env(folder)["DATABASE_URL"], password="wrong")
        memberships = count(folder, "agent_memberships")
    with pytest.raises(psycopg.OperationalError):
        count(folder, "users")

    request.getfixturevalue("broker")
    with dev(folder, "--kafka") as (port, log):
        assert count(folder, "agent_memberships") == memberships
        first, repeat, roster, feed = run_examples("docs/api.md", port, password(folder))
        assert first == repeat
        assert first["leaveReason"] == "ExcludedByAgency"
        assert roster["results"][0]["id"] == first["id"]
        assert feed["results"][0]["payload"]["Status"]
        until(lambda: reached_every_consumer(folder, first))
        assert count(folder, "outbox_cursors") == 0


def test_a_first_operator_and_agency_without_the_demo(tmp_path):
    """`tmp_path` is closed to others, as root's home is."""
    environment = {
        **CLEAN,
        "PIN_STATE_DIR": str(tmp_path / "state"),
        "DJANGO_SUPERUSER_PASSWORD": "long enough",
    }

    def manage(*arguments):
        run = subprocess.run(
            [*COMMAND, *arguments], env=environment, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stderr
        return run.stdout

    try:
        with state.private_database(tmp_path / "state"):  # as `dev` makes it
            manage("migrate")
        manage("createsuperuser", "--no-input", "--phone", "8 999 123-45-67")
        assert "/admin/set-password/" in manage(
            "create_agency", "--name", "Первое", "--head-phone", "89991234568"
        )
        users = manage(
            "shell",
            "-v0",
            "-c",
            "print(*User.objects.order_by('phone').values_list('phone', 'is_superuser'))",
        )
    finally:
        if elsewhere := state.read_env(tmp_path / "state").get("PIN_POSTGRES_DIR"):
            shutil.rmtree(elsewhere)

    assert users.strip() == "('+79991234567', True) ('+79991234568', False)"
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700
