"""PostgreSQL itself refuses what the operations refuse."""

from functools import partial

import pytest
from django.db import IntegrityError, transaction

from memberships.errors import AlreadyInAgency, InvalidMembershipState
from memberships.operations.shared.atomic import operation
from outbox import db
from tests.support.factories import AgencyFactory, UserFactory, dismiss, hire, open_deal, win_deal
from tests.support.races import behind
from tests.support.servers import script

INSERT = """
    INSERT INTO agent_memberships
        (id, agent_user_id, company_id, status, joined_at, created_at, updated_at, version)
    VALUES (gen_random_uuid(), %({})s, %({})s, 'Active', now(), now(), now(), 1)
"""
JOIN = f"""{INSERT.format("free", "empty")};
    UPDATE role_assignments SET scope = 'Organization', company_id = %(empty)s
    WHERE user_id = %(free)s"""
ACTIVE = "UPDATE agent_memberships SET {} WHERE status = 'Active'"
END = "status = 'Left', left_at = now(), leave_reason = 'SelfLeave'"


@pytest.fixture
def ids(agency, agent, operator):
    dismiss(agency, hire(agency))
    suspended = AgencyFactory()
    db.query("UPDATE companies SET status = 'Suspended' WHERE id = %s", [suspended.id])
    return {
        "agent": agent.id,
        "agency": agency.id,
        "free": UserFactory().id,
        "investor": UserFactory(user_type="Investor").id,
        "empty": AgencyFactory().id,
        "developer": AgencyFactory(company_type="Developer").id,
        "suspended": suspended.id,
    }


def commit(sql, ids=()):
    with transaction.atomic():
        script(sql, ids)


@pytest.mark.parametrize(
    ("rule", "sql"),
    [
        ("ux_agent_memberships_active_agent_company", INSERT.format("agent", "agency")),
        ("am2", "DELETE FROM agent_memberships"),
        ("am2", "TRUNCATE agent_memberships CASCADE"),
        ("am2", "UPDATE agent_memberships SET version = 9 WHERE status = 'Left'"),
        ("am2", ACTIVE.format("joined_at = now()")),
        ("am2", ACTIVE.format("company_id = %(empty)s")),
        ("am2", ACTIVE.format("agent_user_id = %(free)s")),
        ("am2", ACTIVE.format("invitation_id = NULL")),
        ("am3", ACTIVE.format("status = 'Left'")),
        ("am3", ACTIVE.format("left_at = now()")),
        ("am3", ACTIVE.format("status = 'Left', left_at = now()")),
        ("am3", ACTIVE.format("status = 'Left', left_at = joined_at, leave_reason = 'SelfLeave'")),
        ("am4", INSERT.format("investor", "agency")),
        ("am4", "UPDATE users SET type = 'Investor' WHERE id = %(agent)s"),
        ("am5", INSERT.format("free", "developer")),
        ("am5", INSERT.format("free", "suspended")),
        ("am5", "UPDATE companies SET type = 'Developer' WHERE id = %(agency)s"),
        ("am6_mirror", "UPDATE users SET company_id = %(empty)s WHERE id = %(agent)s"),
        ("am6_mirror", ACTIVE.format(END)),
        ("am6_role", INSERT.format("free", "agency")),
        ("am6_role", "DELETE FROM role_assignments WHERE user_id = %(agent)s"),
        ("am6_role", "DELETE FROM role_assignments WHERE user_id = %(free)s"),
        ("append_only", "UPDATE audit_log SET action = 'other'"),
        ("append_only", "DELETE FROM audit_log"),
    ],
)
def test_raw_sql_cannot_break_an_invariant(ids, rule, sql):
    with pytest.raises(IntegrityError, match=rule):
        commit(sql, ids)


@pytest.mark.parametrize("join_first", [True, False])
@pytest.mark.parametrize(
    ("rule", "other"),
    [
        ("ux_agent_memberships_active", JOIN),
        (
            "am4",
            "UPDATE users SET type = 'Employee' WHERE id = %(free)s;"
            "DELETE FROM role_assignments WHERE user_id = %(free)s",
        ),
        ("am5", "UPDATE companies SET type = 'Developer' WHERE id = %(empty)s"),
    ],
)
def test_two_connections_cannot_break_one_between_them(ids, rule, other, join_first):
    first, second = (JOIN, other) if join_first else (other, JOIN)

    [outcome] = behind(partial(script, first, ids), partial(commit, second, ids))

    assert isinstance(outcome, IntegrityError)
    assert rule in str(outcome)


def test_a_join_cannot_pass_a_concurrent_suspension(ids):
    suspend = "UPDATE companies SET status = 'Suspended' WHERE id = %(empty)s"
    [outcome] = behind(partial(script, suspend, ids), partial(commit, JOIN, ids))
    assert "am5_company_is_active" in str(outcome)


def test_an_agency_cannot_be_selected_while_its_membership_ends(ids):
    commit(JOIN, ids)
    end = f"""UPDATE agent_memberships SET {END} WHERE agent_user_id = %(free)s;
        UPDATE role_assignments SET scope = 'Platform', company_id = NULL
        WHERE user_id = %(free)s"""
    select = "UPDATE users SET company_id = %(empty)s WHERE id = %(free)s"

    [outcome] = behind(partial(script, select, ids), partial(commit, end, ids))

    assert "am6_mirror_consistency" in str(outcome)


@pytest.mark.parametrize(
    ("error", "sql"),
    [
        (AlreadyInAgency, INSERT.format("agent", "agency")),
        (InvalidMembershipState, ACTIVE.format("status = 'Left'")),
    ],
)
def test_the_databases_refusal_becomes_the_specifications_error(ids, error, sql):
    with pytest.raises(error), operation():
        db.query(sql, ids)


@pytest.mark.parametrize(
    ("rule", "sql"),
    [
        ("origin_is_kept", "UPDATE crm_processes SET origin_agent_user_id = gen_random_uuid()"),
        ("origin_is_kept", "UPDATE crm_processes SET origin_agency_company_id = gen_random_uuid()"),
        ("has_executor", "UPDATE crm_participants SET removed_at = now()"),
        ("has_executor", "DELETE FROM crm_participants"),
        (
            "ux_crm_participants_sole",
            "INSERT INTO crm_participants (process_id, agent_user_id, role, added_at)"
            " SELECT id, gen_random_uuid(), 'Executor', now() FROM crm_processes",
        ),
        ("history_is_kept", "UPDATE rewards_commissions SET amount = 1"),
    ],
)
def test_raw_sql_cannot_orphan_a_deal_or_rewrite_its_history(agency, agent, pipeline, rule, sql):
    open_deal(agency, agent)
    win_deal(agency, agent)
    pipeline.drain()
    with pytest.raises(IntegrityError, match=rule):
        commit(sql)


def test_a_session_cannot_ask_for_the_triggers_to_be_ignored(ids):
    table = "agent_memberships"
    triggers = db.query("SELECT tgname FROM pg_trigger WHERE tgrelid = %s::regclass", [table])
    names = ",".join(f"{name},{table}:{name}" for (name,) in triggers)
    ignore = f"SET LOCAL pgtrigger.ignore = '{{{names}}}'"
    with pytest.raises(IntegrityError, match="am2"):
        commit(f"{ignore}; " + ACTIVE.format("joined_at = now()"))


def test_the_specifications_index_and_constraint_names_exist():
    names = db.query("SELECT relname FROM pg_class UNION SELECT conname FROM pg_constraint")
    assert {name for (name,) in names} >= {
        "fk_agent_memberships_user",
        "fk_agent_memberships_company",
        "ix_agent_memberships_user_id",
        "ix_agent_memberships_company_id",
        "ix_agent_memberships_joined_at",
    }
