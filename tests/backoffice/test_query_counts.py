from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext

from memberships.operations.import_history import Period, import_history
from outbox import db
from tests.backoffice.conftest import signed_in
from tests.backoffice.pages import every_url, furnished
from tests.factories import dismiss, hire, invited, office_manager, open_deal, schedule, win_deal
from tests.support.servers import give_cards, triggers_off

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
PINNED = {
    "login": 3,
    "forgot_password": 3,
    "set_password": 3,
    "password_change": 4,
    "agent": 11,
    "colleagues": 5,
    "terminate": 6,
    "cancel_termination": 5,
    "invite": 4,
    "resend_invitation": 5,
    "revoke_invitation": 5,
    "invite_list": 4,
    "appoint": 4,
    "password_link": 5,
    "remove_manager": 6,
    "settings": 4,
    "memberships_company_changelist": 6,
    "create_agency": 3,
    "suspend": 5,
    "reactivate": 5,
    "memberships_user_changelist": 5,
    "user": 8,
    "change_phone": 4,
    "block": 4,
    "unblock": 4,
    "lift_lockout": 4,
    "reassign": 5,
    "pay": 8,
    "adjust": 8,
    "notifications_notification_changelist": 8,
    "notifications_delivery_changelist": 7,
    "events": 15,
    "consumers_deadletter_changelist": 5,
    "retry_letter": 4,
    "discard_letter": 4,
    "index": 12,
    "memberships_membership_changelist": 7,
    "memberships_invitation_changelist": 7,
    "invitation_template": 4,
    "memberships_roleassignment_changelist": 6,
    "memberships_auditentry_changelist": 7,
    "crm_process_changelist": 6,
    "rewards_commission_changelist": 9,
}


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

    assert counts(by_operator, world) | counts(head, world) == small == PINNED
    assert len(head.get(dict(every_url(world))["colleagues"]).json()["results"]) == 20
    assert "Agent 1" not in head.get(dict(every_url(world))["terminate"]).text
