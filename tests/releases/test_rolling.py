"""The release before a migration keeps running while it is applied, and afterwards."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from io import StringIO
from unittest import mock

import psycopg
import pytest
from django.apps import apps
from django.contrib.postgres.operations import AddConstraintNotValid, ValidateConstraint
from django.core.management import CommandError, call_command
from django.db import connection, migrations, models
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from consumers.notifications.delivery import deliver_next
from consumers.notifications.models import Delivery, Notification
from memberships.models import AuditEntry
from memberships.vocabulary import Role
from outbox import db
from tests.releases import files, next_release, rolling
from tests.releases.interface import PACKAGES
from tests.support.api import Api
from tests.support.factories import dismiss, hire
from tests.support.processes import ROOT
from tests.support.servers import triggers_off
from tests.support.waiting import until


def test_every_migration_since_the_last_release_keeps_the_rule_or_asks_for_a_stop(
    use_copy, postgres
):
    recorded = files.read_json(files.RELEASES[-1] / "interface.json.gz")["migrations"]

    def is_new(migration):
        path = f"{migration.__module__.replace('.', '/')}.py"
        is_ours = path.partition("/")[0] in PACKAGES
        return is_ours and path not in recorded

    files.load_dump(files.RELEASES[-1], postgres, use_copy("template0"))
    executor = MigrationExecutor(connection)
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    released = executor.migrate(None, plan=[step for step in plan if not is_new(step[0])])

    faults = rolling.faults(released, [each for each, _ in plan if is_new(each)])

    assert {fault.partition(" ")[0] for fault in faults} <= rolling.NEED_A_STOP
    unreleased = (ROOT / "CHANGELOG.md").read_text().split("\n## ")[1]
    assert not faults or "Stop every process" in unreleased


@cache
def present_state():
    state = MigrationLoader(None).project_state()
    state.apps  # noqa: B018 - made once, and then copied
    return state


def faults_of(*steps):
    made = [migrations.Migration(f"step{n}", "memberships") for n in range(len(steps))]
    for migration, step in zip(made, steps, strict=True):
        migration.atomic, migration.operations = step
    return [each.partition(" ")[2] for each in rolling.faults(present_state(), made)]


ROLES = [*Role.choices, ("tutor", "Tutor")]
NEW_ROLE = migrations.AlterField(
    "Invitation", "role", models.CharField(max_length=16, choices=ROLES, db_default="agent")
)
ROLE_CHECK = "CONSTRAINT ck_company_invitations_role"
NAMED = models.CheckConstraint(condition=~models.Q(name="-"), name="ck_named")
WHOLE_TABLE = "reads companies while it holds up writes to companies"
PLANTED = {
    "an index": (
        [migrations.AddIndex("Company", models.Index(fields=["name"], name="ix_name"))],
        WHOLE_TABLE,
    ),
    "a constraint that is checked under its lock": (
        [AddConstraintNotValid("Company", NAMED), ValidateConstraint("Company", NAMED.name)],
        WHOLE_TABLE,
    ),
    "a column that is filled under its lock": (
        [*next_release.steps()[0][1], migrations.RunPython(next_release.fill_tags)],
        "reads users while it holds up writes to users",
    ),
    "a change of rows": (
        [migrations.RunSQL("UPDATE users SET email = '' WHERE phone > ''")],
        "changes rows of users in one transaction",
    ),
    "a longer column": (
        [migrations.RunSQL("ALTER TABLE companies ALTER name TYPE varchar(500)")],
        "changes the type of companies.name",
    ),
    "a dropped key": (
        [migrations.RunSQL("ALTER TABLE counters DROP CONSTRAINT counters_pkey")],
        "takes away counters_pkey",
    ),
    "no more choices": (
        [migrations.AlterField("Proof", "shows", models.CharField(max_length=16))],
        "lets proofs.shows hold anything",
    ),
    "a default that only Python knows": (
        [migrations.AddField("Counter", "tag", models.TextField(default=""))],
        "needs a value for counters.tag, which the release does not give",
    ),
    "a renamed column": (
        [migrations.RunSQL("ALTER TABLE companies RENAME time_zone TO zone")],
        "takes away companies.time_zone",
    ),
    "a null that is new": (
        [migrations.RunSQL("ALTER TABLE companies ALTER name DROP NOT NULL")],
        "changes whether companies.name may be null",
    ),
    "a dropped function": (
        [migrations.RunSQL("DROP FUNCTION database_identity")],
        "takes away database_identity()",
    ),
    "two tables": (
        [migrations.RunSQL(f"ALTER TABLE {name} ADD tag text") for name in ("users", "companies")],
        "holds up the readers of several tables at once: companies, users",
    ),
    "a new role": (
        [NEW_ROLE, migrations.RunSQL(f"ALTER TABLE company_invitations DROP {ROLE_CHECK}")],
        "lets company_invitations.role hold 'tutor', a new value",
    ),
}


@pytest.mark.parametrize(("operations", "fault"), PLANTED.values(), ids=PLANTED)
def test_a_planted_break_of_the_rule_is_named(use_copy, operations, fault):
    use_copy("pin")
    assert fault in faults_of((True, operations))


def test_planted_breaks_outside_a_transaction_are_named(use_copy, agent):
    use_copy("pin")
    planted = [
        "ALTER TABLE users ADD tag text",
        "VACUUM FULL counters",
        *(f"CREATE INDEX CONCURRENTLY ix_{n} ON counters (value)" for n in range(2)),
        "UPDATE agent_cards SET end_reason = 'Retired'",
    ]
    assert faults_of((False, [migrations.RunSQL(sql) for sql in planted])) == [
        "changes several indexes, so it cannot go on after an interruption",
        "locks users, and is not atomic, so it cannot be tried again",
        "reads all of agent_cards to change rows of access_changes, agent_cards",
        "runs a statement that takes no transaction, and is not concurrent",
        "lets agent_cards.end_reason hold 'Retired', a new value",
    ]


@pytest.mark.slow
def test_what_the_manual_advises_keeps_the_rule(use_copy, agent):
    use_copy("pin")
    not_yet = models.CheckConstraint(condition=~models.Q(role="tutor"), name="ck_no_tutor_yet")
    learns_a_role = (True, [NEW_ROLE, AddConstraintNotValid("Invitation", not_yet)])

    assert faults_of(*next_release.steps(), learns_a_role) == []
    assert db.query("SELECT DISTINCT tag FROM users") == [("old",)]


@pytest.mark.slow
def test_migrate_gives_way_while_a_table_is_in_use_and_tries_again(use_copy):
    """The admin's table is made anew. Its foreign key, which Django adds last, locks `users`."""
    url, said = use_copy("pin"), StringIO()
    db.query("DROP TABLE django_admin_log; DELETE FROM django_migrations WHERE app = 'admin'")
    migrate = partial(call_command, "migrate", "admin", verbosity=0, stderr=said)
    with ThreadPoolExecutor(1) as pool, psycopg.connect(url, application_name="a job") as writer:
        writer.execute("DELETE FROM users")
        with pytest.raises(CommandError, match=r"in use.*\(a job\).*again later"):
            migrate(give_up_after=0)
        migrating = pool.submit(db.apart, migrate)
        until(lambda: "Trying again" in said.getvalue() or migrating.done())

        assert db.query("DELETE FROM users RETURNING id") == []

    migrating.result()
    assert db.query("SELECT count(*) FROM django_admin_log") == [(0,)]


def test_an_audit_entry_and_a_notice_of_the_next_release_can_be_read(
    agency, agent, head, pipeline, sms
):
    dismiss(agency, agent)
    pipeline.drain()
    with triggers_off():
        AuditEntry.objects.update(action="badge.given")
    Notification.objects.update(template="agent.badged", count=1)

    log = Api(head).get(f"companies/{agency.id}/audit-log").json()["results"]
    notices = Api(agent).get("me/notifications").json()["results"]
    deliver_next()

    assert {entry["text"] for entry in log} == {"badge.given"}
    assert {notice["text"] for notice in notices} == {f"There is news from {agency.name}."}
    assert sms.requests == []
    assert Delivery.objects.exclude(error="").get().status == "Queued"


@pytest.mark.slow
def test_prepared_statements_outlive_new_columns(use_copy, agency):
    url, at_once = use_copy("pin"), {"server_side_binding": True, "prepare_threshold": 0}
    with mock.patch.dict(connection.settings_dict["OPTIONS"], at_once):
        dismiss(agency, hire(agency))
        with psycopg.connect(url) as migrating:
            for model in apps.get_models():
                migrating.execute(f"ALTER TABLE {model._meta.db_table} ADD tag text")

        assert dismiss(agency, hire(agency)).status == "Left"
