from django.db import migrations

# A leaver's card keeps the number that they had then: the first one that they gave up afterwards.
CARDS = """
    INSERT INTO agent_cards (
        id, company_id, membership_id, agent_user_id, full_name, name_is_set, phone,
        personnel_number, office, note, end_reason, is_mistake, is_withdrawn,
        listed_from, listed_until, listed_reason
    )
    SELECT gen_random_uuid(), m.company_id, m.id, u.id, u.full_name, false,
        coalesce((
            SELECT data->>'oldPhone' FROM audit_log
            WHERE subject_id = u.id AND action = 'user.phone_changed' AND at > m.left_at
            ORDER BY id LIMIT 1
        ), u.phone),
        '', '', '', '', false, false, m.joined_at, m.left_at, coalesce(m.leave_reason, '')
    FROM agent_memberships m JOIN users u ON u.id = m.agent_user_id
"""
FORMER_MANAGERS = """
    INSERT INTO former_managers (company_id, user_id, full_name, phone, left_at)
    SELECT entry.company_id, u.id, u.full_name, u.phone, max(at)
    FROM audit_log entry JOIN users u ON u.id = entry.subject_id
    WHERE action = 'manager.removed' AND NOT EXISTS (
        SELECT FROM agent_memberships m
        WHERE (m.agent_user_id, m.company_id) = (u.id, entry.company_id)
          AND tstzrange(m.joined_at, m.left_at) @> entry.at
    )
    GROUP BY entry.company_id, u.id
"""


class Migration(migrations.Migration):
    dependencies = [("memberships", "0005_working_life")]

    operations = [
        # For the reason in 0003_no_parallel_scans.
        migrations.RunSQL(
            "ALTER TABLE agent_cards SET (parallel_workers = 0)", migrations.RunSQL.noop
        ),
        migrations.RunSQL(CARDS, "DELETE FROM agent_cards"),
        migrations.RunSQL(FORMER_MANAGERS, "DELETE FROM former_managers"),
        migrations.RunSQL("ANALYZE agent_cards", migrations.RunSQL.noop),
    ]
