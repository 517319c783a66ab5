import re
import shutil
import subprocess
from functools import partial

import psycopg
import pytest
from django.db import connection, transaction
from django.db.models.expressions import DatabaseDefault, Value

from consumers import locks
from consumers.models import Lock
from memberships.models import RoleAssignment
from outbox import db
from pin_identity.local import postgres as local_postgres
from pin_identity.local import programs
from tests.support import servers
from tests.support.api import Api
from tests.support.factories import UserFactory, dismiss, hire, open_deal, win_deal
from tests.support.pipeline import is_drained
from tests.support.processes import ROOT
from tests.support.races import race
from tests.support.stack import Http
from tests.support.waiting import until


def connects(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True


@pytest.fixture
def pooled_url(postgres):
    """Through PgBouncer in transaction mode, with fewer server connections than clients."""
    if not (pgbouncer := shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")):
        servers.unavailable("PgBouncer is not installed.")
    port = programs.free_port()
    with servers.open_folder() as folder:
        (folder / "users").write_text(f'"pin" "{postgres.password}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\npin = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 2\n"
        )
        account = local_postgres.server_account() | {"cwd": folder}
        pooler = subprocess.Popen([pgbouncer, "-q", "pgbouncer.ini"], **account)
        url = postgres.url.replace(f":{postgres.port}/", f":{port}/")
        try:
            until(lambda: connects(url))
            yield url
        finally:
            programs.stop(pooler)


def test_everything_works_behind_pgbouncer(pooled_url, any_transport, processes, agency, head):
    commands = ["publish_outbox", "publish_outbox", "consume all", "run_timers"]
    workers = [processes.start(*command.split(), DATABASE_URL=pooled_url) for command in commands]
    http, token = Http(processes.serve(DATABASE_URL=pooled_url).url), Api(head).token

    for number in range(10):
        open_deal(agency, agent := hire(agency))
        check = f"/api/v1/access/check?permission=chessboard.book&companyId={agency.id}"
        assert http.send("GET", check, Api(agent).token).status == 204
        path, key = (
            f"/api/v1/companies/{agency.id}/agents/{agent.id}/terminate",
            {"Idempotency-Key": str(number)},
        )
        assert (
            http.send("POST", path, token, {"successorAgentUserId": head.id}, **key).status == 200
        )
    until(is_drained)

    assert processes.run("check_integrity", DATABASE_URL=pooled_url).returncode == 0
    assert [w.log.read_text().count("database error") for w in workers] == [0] * 4
    assert db.query("SELECT count(*) FROM crm_roster WHERE status = 'Left'") == [(10,)]


def test_long_statements_that_fill_the_pool_finish(pooled_url, processes):
    script = (
        "import pin_identity.wsgi; from outbox import db, waits\n"
        "with waits.in_request(): print(db.query('SELECT 42 FROM pg_sleep(8)'))"
    )
    run = partial(processes.run, "shell", "-v0", "-c", script, DATABASE_URL=pooled_url)
    assert [each.stdout for each in race(run, run)] == ["[(42,)]\n"] * 2


def test_a_backup_restores_whole_with_its_triggers_and_its_unsent_events(
    postgres, processes, pipeline, agency, agent, tmp_path
):
    win_deal(agency, agent)
    pipeline.drain()
    dismiss(agency, agent)
    dump = tmp_path / "pin.dump"
    programs.run(postgres.bin / "pg_dump", "--format=custom", "--file", dump, postgres.url)

    with (
        servers.postgres(fsync="off") as fresh,
        psycopg.connect(fresh.url, autocommit=True) as restored,
    ):
        # As on a managed PostgreSQL: an administrator owns the extension, and we the database.
        restored.execute("CREATE EXTENSION pg_trgm; CREATE ROLE owner LOGIN PASSWORD 'x'")
        restored.execute("ALTER DATABASE pin OWNER TO owner")
        documented = re.search(
            r"\npg_restore (.*) --dbname", (ROOT / "docs/deployment.md").read_text()
        )
        as_owner = fresh.url.replace(f"pin:{fresh.password}", "owner:x")
        programs.run(
            postgres.bin / "pg_restore", *documented[1].split(), "--dbname", as_owner, dump
        )
        assert "recover_after_restore" in processes.run("run_timers", DATABASE_URL=as_owner).stderr
        moved = processes.run("recover_after_restore", "--nothing-lost", DATABASE_URL=as_owner)
        assert moved.returncode == 0, moved.stderr
        workers = [
            processes.start(*c.split(), DATABASE_URL=fresh.url)
            for c in ("publish_outbox", "consume all")
        ]

        until(lambda: restored.execute("SELECT FROM crm_roster WHERE status = 'Left'").rowcount)
        assert processes.run("check_integrity", DATABASE_URL=fresh.url).returncode == 0
        with pytest.raises(psycopg.errors.CheckViolation):
            restored.execute("DELETE FROM agent_memberships")
        programs.stop(*workers)


def test_pruning_reads_each_row_once_when_the_statistics_say_that_there_are_none():
    db.query("VACUUM ANALYZE consumer_locks")
    db.query("INSERT INTO consumer_locks SELECT generate_series(1, 6000)")
    connection.close()  # A new connection has counted nothing yet.

    with transaction.atomic():
        assert [locks.prune(), locks.prune()] == [1, 0]
        [(read,)] = db.query(
            "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables"
            " WHERE relname = 'consumer_locks'"
        )

    assert read <= 13_000
    assert Lock.objects.count() == 0


def test_objects_inserted_at_once_leave_a_database_default_to_the_database(agency):
    default = DatabaseDefault(Value([]))
    held = {"user": UserFactory(), "company": agency, "scope": "Organization"}
    db.insert_objects([RoleAssignment(id=10**6, role="agency_admin", office_ids=default, **held)])
    assert RoleAssignment.objects.get(id=10**6).office_ids == []


def test_workers_wait_for_the_tables_and_a_second_migrate_for_the_first(postgres, processes):
    servers.copy_database(postgres, "template0", "untouched")
    empty = {"DATABASE_URL": postgres.url.removesuffix("pin") + "untouched"}
    commands = ["publish_outbox", "consume crm", "run_timers"]
    workers = [processes.start(*command.split(), **empty) for command in commands]
    until(lambda: all("have not been applied" in each.log.read_text() for each in workers))

    both = [processes.start("migrate", **empty) for _ in range(2)]

    assert [each.wait(240) for each in both] == [0, 0]
    assert sorted("Waiting for it" in each.log.read_text() for each in both) == [False, True]
    with psycopg.connect(empty["DATABASE_URL"], autocommit=True) as other:
        beating = "SELECT count(*) FROM worker_heartbeats WHERE worker = ANY(%s)"
        until(lambda: other.execute(beating, [["publisher", "crm", "timers"]]).fetchone() == (3,))
    assert not any("Traceback" in each.log.read_text() for each in workers)
