from django.db import migrations

# Each is one SELECT in a STABLE function, so PostgreSQL plans it as a part of the query that uses it.
ROLES = """
    CREATE FUNCTION held_roles(moment timestamptz DEFAULT statement_timestamp())
    RETURNS TABLE (id bigint, user_id uuid, role varchar, company_id uuid, is_withheld boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
        SELECT held.id, held.user_id, held.role, held.company_id,
            EXISTS (
                SELECT FROM pauses pause
                WHERE pause.user_id = held.user_id AND pause.company_id = held.company_id
                  AND pause.status = 'Paused' AND (pause.until IS NULL OR pause.until > moment)
            ) OR EXISTS (
                SELECT FROM scheduled_terminations termination
                JOIN agent_memberships membership ON membership.id = termination.membership_id
                WHERE membership.agent_user_id = held.user_id AND membership.company_id = held.company_id
                  AND termination.status = 'Pending' AND termination.effective_at <= moment
            )
        FROM role_assignments held
    $$;

    CREATE FUNCTION live_roles(moment timestamptz DEFAULT statement_timestamp())
    RETURNS TABLE (id bigint, user_id uuid, role varchar, company_id uuid)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
        SELECT held.id, held.user_id, held.role, held.company_id
        FROM held_roles(moment) held JOIN users holder ON holder.id = held.user_id
        WHERE holder.status = 'Active' AND NOT held.is_withheld
    $$;
"""


class Migration(migrations.Migration):
    dependencies = [("memberships", "0012_large_agencies")]

    operations = [
        migrations.RunSQL(ROLES, "DROP FUNCTION live_roles, held_roles"),
        migrations.SeparateDatabaseAndState(  # The table keeps its name.
            state_operations=[migrations.RenameModel("OutsideLink", "OidcLink")]
        ),
    ]
