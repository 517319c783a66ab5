import threading

import pytest
from django.db import connection

from memberships.models import Card
from outbox import db
from outbox.workers import Worker
from tests.factories import hire
from tests.support.api import Api


@pytest.fixture
def prepared():
    """As `PIN_PREPARED_STATEMENTS` sets the connection up."""
    options = connection.settings_dict["OPTIONS"]
    connection.close()
    connection.settings_dict["OPTIONS"] = options | {
        "server_side_binding": True,
        "prepare_threshold": 2,
    }
    listed = "SELECT statement FROM pg_prepared_statements"
    yield lambda: " ".join(sql for (sql,) in db.query(listed))
    connection.close()
    connection.settings_dict["OPTIONS"] = options


def test_writes_and_the_check_are_prepared_and_lists_are_not(prepared, agency, head, pipeline):
    agents = [hire(agency) for _ in range(4)]
    pipeline.drain()
    connection.close()
    for _ in agents:
        assert Api(head).get(f"/api/v1/companies/{agency.id}/agents").status_code == 200
    assert "agent_cards" not in prepared()

    for api in map(Api, agents):
        assert api.get("/api/v1/access/check", {"permission": "catalog.view"}).status_code == 204
        assert api.post("/api/v1/me/agency-membership/leave", {}).status_code == 200
    assert "withheld_in" in prepared()
    assert 'UPDATE "agent_cards"' in prepared()


def test_a_workers_statements_are_not(prepared):
    stop, seen = threading.Event(), []

    def step():
        Card.objects.filter(office="a").count()
        seen.append(prepared())
        if len(seen) == 5:
            stop.set()
        return 1

    Worker("test", step).run(stop)

    assert "agent_cards" not in seen[-1]
