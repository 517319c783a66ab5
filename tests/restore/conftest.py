from functools import partial

import pytest

from outbox import installation
from outbox.models import Installation
from tests.support.restore import recover
from tests.support.servers import copy_database


class Backup:
    def __init__(self, copy, pipeline):
        self._copy, self._pipeline = copy, pipeline

    def take(self):
        self._pipeline.drain()
        self._copy("pin", "backup")

    def restore(self):
        """What has happened is published first, and the restored database is recovered."""
        self._pipeline.publisher.publish()
        self._copy("backup", "pin")
        recover()


@pytest.fixture
def copy(postgres):
    """Like a dump, a copy has an identity of its own."""
    return partial(copy_database, postgres)


@pytest.fixture
def backup(any_transport, copy, pipeline):
    """A test that uses it runs with each record."""
    return Backup(copy, pipeline)


@pytest.fixture
def roll_back_the_disk(copy):
    """Back to the copy named `backup`, as a snapshot does it: the identity stays."""

    def roll_back():
        copy("backup", "pin")
        installation.adopt_database()
        Installation.objects.update(server_started_at="2020-01-01T00:00Z")

    return roll_back
