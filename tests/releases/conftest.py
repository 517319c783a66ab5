import pytest
from django.db import connection

from outbox import installation
from tests.support.servers import copy_database


@pytest.fixture
def use_copy(postgres):
    """Points Django at a new database, made from this template."""

    def use(template):
        copy_database(postgres, template, "upgraded")
        connection.settings_dict["NAME"] = "upgraded"
        return postgres.url.removesuffix("pin") + "upgraded"

    yield use
    connection.close()
    connection.settings_dict["NAME"] = "pin"
    installation.headers.cache_clear()
