from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext

from memberships.operations.import_history import Period, import_history
from outbox import db
from tests.backoffice.conftest import signed_in
from tests.backoffice.pages import every_url, furnished
from tests.factories import dismiss, hire, invited, office_manager, open_deal, schedule, win_deal

PINNED = {}


def counts(client, world):
    found = {}
    for name, url in every_url(world):
        with CaptureQueriesContext(connection) as captured:
            status = client.get(url).status_code
        if status == 200 and captured:
            found[name] = len(captured)
    return found


def test_each_page_runs_a_fixed_number_of_queries(pipeline, operator):
    world = furnished("Marker")
    agency, head, by_operator = world.agency, signed_in(world.agency.head), signed_in(operator)
    pipeline.deliver()
    small = counts(by_operator, world) | counts(head, world)

    joined = db.now() - timedelta(days=40)
    periods = [
        Period(n + 1, f"+7996{n:07}", f"Agent {n}", joined, None, None) for n in range(20_000)
    ]
    for number in range(5):
        win_deal(agency, world.agent)
        open_deal(agency, world.agent)
        invited(agency, f"+7999123450{number}")
        office_manager(agency)
        schedule(agency, hire(agency))
        dismiss(agency, hire(agency))
    pipeline.deliver()
    import_history(company_id=agency.id, periods=periods)

    assert counts(by_operator, world) | counts(head, world) == small == PINNED
    assert len(head.get(dict(every_url(world))["colleagues"]).json()["results"]) == 20
    assert "Agent 1" not in head.get(dict(every_url(world))["terminate"]).text
