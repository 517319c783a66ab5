"""A platform of any size, written straight into the tables."""

from contextlib import contextmanager

from memberships.operations.shared.office_list import OfficeList
from outbox import db
from tests.support import servers

ABSENT_NAME = "Ольга"
"""Common on the platform, and on no card of the measured agency."""

# Each agent has four past memberships and an Active one. A tenth of them all are in the measured
# agency, and the rest in agencies of about 500. Four share a surname; one in 20, a first name.
# Their last two periods, and all in the measured agency, have a deal: live, or won at the exit.
_GROW = """
    CREATE TEMP TABLE grown ON COMMIT DROP AS
    SELECT n, md5('agent' || n)::uuid AS agent, period,
        now() - (5 - period) * interval '300 days' - random() * interval '90 days' AS joined_at,
        CASE WHEN (n / 7 + period) %% 10 = 0 THEN %(agency)s::uuid
            ELSE md5('agency' || (n / 100 * 100 + period * 20))::uuid END AS company
    FROM generate_series(%(first)s, %(last)s) n, generate_series(0, 4) period;

    INSERT INTO companies (id, name, type)
    SELECT DISTINCT company, 'Agency', 'Agency' FROM grown ON CONFLICT DO NOTHING;
    INSERT INTO users (id, password, phone, full_name, type, company_id, version, access_version)
    SELECT agent, '!', '+7995' || lpad(n::text, 7, '0'), concat(
        translate(left(md5((n / 4)::text), 7), '0123456789abcdef', 'абвгдежзиклмнопр'), 'ов ',
        (%(names)s::text[])[1 + n / 3 %% 20]
    ), 'Agent', company, 1, 1 FROM grown WHERE period = 4;
    INSERT INTO role_assignments (user_id, role, scope, company_id)
    SELECT agent, 'agent', 'Organization', company FROM grown WHERE period = 4;
    INSERT INTO agent_memberships (id, agent_user_id, company_id, status, leave_reason, joined_at,
        left_at, created_at, updated_at, version)
    SELECT gen_random_uuid(), agent, company, CASE period WHEN 4 THEN 'Active' ELSE 'Left' END,
        CASE WHEN period < 4 THEN 'SelfLeave' END, joined_at,
        CASE WHEN period < 4 THEN joined_at + interval '200 days' END, now(), now(), 1
    FROM grown ORDER BY joined_at;

    CREATE TEMP TABLE periods ON COMMIT DROP AS
    SELECT id, agent_user_id AS agent, company_id AS company, joined_at, left_at
    FROM agent_memberships WHERE agent_user_id IN (SELECT agent FROM grown) AND (
        company_id = %(agency)s OR joined_at > now() - interval '690 days'
    ) ORDER BY joined_at;
    INSERT INTO crm_processes (id, kind, title, status, origin_agency_company_id,
        origin_agent_user_id, created_at, participants_changed_at, closed_at, closing_executor_id)
    SELECT id, 'Deal', 'Flat', CASE WHEN left_at IS NULL THEN 'Active' ELSE 'Won' END, company,
        agent, joined_at, joined_at, left_at, CASE WHEN left_at IS NOT NULL THEN agent END
    FROM periods;
    INSERT INTO crm_participants (process_id, agent_user_id, membership_id, role, added_at)
    SELECT id, agent, id, 'Executor', joined_at FROM periods;
    INSERT INTO rewards_commissions (id, agent_user_id, company_id, membership_id, amount,
        closed_at, status)
    SELECT id, agent, company, id, 1000, left_at, 'Accrued' FROM periods WHERE left_at IS NOT NULL
"""
# The first agents are an office of their own, which does not grow with the agency.
_LABEL = """
    UPDATE agent_cards SET personnel_number = right(phone, 7),
        full_name = replace(full_name, %(absent)s, 'Ада'),
        (office_id, latest_office_id, office) = (
            SELECT id, id, name FROM offices WHERE offices.company_id = %(agency)s AND name = CASE
                WHEN phone <= '+79950002000' THEN %(first_office)s ELSE 'Office ' || right(phone, 1)
            END
        )
    WHERE company_id = %(agency)s AND office = ''
"""
FIRST_OFFICE = "First office"
_NAMES = "Анна Пётр Мария Илья Ольга Артём Вера Олег Нина Иван"
_NAMES += " Зоя Юрий Алла Глеб Инна Лев Яна Марк Ева Ким"


def grow(agency, first, last):
    """Add the agents with these numbers."""
    values = {"agency": agency.id, "first": first, "last": last, "names": _NAMES.split()}
    offices = OfficeList(agency.id)
    for name in [FIRST_OFFICE, *(f"Office {n}" for n in range(10))]:
        offices.named(name, db.now())
    with servers.triggers_off(), _indexed_afterwards():
        servers.script(_GROW, values)
        db.query("ANALYZE users, agent_memberships")
        servers.give_cards()
        servers.script(
            _LABEL, {"agency": agency.id, "absent": ABSENT_NAME, "first_office": FIRST_OFFICE}
        )
    db.query("VACUUM ANALYZE")
    db.query("CHECKPOINT")


@contextmanager
def _indexed_afterwards():
    """Building an index is several times as quick as filling it."""
    indexes = db.query(
        "SELECT indexname, indexdef FROM pg_indexes WHERE indexdef NOT LIKE 'CREATE UNIQUE%%'"
        " AND tablename = ANY(%s)",
        [["users", "agent_memberships", "agent_cards", "crm_processes", "crm_participants"]],
    )
    for name, _definition in indexes:
        db.query(f"DROP INDEX {name}")
    db.query("SET LOCAL maintenance_work_mem = '1GB'")
    yield
    for _name, definition in indexes:
        db.query(definition)
