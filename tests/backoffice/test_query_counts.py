import json
from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext

from memberships.backoffice.base.components import url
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
    "login": 10,
    "forgot_password": 7,
    "set_password": 7,
    "password_change": 5,
    "account": 5,
    "second_factor": 11,
    "recovery_codes": 5,
    "sign_out_everywhere": 5,
    "invitation_template": 4,
    "home": 26,
    "team": 10,
    "card": 8,
    "delete_card": 6,
    "pause": 14,
    "change_pause": 10,
    "resume": 10,
    "reinstate": 15,
    "invitations": 9,
    "join_requests": 10,
    "approve_request": 12,
    "decline_request": 9,
    "join_links": 7,
    "new_join_link": 6,
    "join_link": 6,
    "revoke_join_link": 6,
    "offices": 10,
    "add_office": 5,
    "rename_office": 6,
    "close_office": 11,
    "merge_office": 7,
    "transfer": 8,
    "managers": 8,
    "audit_log": 10,
    "agent": 22,
    "colleagues": 7,
    "terminate": 17,
    "cancel_termination": 9,
    "successors": 18,
    "items": 9,
    "exit": 13,
    "exits": 13,
    "dismiss_line": 6,
    "exit_list": 10,
    "terminate_many": 16,
    "invite": 7,
    "resend_invitation": 6,
    "revoke_invitation": 6,
    "invite_list": 6,
    "import_result": 13,
    "import_reading": 6,
    "import_columns": 8,
    "import_preview": 12,
    "import_terminate": 21,
    "import_discard": 6,
    "import_cancel": 9,
    "appoint": 10,
    "password_link": 6,
    "remove_manager": 8,
    "export": 6,
    "settings": 5,
    "confirm_restore": 5,
    "keys": 7,
    "new_key": 5,
    "revoke_key": 6,
    "work": 14,
    "reassign_many": 12,
    "reassign": 12,
    "commissions": 14,
    "pay_many": 10,
    "pay": 10,
    "cancel_payment": 9,
    "adjust": 10,
    "refund": 9,
    "balances": 12,
    "statement": 11,
    "notifications_notification_changelist": 9,
    "webhooks": 9,
    "webhook": 16,
    "retry_webhook": 6,
    "test_webhook": 6,
    "switch_on_webhook": 7,
    "renew_webhook": 6,
    "delete_webhook": 6,
    "resend_webhook": 7,
    "add_webhook": 5,
    "coming exit": 17,
    "former agent": 14,
    "memberships_company_changelist": 9,
    "create_agency": 6,
    "suspend": 7,
    "reactivate": 7,
    "close_agency": 7,
    "reopen_agency": 7,
    "memberships_user_changelist": 8,
    "user": 11,
    "change_phone": 7,
    "block": 7,
    "unblock": 7,
    "lift_lockout": 7,
    "reset_factor": 7,
    "erase": 9,
    "platform_log": 10,
    "events": 23,
    "consumers_deadletter_changelist": 8,
    "retry_letter": 7,
    "discard_letter": 7,
    "notifications_delivery_changelist": 12,
    "platform_webhooks": 7,
    "platform_add_webhook": 6,
}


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
