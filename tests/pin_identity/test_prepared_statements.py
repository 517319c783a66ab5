import threading

import pytest
from django.db import connection

from memberships.models import Card, Invitation
from memberships.operations.invite import invite_many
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

    assert seen == [False]
    assert is_prepared(Card.objects.count) is True


def test_a_list_may_have_more_values_than_one_statement_takes(prepared, agency, head):
    people = {f"+7996{n:07}": "" for n in range(4000)}
    invite_many(actor=head, company_id=agency.id, people=people)
    assert Invitation.objects.filter(status="Pending").count() == 4000
