import threading

import pytest
from django.db import connection

from memberships.models import Card
from outbox import db
from outbox.workers import Worker
from tests.support.api import Api, ok


@pytest.fixture
def prepared():
    """As `PIN_PREPARED_STATEMENTS` sets the connection up."""
    options = connection.settings_dict["OPTIONS"]
    connection.close()
    connection.settings_dict["OPTIONS"] = options | {
        "server_side_binding": True,
        "prepare_threshold": 2,
    }
    yield
    connection.close()
    connection.settings_dict["OPTIONS"] = options


def is_prepared(work):
    """Whether doing it again and again runs any prepared statement that reads a table."""
    connection.close()
    for _ in range(4):
        work()
    listed = "SELECT FROM pg_prepared_statements WHERE statement NOT LIKE '%%set_config%%'"
    return bool(db.query(listed))


def test_writes_and_the_check_are_prepared_and_lists_are_not(prepared, agency, head):
    api, names = Api(head), iter("abcd")
    assert is_prepared(lambda: ok(api.patch("me", {"fullName": next(names)})))
    assert is_prepared(lambda: ok(api.get("access/check?permission=catalog.view"), 204))
    assert not is_prepared(lambda: ok(api.get(f"companies/{agency.id}/agents")))


def test_a_workers_statements_are_not(prepared):
    stop, seen = threading.Event(), []

    def step():
        seen.append(is_prepared(Card.objects.count))
        stop.set()
        return 1

    Worker("test", step).run(stop)

    assert (seen, is_prepared(Card.objects.count)) == ([False], True)
