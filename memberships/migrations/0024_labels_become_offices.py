from collections import Counter

from django.db import migrations

# The access check also reads the caller's office. It compares the agency as text, so that the plan
# finds the card by its owner, and never by reading all the agency's.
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
                    (
                        SELECT office_id FROM agent_cards WHERE agent_user_id = holder.id
                            AND company_id::text = asked.company_id::text AND listed_until IS NULL
                    ),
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

POSTINGS = """
    INSERT INTO office_postings (id, card_id, office_id, since, until, began_by, ended_by, version)
    SELECT gen_random_uuid(), card.id, office_id, least(listed_from, joined_at),
        coalesce(left_at, listed_until), 'Join',
        CASE WHEN listed_until IS NULL THEN '' ELSE 'Exit' END, 1
    FROM agent_cards card LEFT JOIN agent_memberships period ON period.id = membership_id
    WHERE office_id IS NOT NULL
"""
LATEST = """
    UPDATE agent_cards SET latest_office_id = due FROM (
        SELECT card.id, first_value(office_id) OVER (
            PARTITION BY card.company_id, coalesce(card.agent_user_id, card.id)
            ORDER BY is_mistake, joined_at DESC
        ) AS due
        FROM agent_cards card LEFT JOIN agent_memberships period ON period.id = membership_id
    ) latest
    WHERE latest.id = agent_cards.id AND due IS NOT NULL
"""
INVITATIONS = """
    UPDATE company_invitations sent SET office_id = latest_office_id
    FROM agent_cards card JOIN agent_memberships period ON period.id = card.membership_id
    WHERE latest_office_id IS NOT NULL AND sent.id = period.invitation_id
"""
REINSTATEMENTS = """
    UPDATE company_invitations sent SET office_id = card.office_id FROM agent_cards card
    WHERE card.membership_id = reinstates_id AND sent.status = 'Pending'
"""
IN_UTC = """to_char({} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')"""
EVENTS = f"""
    WITH told AS MATERIALIZED (
        SELECT gen_random_uuid() AS message_id, agent_user_id, since, json_build_object(
            'PostingId', posting.id, 'MembershipId', membership_id, 'AgentUserId', agent_user_id,
            'CompanyId', company_id, 'OfficeId', posting.office_id,
            'Since', {IN_UTC.format("since")}, 'Until', {IN_UTC.format("until")},
            'BeganBy', began_by, 'EndedBy', nullif(ended_by, ''), 'Version', version
        ) AS payload
        FROM office_postings posting JOIN agent_cards card ON card.id = card_id
        WHERE membership_id IS NOT NULL
    )
    INSERT INTO outbox_messages (message_id, topic, key, payload, headers, occurred_at)
    SELECT message_id, 'pin.identity.office-posting-changed.v1', agent_user_id, payload,
        jsonb_build_object(
            'MessageId', message_id, 'EventType', 'pin.identity.office-posting-changed',
            'ContractVersion', '1', 'OccurredAt', {IN_UTC.format("now()")}, 'Backfill', 'true',
            'Installation', installation, 'Life', life
        ), now()
    FROM told, outbox_life ORDER BY since
"""


def make_offices(apps, schema_editor):
    """Labels that differ only by case or spaces become one office, under the commonest of them."""
    Card, Invitation, Office = (
        apps.get_model("memberships", n) for n in ("Card", "Invitation", "Office")
    )
    pending = Invitation.objects.filter(status="Pending", card__has_key="office")
    labels = Counter(
        Card.objects.exclude(office_name="").values_list("company", "office_name").iterator()
    )
    labels.update((sent.company_id, sent.card["office"]) for sent in pending)
    offices = {}
    for (company_id, label), _count in sorted(labels.items(), key=lambda each: (-each[1], each[0])):
        office = None
        if key := "".join(label.lower().replace("ё", "е").split()):
            new = {"name": " ".join(label.split())}
            office = Office.objects.get_or_create(new, company_id=company_id, key=key)[0]
        offices[company_id, label] = office
        labelled = Card.objects.filter(company=company_id, office_name=label, office=None)
        labelled.update(office=office, office_name=office.name if office else "")
    for sent in pending:
        sent.office = offices[sent.company_id, sent.card.pop("office")]
        sent.save(update_fields=["office", "card"])
    for statement in (POSTINGS, LATEST, INVITATIONS, REINSTATEMENTS, EVENTS):
        schema_editor.execute(statement, None)


class Migration(migrations.Migration):
    dependencies = [("memberships", "0023_offices"), ("outbox", "0005_partition_ends")]

    operations = [
        migrations.RunSQL(FACTS, migrations.RunSQL.noop),
        migrations.RunPython(make_offices, migrations.RunPython.noop),
    ]
