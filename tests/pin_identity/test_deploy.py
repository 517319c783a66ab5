"""The files in `deploy/`, each used by the program that reads it."""

import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from io import StringIO
from threading import Event

import psycopg
import pytest
import requests
from django.core.management import CommandError, call_command, get_commands

from memberships.models import RateWindow
from outbox import db
from outbox.workers import liveness_file
from pin_identity.local import programs
from tests.releases.interface import PACKAGES
from tests.support import servers
from tests.support.factories import PASSWORD
from tests.support.processes import ROOT
from tests.support.proxies import start_nginx
from tests.support.stack import asker
from tests.support.systemd import UNITS, Notices, arguments_of
from tests.support.waiting import until


@pytest.mark.slow
def test_systemd_has_nothing_to_say_against_the_units(tmp_path):
    if not shutil.which("systemd-analyze"):
        servers.unavailable("systemd is not installed.")
    shutil.copytree(UNITS, tmp_path, dirs_exist_ok=True)
    for unit in tmp_path.glob("*.service"):  # It wants each program to exist.
        programs_used = r"(?<==)(/opt/pin-identity/current/bin/pin-identity|pg_dump)"
        unit.write_text(re.sub(programs_used, "true", unit.read_text()))
    units = [str(each).replace("@.", "@1.") for each in tmp_path.iterdir() if each.is_file()]

    run = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)

    assert run.returncode == 0
    assert re.findall(".*pin-identity.*", run.stdout + run.stderr) == []


def test_a_web_server_restarts_and_every_check_is_answered(processes, agency, agent):
    done = Event()

    def start():
        with Notices() as notices:
            web = processes.start(*arguments_of("web@"), listener=listener, **notices.environment)
            assert notices.next() == "READY=1"
        return web

    def ask():
        return check(Connection="close").status

    def keep_asking():
        statuses = set()
        while not done.wait(0.01):
            statuses.add(ask())
        return statuses

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        first = start()
        first.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        check = asker(first, agency, agent)
        until(lambda: ask() == 204)
        asking = pool.submit(keep_asking)
        try:
            programs.stop(first)  # With no other server, connections wait for the next.
            start()
            assert ask() == 204
        finally:
            done.set()
        assert first.returncode == 0
        assert asking.result() == {204}


def test_each_worker_feeds_the_watchdog_and_one_that_is_stuck_does_not(processes, postgres):
    with ExitStack() as stack:
        heard = {}
        for unit in ("publisher", "consumers", "timers"):
            heard[unit] = stack.enter_context(Notices())
            processes.start(*arguments_of(unit), **heard[unit].environment)
        for notices in heard.values():
            assert [notices.next(), notices.next()] == ["READY=1", "WATCHDOG=1"]

        with psycopg.connect(postgres.url) as holder:
            holder.execute("LOCK outbox_messages")
            until(lambda: heard["publisher"].next(seconds=7) is None, seconds=15)
        assert heard["publisher"].next() == "WATCHDOG=1"


def test_the_probe_of_the_consumers_asks_only_after_those_that_are_on(settings):
    settings.PIN_LIVENESS_DIR.mkdir()
    liveness_file("crm").touch()
    with pytest.raises(CommandError, match="rewards has never run"):
        call_command("check_worker", "consumers")
    settings.PIN_CONSUMERS = ["crm"]
    call_command("check_worker", "consumers", stdout=(said := StringIO()))
    assert said.getvalue() == "crm is alive.\n"


def test_a_probe_that_passes_loads_no_django(processes, settings):
    settings.PIN_LIVENESS_DIR.mkdir()
    liveness_file("crm").touch()
    alive = processes.run(
        "check_worker", "consumers", PIN_CONSUMERS="crm", PYTHONPROFILEIMPORTTIME="1"
    )
    assert (alive.returncode, alive.stdout, "django" in alive.stderr) == (
        0,
        "crm is alive.\n",
        False,
    )
    stale = processes.run("check_worker", "crm", "--max-age=0")
    assert (stale.returncode, "crm has been silent" in stale.stderr) == (1, True)


def test_the_help_lists_our_commands_apart_from_djangos(processes):
    ours, others = processes.run("--help", DATABASE_URL=None).stdout.split("Django's own")
    own = {name for name, app in get_commands().items() if app.partition(".")[0] in PACKAGES}
    assert set(re.findall(r"^  (\w+)  +\w", ours, re.MULTILINE)) == own
    assert "dbshell" in others


def test_the_server_is_asked_to_drop_a_client_that_has_vanished():
    asked = "SELECT name, setting FROM pg_settings WHERE name LIKE 'tcp%%'"
    assert dict(db.query(asked)) == {
        "tcp_keepalives_idle": "10",
        "tcp_keepalives_interval": "5",
        "tcp_keepalives_count": "3",
        "tcp_user_timeout": "25000",
    }


def test_the_nginx_site_takes_a_new_head_from_their_link_to_their_home(processes, tmp_path):
    plain, secure, own = (programs.free_port() for _ in range(3))
    public, certificate = f"https://localhost:{secure}", tmp_path / "fullchain.pem"
    programs.run(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"),
        *("-addext", "subjectAltName=DNS:localhost"),
        *("-keyout", tmp_path / "privkey.pem", "-out", certificate),
    )
    site = re.sub(r".*\[::\].*\n", "", (ROOT / "deploy/nginx-site.conf").read_text())
    for theirs, ours in {
        "/etc/letsencrypt/live/pin.example.com": tmp_path,
        "/var/log/nginx": tmp_path,
        "listen 80": f"listen 127.0.0.1:{plain}",
        "listen 443": f"listen 127.0.0.1:{secure}",
        "127.0.0.1:8000": f"127.0.0.1:{own}",
        "pin.example.com": f"localhost:{secure}",
    }.items():
        site = site.replace(theirs, str(ours))
    start_nginx(processes, tmp_path, site)
    processes.serve(port=own, PIN_PUBLIC_URL=public, PIN_TRUSTED_PROXIES="1")
    call_command(
        "create_agency", name="Первое", head_phone="89991234568", stdout=(out := StringIO())
    )
    link = re.search(r"/admin/set-password/\S+", out.getvalue())[0]
    browser = requests.Session()
    browser.trust_env, browser.verify = False, str(certificate)

    def send(page, **fields):
        hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text)
        return browser.post(page.url, dict(hidden) | fields, headers={"Origin": public})

    page = browser.get(f"http://127.0.0.1:{plain}{link}")
    assert page.history[0].headers["Location"] == public + link
    send(page, new_password1=PASSWORD, new_password2=PASSWORD)
    browser.cookies.clear()
    home = send(browser.get(f"{public}/admin/"), username="89991234568", password=PASSWORD)

    assert home.status_code == 200
    assert "Первое" in home.text
    assert re.fullmatch(rf"{public}/admin/agency/[\w-]+/", home.url)
    assert "max-age" in home.headers["Strict-Transport-Security"]
    assert all(cookie.secure for cookie in browser.cookies)
    large = browser.post(f"{public}/api/v1/auth/token", json={"phone": "1" * 2_000_000})
    assert large.headers["Content-Type"] == "application/problem+json"
    counted = RateWindow.objects.count()
    browser.post(f"{public}/api/v1/auth/token", headers={"X-Forwarded-For": "203.0.113.7"})
    assert RateWindow.objects.count() == counted > 0
    assert all(link not in log.read_text() for log in tmp_path.glob("*.log"))
