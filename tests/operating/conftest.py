from functools import partial

import pytest

from outbox import installation
from outbox.models import Life
from tests.support.servers import copy_database


@pytest.fixture
def copy(postgres):
    """Like a dump, a copy has an identity of its own."""
    return partial(copy_database, postgres)


@pytest.fixture
def roll_back_the_disk(copy):
    """Back to the copy named `backup`, as a snapshot does it: the identity stays."""

    def roll_back():
        copy("backup", "pin")
        installation.adopt_database()
        Life.objects.update(server_started_at="2020-01-01T00:00Z")

    return roll_back
