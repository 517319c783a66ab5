from django.db import migrations, models

# A promoted standby keeps the rest of its identity, so its timeline is a part of it, and the last.
IDENTITY = """
    CREATE OR REPLACE FUNCTION database_identity() RETURNS text LANGUAGE plpgsql STABLE AS $$
    BEGIN
        RETURN concat_ws(
            ' ',
            (SELECT system_identifier FROM pg_control_system()),
            (SELECT oid FROM pg_database WHERE datname = current_database()),
            to_regclass('outbox_life')::oid,
            CASE WHEN pg_is_in_recovery() THEN 'standby'
                ELSE left(pg_walfile_name(pg_current_wal_lsn()), 8) END
        );
    END $$
"""
RECORD = """
    UPDATE outbox_life SET database = database_identity()
    WHERE starts_with(database_identity(), database || ' ') AND database <> ''
"""


class Migration(migrations.Migration):
    dependencies = [("outbox", "0005_partition_ends")]

    operations = [
        migrations.CreateModel(
            name="RecoveredEvent",
            fields=[("message_id", models.UUIDField(primary_key=True, serialize=False))],
            options={"db_table": "outbox_recovered_events"},
        ),
        migrations.CreateModel(
            name="SeenVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("aggregate_id", models.UUIDField()),
                ("topic", models.TextField()),
                ("version", models.BigIntegerField()),
            ],
            options={
                "db_table": "outbox_seen_versions",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("aggregate_id", "topic"), name="ux_outbox_seen_versions"
                    )
                ],
            },
        ),
        migrations.AddField(
            "life",
            "is_muted",
            models.BooleanField(db_default=False, help_text="A copy, which may reach nobody."),
        ),
        migrations.AddField(
            "life",
            "record_lost_at",
            models.DateTimeField(
                help_text="When the second record was last found to have lost events.", null=True
            ),
        ),
        migrations.AlterField(
            "life",
            "recovered_at",
            models.DateTimeField(
                help_text="Of the last recovery by a release that kept no `RecoveredEvent`.",
                null=True,
            ),
        ),
        migrations.RunSQL([IDENTITY, RECORD], migrations.RunSQL.noop),
    ]
