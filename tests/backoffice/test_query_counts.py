import json
from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext

from memberships.backoffice.base.components import url
from memberships.operations.import_history import Period, import_history
from outbox import db
from tests.support.factories import (
    dismiss,
    hire,
    invited,
    office_manager,
    open_deal,
    schedule,
    win_deal,
)
from tests.support.pages import every_page, every_url, furnished
from tests.support.pinned_queries import PINNED
from tests.support.servers import give_cards, triggers_off
from tests.support.sign_in import signed_in

# The real operations would take most of a minute to hire so many.
CROWD = """
    WITH agents AS (
        INSERT INTO users
            (id, password, phone, full_name, type, company_id, version, access_version)
        SELECT gen_random_uuid(), '!', '+7995' || lpad(n::text, 7, '0'), 'Agent ' || n, 'Agent',
            %(agency)s, 1, 1
        FROM generate_series(1, 20000) n
        RETURNING id
    ), roles AS (
        INSERT INTO role_assignments (user_id, role, scope, company_id)
        SELECT id, 'agent', 'Organization', %(agency)s FROM agents
    )
    INSERT INTO agent_memberships
        (id, agent_user_id, company_id, status, joined_at, created_at, updated_at, version)
    SELECT gen_random_uuid(), id, %(agency)s, 'Active', %(joined)s, now(), now(), 1 FROM agents
"""


def counts(clients, world):
    """Each page as the first of the clients who can open it."""
    found, pages = {}, every_page(world)
    for client in clients:
        client.get(url("home", world.agency.id))  # The session then remembers the agency.
        for name in [name for name in pages if name not in found]:
            with CaptureQueriesContext(connection) as captured:
                status = client.get(pages[name]).status_code
            if status == 200 and captured:
                found[name] = len(captured)
    return found


def test_each_page_runs_a_fixed_number_of_queries(pipeline, operator):
    world = furnished("Marker")
    agency, head, by_operator = world.agency, signed_in(world.agency.head), signed_in(operator)
    pipeline.deliver()
    small = counts([head, by_operator], world)

    joined = db.now() - timedelta(days=40)
    periods = [Period(n + 1, f"+7996{n:07}", f"Agent {n}", joined, None, None) for n in range(200)]
    for number in range(5):
        win_deal(agency, world.agent)
        open_deal(agency, world.agent)
        invited(agency, f"+7999123450{number}")
        office_manager(agency)
        schedule(agency, hire(agency))
        dismiss(agency, hire(agency))
    pipeline.deliver()
    import_history(company_id=agency.id, periods=periods)
    with triggers_off():
        db.query(CROWD, {"agency": agency.id, "joined": joined})
        give_cards()
    db.query("ANALYZE")

    large = counts([head, by_operator], world)
    assert small == PINNED, json.dumps(small)
    assert large.keys() == PINNED.keys()
    assert {name: count for name, count in large.items() if count > small[name]} == {}
    assert len(head.get(dict(every_url(world))["colleagues"]).json()["results"]) == 20
    assert "Agent 1" not in head.get(dict(every_url(world))["terminate"]).text
