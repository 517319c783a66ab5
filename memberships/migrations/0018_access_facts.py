from django.db import migrations

# It reads what the access check needs for many callers at once, and decides nothing. As PL/pgSQL
# its plan is kept by the server, which needs no prepared statement and so passes any pooler. That
# plan must suit full tables even if it is made for empty ones, so it may only look rows up by key.
FACTS = """
    CREATE FUNCTION access_facts(questions json, oidc_issuer text, key_fingerprint text)
    RETURNS json LANGUAGE plpgsql STABLE
    SET plan_cache_mode = force_generic_plan SET jit = off SET lock_timeout = '2s'
    SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off
    AS $$
    BEGIN
        IF NOT EXISTS (
            SELECT FROM outbox_life
            WHERE database = database_identity() AND secret_key = key_fingerprint
        ) THEN
            RETURN '[]';
        END IF;
        RETURN (
            SELECT coalesce(json_agg(facts), '[]') FROM (
                SELECT asked.number, holder.id, holder.password, holder.phone, holder.status,
                    holder.is_superuser, holder.signed_out_at, holder.has_second_factor,
                    holder.is_key,
                    CASE WHEN asked.company_id IS NULL THEN ARRAY(
                        SELECT role FROM role_assignments WHERE user_id = holder.id
                    ) ELSE ARRAY(
                        SELECT role FROM live_roles()
                        WHERE user_id = holder.id AND company_id = asked.company_id
                    ) END AS roles,
                    (SELECT requires_second_factor FROM companies WHERE id = asked.company_id)
                FROM json_to_recordset(questions) AS asked (
                    number integer, user_id uuid, sign_in_id uuid, subject text, company_id uuid
                )
                JOIN users holder ON holder.id = coalesce(asked.user_id, (
                    SELECT user_id FROM outside_links
                    WHERE issuer = oidc_issuer AND subject = asked.subject
                ))
                WHERE NOT EXISTS (SELECT FROM ended_sign_ins WHERE id = asked.sign_in_id)
            ) facts
        );
    END $$
"""


class Migration(migrations.Migration):
    dependencies = [("memberships", "0017_forget_typed_secrets"), ("outbox", "0004_safe_defaults")]

    operations = [migrations.RunSQL(FACTS, "DROP FUNCTION access_facts")]
