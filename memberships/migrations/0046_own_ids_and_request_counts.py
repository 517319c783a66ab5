from importlib import import_module

from django.db import migrations, models

ACCESS_FACTS = """
CREATE OR REPLACE FUNCTION access_facts(questions json, oidc_issuer text, horizon interval)
 RETURNS json
 LANGUAGE plpgsql
 STABLE
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
 SET enable_seqscan TO 'off'
 SET enable_hashjoin TO 'off'
 SET enable_mergejoin TO 'off'
AS $function$
    BEGIN
        RETURN (
            SELECT coalesce(json_agg(facts), '[]') FROM (
                SELECT asked.number, holder.id, holder.password, holder.phone, holder.status,
                    holder.is_superuser, holder.signed_out_at, holder.has_second_factor,
                    holder.is_key, holder.external_id,
                    (SELECT first_seen_at FROM outside_sessions WHERE id = asked.session_id),
                    CASE WHEN asked.company_id IS NULL AND asked.company_external_id IS NULL THEN ARRAY(
                        SELECT role FROM role_assignments WHERE user_id = holder.id
                    ) ELSE ARRAY(
                        SELECT role FROM live_roles()
                        WHERE user_id = holder.id AND company_id = agency.id
                    ) END AS roles,
                    EXISTS (
                        SELECT FROM held_roles(statement_timestamp() + horizon)
                        WHERE user_id = holder.id AND company_id = agency.id AND is_withheld
                    ) AS ends_soon,
                    (
                        SELECT office_id FROM agent_cards WHERE agent_user_id = holder.id
                            AND company_id::text = agency.id::text AND listed_until IS NULL
                    ),
                    agency.id AS company_id, agency.external_id AS company_external_id,
                    agency.requires_second_factor
                FROM json_to_recordset(questions) AS asked (
                    number integer, user_id uuid, sign_in_id uuid, kid text, subject text,
                    session_id uuid, company_id uuid, company_external_id text
                )
                JOIN users holder ON holder.id = coalesce(asked.user_id, (
                    SELECT user_id FROM outside_links
                    WHERE issuer = oidc_issuer AND subject = asked.subject
                ))
                LEFT JOIN companies agency ON agency.id = coalesce(asked.company_id, (
                    SELECT id FROM companies WHERE external_id = asked.company_external_id
                ))
                WHERE NOT EXISTS (SELECT FROM ended_sign_ins WHERE id = asked.sign_in_id)
                  AND (asked.kid IS NULL OR EXISTS (SELECT FROM signing_keys WHERE kid = asked.kid))
            ) facts
        );
    END $function$
"""
EARLIER = import_module("memberships.migrations.0036_access_changes").ACCESS_FACTS


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0045_unknown_first_day"),
    ]

    operations = [
        migrations.CreateModel(
            name="RequestCount",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "route",
                        "method",
                        "status",
                        "bucket",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("route", models.TextField(help_text="Its pattern, with no id in it.")),
                ("method", models.TextField()),
                ("status", models.SmallIntegerField()),
                (
                    "bucket",
                    models.SmallIntegerField(help_text="The place of their time among the bounds."),
                ),
                ("number", models.BigIntegerField()),
                ("seconds", models.FloatField()),
            ],
            options={
                "db_table": "request_counts",
            },
        ),
        migrations.AddField(
            model_name="servicecredential",
            name="only_metrics",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.RunSQL(ACCESS_FACTS, EARLIER),
    ]
