import json
from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext

from memberships.backoffice.components import url
from memberships.operations.import_history import Period, import_history
from outbox import db
from tests.backoffice.conftest import signed_in
from tests.backoffice.pages import every_page, every_url, furnished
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
    "password_change": 3,
    "account": 3,
    "second_factor": 9,
    "sign_out_everywhere": 3,
    "invitation_template": 3,
    "home": 14,
    "team": 8,
    "card": 6,
    "delete_card": 5,
    "pause": 12,
    "resume": 9,
    "reinstate": 10,
    "invitations": 7,
    "managers": 7,
    "audit_log": 7,
    "agent": 16,
    "colleagues": 6,
    "terminate": 13,
    "cancel_termination": 7,
    "terminate_many": 12,
    "invite": 4,
    "resend_invitation": 5,
    "revoke_invitation": 5,
    "invite_list": 5,
    "import_result": 9,
    "import_columns": 5,
    "import_preview": 7,
    "import_discard": 5,
    "import_cancel": 7,
    "appoint": 7,
    "password_link": 5,
    "remove_manager": 7,
    "settings": 4,
    "keys": 6,
    "new_key": 4,
    "revoke_key": 5,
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
    "reset_factor": 4,
    "erase": 6,
    "platform_log": 6,
    "events": 19,
    "consumers_deadletter_changelist": 5,
    "retry_letter": 4,
    "discard_letter": 4,
    "work": 12,
    "reassign_many": 11,
    "reassign": 11,
    "commissions": 10,
    "pay_many": 8,
    "pay": 8,
    "cancel_payment": 8,
    "adjust": 8,
    "refund": 8,
    "balances": 8,
    "statement": 10,
    "notifications_notification_changelist": 7,
    "notifications_delivery_changelist": 7,
    "webhooks": 5,
    "webhook": 7,
    "test_webhook": 5,
    "switch_on_webhook": 5,
    "renew_webhook": 5,
    "delete_webhook": 5,
    "resend_webhook": 5,
    "add_webhook": 4,
    "platform_webhooks": 4,
    "platform_add_webhook": 3,
    "former agent": 10,
}


def counts(client, world):
    found = {}
    client.get(url("home", world.agency.id))  # The session then remembers the agency.
    for name, address in every_page(world).items():
        with CaptureQueriesContext(connection) as captured:
            status = client.get(address).status_code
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

    large = counts(by_operator, world) | counts(head, world)
    assert small == PINNED, json.dumps(small)
    assert large.keys() == PINNED.keys()
    assert {name: count for name, count in large.items() if count > small[name]} == {}
    assert len(head.get(dict(every_url(world))["colleagues"]).json()["results"]) == 20
    assert "Agent 1" not in head.get(dict(every_url(world))["terminate"]).text
