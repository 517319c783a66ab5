import os
import secrets
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from django.db import transaction

from outbox import db
from pin_identity.local import programs
from pin_identity.local.postgres import Postgres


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


@contextmanager
def triggers_off():
    """For doing what the database forbids: emptying tables, and planting damage."""
    with transaction.atomic():
        db.query("SET LOCAL session_replication_role = replica")
        yield


def wipe(tables):
    with triggers_off():
        db.query(";".join(f"DELETE FROM {table}" for table in tables))


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
