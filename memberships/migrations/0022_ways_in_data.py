from django.db import migrations

# The access check also reads an issuer's session, and whether a token's key has been withdrawn.
FACTS = """
    CREATE OR REPLACE FUNCTION access_facts(
        questions json, oidc_issuer text, key_fingerprint text
    )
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
                    (SELECT first_seen_at FROM outside_sessions WHERE id = asked.session_id),
                    CASE WHEN asked.company_id IS NULL THEN ARRAY(
                        SELECT role FROM role_assignments WHERE user_id = holder.id
                    ) ELSE ARRAY(
                        SELECT role FROM live_roles()
                        WHERE user_id = holder.id AND company_id = asked.company_id
                    ) END AS roles,
                    (SELECT requires_second_factor FROM companies WHERE id = asked.company_id)
                FROM json_to_recordset(questions) AS asked (
                    number integer, user_id uuid, sign_in_id uuid, kid text, subject text,
                    session_id uuid, company_id uuid
                )
                JOIN users holder ON holder.id = coalesce(asked.user_id, (
                    SELECT user_id FROM outside_links
                    WHERE issuer = oidc_issuer AND subject = asked.subject
                ))
                WHERE NOT EXISTS (SELECT FROM ended_sign_ins WHERE id = asked.sign_in_id)
                  AND (asked.kid IS NULL OR EXISTS (SELECT FROM signing_keys WHERE kid = asked.kid))
            ) facts
        );
    END $$
"""

# An operator's link was made by hand. Any other that is not by id may have been made by a phone.
LINKS = """
    UPDATE outside_links SET is_by_phone = false FROM users
    WHERE users.id = user_id AND (is_superuser OR lower(subject) = users.id::text)
"""

# What was written under a number belongs to the first person who gave that number up afterwards.
GIVEN_UP = """
    SELECT subject_id FROM audit_log
    WHERE action = 'user.phone_changed' AND data ? 'oldPhone'
      AND data -> 'oldPhone' = to_jsonb(written.phone) AND at > written.{moment}
    ORDER BY id LIMIT 1
"""
OLD_PHONES = """
    SELECT data ->> 'oldPhone' FROM audit_log WHERE data ? 'oldPhone' AND data ->> 'oldPhone' <> ''
"""
HOLDERS = [
    f"""
    UPDATE company_invitations written SET former_holder_id = CASE
        WHEN status IN ('Accepted', 'Declined') THEN (
            SELECT id FROM users WHERE id = updated_by_user_id AND users.phone <> written.phone
        )
        ELSE ({GIVEN_UP.format(moment="created_at")})
    END
    WHERE reinstates_id IS NULL AND phone IN ({OLD_PHONES})
    """,
    """
    UPDATE company_invitations SET expires_at = least(expires_at, now())
    WHERE status = 'Pending' AND former_holder_id IS NOT NULL
    """,
    f"""
    UPDATE agent_cards written SET former_holder_id = ({GIVEN_UP.format(moment="listed_from")})
    WHERE agent_user_id IS NULL AND phone IN ({OLD_PHONES})
    """,
]


class Migration(migrations.Migration):
    dependencies = [("memberships", "0021_ways_in")]

    operations = [migrations.RunSQL([FACTS, LINKS, *HOLDERS], migrations.RunSQL.noop)]
