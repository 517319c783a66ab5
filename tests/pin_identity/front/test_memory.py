"""A remembered yes is given only while it is still true, however that changes."""

import os
import signal
from contextlib import closing, suppress
from datetime import timedelta

import psycopg
import pytest
from django.db import OperationalError, connection, transaction

from memberships import retention
from memberships.access import MEMBER
from memberships.auth import tokens
from memberships.models import AccessChange
from outbox import db
from pin_identity.front import facts, memory
from tests.support import servers
from tests.support.api import Api
from tests.support.factories import dismiss, hire, schedule
from tests.support.front import FrontInProcess
from tests.support.waiting import until

BLOCK = "UPDATE users SET status = 'Blocked' WHERE id = %s"
EVERY_CHANGE = 4 | 8 | 16 | 32  # insert, delete, update and truncate, in pg_trigger.tgtype


@pytest.fixture
def readings(monkeypatch):
    """One for each time that the front reads someone's facts."""
    made, question = [], facts._Question
    monkeypatch.setattr(facts, "_Question", lambda *a: made.append(a) or question(*a))
    return made


@pytest.fixture
def pair(agent):
    return tokens.issue(agent)


@pytest.fixture
def ask(agency, pair):
    with closing(FrontInProcess()) as front:
        yield lambda: front.ask(pair["access"], f"permission={MEMBER}&companyId={agency.id}")


def test_every_table_that_the_facts_read_notes_every_change():
    with transaction.atomic():
        db.query("SELECT access_facts('[]', '', '1 minute')")
        read = db.query(
            "SELECT DISTINCT relname::text, (SELECT bit_or(tgtype) FROM pg_trigger"
            "  WHERE tgrelid = pg_class.oid AND tgname ~ '^pgtrigger_note' AND tgenabled = 'A')"
            " FROM pg_locks JOIN pg_class ON pg_class.oid = relation"
            " WHERE pid = pg_backend_pid() AND relkind = 'r' AND relname !~ '^pg_'"
        )
    assert {"users", "resignations", "signing_keys"} <= {table for table, _kinds in read}
    assert [table for table, kinds in read if (kinds or 0) & EVERY_CHANGE != EVERY_CHANGE] == []


def test_facts_are_read_once_while_only_other_people_change(ask, agency, readings):
    assert ask()
    dismiss(agency, hire(agency))
    assert ask()
    assert len(readings) == 1


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE users SET password = 'another' WHERE id = %(agent)s",
        "DELETE FROM role_assignments WHERE user_id = %(agent)s",
        "UPDATE companies SET closed_at = now(), status = 'Suspended' WHERE id = %(agency)s",
        "DELETE FROM signing_keys",
        "TRUNCATE role_assignments",
        "UPDATE scheduled_terminations SET effective_at = now()",
    ],
)
def test_raw_sql_counts_even_with_the_triggers_off(ask, agency, agent, change):
    schedule(agency, agent)
    assert ask()
    with servers.triggers_off():
        db.query(change, {"agent": agent.id, "agency": agency.id})
    assert ask() is None


def test_a_sign_out_counts(ask, pair):
    assert ask()
    tokens.revoke(pair["refresh"])
    assert ask() is None


def test_a_change_counts_when_it_commits_though_later_ones_were_seen_first(
    ask, postgres, agency, agent
):
    with psycopg.connect(postgres.url) as slow:
        slow.execute(BLOCK, [agent.id])
        hire(agency)
        assert ask()
        hire(agency)
        assert ask()
    assert ask() is None


@pytest.mark.parametrize("is_pruned", [True, False])
def test_a_change_counts_among_thousands(ask, agent, monkeypatch, is_pruned):
    assert ask()
    db.query(
        "INSERT INTO access_changes SELECT pg_current_xact_id()::text::bigint, gen_random_uuid()"
        " FROM generate_series(1, 2000)"
    )
    db.query(BLOCK, [agent.id])
    if is_pruned:
        monkeypatch.setattr(retention, "MOST_ACCESS_CHANGES", 1000)
        retention.prune()
        assert AccessChange.objects.count() == 1
    assert ask() is None


@pytest.mark.parametrize("remembered_for", [60, 1], ids=["too near to remember", "remembered"])
def test_a_moment_that_passes_with_no_write_counts(agency, agent, monkeypatch, remembered_for):
    monkeypatch.setattr(memory, "SECONDS", remembered_for)
    token, query = Api(agent).token, f"permission={MEMBER}&companyId={agency.id}"
    with closing(FrontInProcess()) as front:
        assert front.ask(token, query)
        dismiss(agency, agent, effective_at=(moment := db.now() + timedelta(seconds=3)))
        assert front.ask(token, query)
        until(lambda: db.now() > moment)
        assert front.ask(token, query) is None


@pytest.mark.slow
def test_a_crash_of_the_database_makes_it_read_anew(ask, postgres, readings):
    """The postmaster stays, and hands out again the ids of transactions that left no trace."""

    def accepts_connections():
        with suppress(psycopg.OperationalError), psycopg.connect(postgres.url):
            return True

    db.query("CHECKPOINT")
    assert ask()
    with closing(psycopg.connect(postgres.url)) as other:
        os.kill(other.info.backend_pid, signal.SIGKILL)
    until(has_lost_its_connection)
    until(accepts_connections)

    assert ask()
    assert len(readings) == 2


def has_lost_its_connection():
    try:
        db.query("SELECT")
    except OperationalError:
        connection.close()
        return True
