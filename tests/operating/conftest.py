import psycopg
import pytest
from django.db import connection

from outbox import installation
from outbox.models import Life


@pytest.fixture
def copy(postgres):
    """Like a dump, a copy has an identity of its own."""

    def copy(source, target):
        connection.close()
        with psycopg.connect(
            postgres.url.removesuffix("pin") + "postgres", autocommit=True
        ) as admin:
            admin.execute(f"DROP DATABASE IF EXISTS {target} WITH (FORCE)")
            admin.execute(f"CREATE DATABASE {target} TEMPLATE {source}")
        installation.headers.cache_clear()

    return copy


@pytest.fixture
def roll_back_the_disk(copy):
    """Back to the copy named `backup`, as a snapshot does it: the identity stays."""

    def roll_back():
        copy("backup", "pin")
        installation.adopt_database()
        Life.objects.update(server_started_at="2020-01-01T00:00Z")

    return roll_back
