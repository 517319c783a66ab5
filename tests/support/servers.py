import os
import secrets
import shutil
import tempfile
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import psycopg
import pytest
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction

from memberships.lib import encryption
from outbox import db, installation
from outbox.models import Installation
from pin_identity import gate
from pin_identity.local import programs
from pin_identity.local.postgres import Postgres
from tests.support.waiting import until

KEY = settings.SECRET_KEY


@contextmanager
def open_folder():
    """A temporary folder that PostgreSQL's own account can enter, which pytest's is not."""
    folder = Path(tempfile.mkdtemp(prefix="pin test "))
    folder.chmod(0o711)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


@contextmanager
def postgres(**parameters):
    with open_folder() as folder:
        server = Postgres(folder / "data", secrets.token_hex(8), programs.free_port(), **parameters)
        server.start()
        try:
            yield server
        finally:
            server.stop("immediate")


def connect_django(server):
    connection.close()
    connection.settings_dict.update(
        NAME="pin", USER="pin", PASSWORD=server.password, HOST=server.host, PORT=server.port
    )
    call_command("migrate", verbosity=0)
    installation.headers.cache_clear()
    installation.headers()
    gate.check()


def end_other_connections():
    ended = db.query(
        "SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity"
        " WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
    )
    left = "SELECT FROM pg_stat_activity WHERE pid = ANY(%s)"
    until(lambda: not db.query(left, [[pid for pid, _ in ended]]))


def copy_database(server, source, target):
    connection.close()
    with psycopg.connect(server.url.removesuffix("pin") + "postgres", autocommit=True) as admin:
        admin.execute(f"DROP DATABASE IF EXISTS {target} WITH (FORCE)")
        admin.execute(f"CREATE DATABASE {target} TEMPLATE {source}")
    installation.headers.cache_clear()


# Deleting is far quicker than truncating, but it leaves dead rows and the planner's statistics,
# and after a test with thousands of rows those slow down every later one.
_WORN = """
    SELECT FROM pg_class
    WHERE oid = ANY(%s::regclass[]) AND (reltuples > 0 OR pg_relation_size(oid) > 256 * 1024)
"""


def empty_database():
    """But for the signing key, which takes a tenth of a second to make, and the life."""
    tables = {model._meta.db_table for model in apps.get_models()} - {"signing_keys", "outbox_life"}
    with triggers_off():
        if db.query(_WORN, [list(tables)]):
            db.query(f"TRUNCATE {', '.join(tables)} CASCADE")
            db.query(
                "DELETE FROM pg_statistic WHERE starelid = ANY(%s::regclass[])", [list(tables)]
            )
        else:
            db.query(";".join(f"DELETE FROM {table}" for table in tables))
        installation.adopt_database()
        as_new = {"recovered_at": None, "record_lost_at": None, "is_muted": False}
        Installation.objects.update(secret_key=encryption.fingerprint(KEY), **as_new)
    shutil.rmtree(settings.PIN_JOURNAL_DIR, ignore_errors=True)


@contextmanager
def triggers_off():
    """For doing what the database forbids: emptying tables, and planting damage."""
    with transaction.atomic():
        db.query("SET LOCAL session_replication_role = replica")
        yield


def script(sql, params=()):
    """Several statements at once, which the server takes only with their values written in."""
    with connection.cursor() as cursor:
        cursor.execute(connection.ops.compose_sql(sql, params))


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def give_cards():
    """For memberships that were put in by SQL, as the migration gives them."""
    fill = import_module("memberships.migrations.0006_cards_for_history").CARDS
    missing = "SELECT id FROM agent_memberships EXCEPT SELECT membership_id FROM agent_cards"
    db.query(f"{fill} WHERE m.id IN ({missing})")
