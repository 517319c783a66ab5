"""A physical copy keeps the database's identity, and may have lost its last changes."""

import os
import shutil
from contextlib import ExitStack

import psycopg
import pytest
import requests
from django.db import connection

from memberships.auth import tokens
from outbox import db
from outbox.publisher import Publisher
from pin_identity.local import programs
from pin_identity.local.postgres import Postgres, server_account
from tests.support import factories as make
from tests.support import servers
from tests.support.waiting import until


class Physical(Postgres):
    """A base backup of the tests' server, which is yet to be started."""

    def __init__(self, primary, folder):
        super().__init__(folder / "data", primary.password, programs.free_port())
        self.data.mkdir(mode=0o700)
        os.chown(self.data, primary.data.stat().st_uid, -1)
        options = ["--dbname", primary.url, "--checkpoint=fast", "--no-sync", "-D", self.data]
        programs.run(primary.bin / "pg_basebackup", *options, **server_account())

    def start_as(self, signal, **settings):
        lines = "".join(f"{name} = '{value}'\n" for name, value in settings.items())
        (self.data / "postgresql.auto.conf").write_text(lines + "fsync = off\n")
        (self.data / f"{signal}.signal").touch()
        self.start()

    def ask(self, sql):
        with psycopg.connect(self.url, autocommit=True) as own:
            return own.execute(sql).fetchone()[0]

    def promote(self):
        assert self.ask("SELECT pg_promote()")


@pytest.fixture
def base_backup(postgres):
    def take():
        Publisher().publish()
        made = Physical(postgres, stack.enter_context(servers.open_folder()))
        stack.callback(made.stop, "immediate")
        return made

    with ExitStack() as stack:
        yield take


def answers(web, token, agency):
    """Of the probe, and of the access check."""
    check = f"{web.url}/api/v1/access/check?permission=crm.processes.work&companyId={agency.id}"
    headers = {"Authorization": f"Bearer {token}"}
    asked = requests.get(f"{web.url}/readyz"), requests.get(check, headers=headers)
    return [each.status_code for each in asked]


def recovered(processes, server, agency, agent):
    """The status of their membership there."""
    run = processes.run("recover_after_restore", "--no-input", DATABASE_URL=server.url)
    assert run.returncode == 0, run.stderr
    assert "incomplete" not in run.stdout, run.stderr
    return server.ask(f"SELECT status FROM agent_memberships WHERE agent_user_id = '{agent.id}'")


def test_a_lagging_standby_admits_nobody_before_or_after_its_promotion(
    any_transport, processes, base_backup, agency, agent
):
    token = tokens.issue(agent)["access"]
    standby = base_backup()
    standby.start_as("standby")
    make.dismiss(agency, agent), Publisher().publish()
    web = processes.serve(DATABASE_URL=standby.url)
    assert answers(web, token, agency) == [503, 503]

    standby.promote()
    assert answers(web, token, agency)[::-1] == [503, 503]
    assert "recover_after_restore" in requests.get(f"{web.url}/readyz").text

    assert recovered(processes, standby, agency, agent) == "Left"
    assert answers(web, token, agency) == [200, 401]


def test_a_standby_that_lost_nothing_goes_on(any_transport, processes, base_backup, agency, agent):
    token = tokens.issue(agent)["access"]
    standby = base_backup()
    standby.start_as("standby"), standby.promote()

    assert answers(processes.serve(DATABASE_URL=standby.url), token, agency) == [200, 204]


def test_a_new_timeline_with_no_record_counts_as_a_restore(
    processes, base_backup, agency, agent, settings
):
    token = tokens.issue(agent)["access"]
    standby = base_backup()
    standby.start_as("standby"), standby.promote()
    shutil.rmtree(settings.PIN_JOURNAL_DIR)

    assert answers(processes.serve(DATABASE_URL=standby.url), token, agency) == [503, 503]


def test_a_point_in_time_recovery_is_noticed_and_put_right(
    postgres, processes, base_backup, agency
):
    db.query("SELECT pg_create_physical_replication_slot('keeps_the_log', true, true)")
    copy = base_backup()
    agent = make.hire(agency)
    token = tokens.issue(agent)["access"]
    db.query("SELECT pg_create_restore_point('before')")
    make.dismiss(agency, agent), Publisher().publish()
    db.query("SELECT pg_switch_wal()")

    copy.start_as(
        "recovery",
        restore_command=f'cp "{postgres.data}/pg_wal/%f" "%p"',
        recovery_target_name="before",
        recovery_target_action="promote",
    )
    until(lambda: not copy.ask("SELECT pg_is_in_recovery()"))
    connection.close()  # which drops the slot

    assert copy.ask("SELECT status FROM agent_memberships") == "Active"
    assert answers(processes.serve(DATABASE_URL=copy.url), token, agency) == [503, 503]
    assert recovered(processes, copy, agency, agent) == "Left"
