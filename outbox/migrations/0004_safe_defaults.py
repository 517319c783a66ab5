from django.db import migrations, models

# A dump carries none of these three, while a standby and a disk's snapshot keep them all.
IDENTITY = """
    CREATE FUNCTION database_identity() RETURNS text LANGUAGE plpgsql STABLE AS $$
    BEGIN
        RETURN concat_ws(
            ' ',
            (SELECT system_identifier FROM pg_control_system()),
            (SELECT oid FROM pg_database WHERE datname = current_database()),
            to_regclass('outbox_life')::oid
        );
    END $$
"""
# An installation that has had events keeps its groups, and so their offsets.
RECORD = """
    UPDATE outbox_life SET
        database = database_identity(),
        group_prefix = CASE
            WHEN EXISTS (SELECT FROM outbox_messages) OR EXISTS (SELECT FROM outbox_horizon)
                OR EXISTS (SELECT FROM worker_heartbeats)
            THEN 'pin-identity.'
            ELSE 'pin-identity.' || left(installation::text, 8) || '.'
        END
"""


class Migration(migrations.Migration):
    dependencies = [
        ("outbox", "0003_bad_day"),
    ]

    operations = [
        migrations.CreateModel(
            name="Gap",
            fields=[
                ("after", models.BigIntegerField()),
                ("until", models.BigIntegerField(primary_key=True, serialize=False)),
            ],
            options={
                "db_table": "outbox_gaps",
            },
        ),
        migrations.AddField(
            model_name="life",
            name="database",
            field=models.TextField(
                db_default="",
                help_text="Its identity. Empty once the database has proved to be restored.",
            ),
        ),
        migrations.AddField(
            model_name="life",
            name="group_prefix",
            field=models.TextField(db_default="", help_text="Unless a setting gives another."),
        ),
        migrations.AddField(
            model_name="life",
            name="recovered_at",
            field=models.DateTimeField(help_text="Of the last that read Kafka.", null=True),
        ),
        migrations.AddField(
            model_name="life",
            name="secret_key",
            field=models.TextField(db_default="", help_text="The fingerprint of the one in use."),
        ),
        migrations.AddField(
            model_name="life",
            name="server_started_at",
            field=models.DateTimeField(help_text="As a publisher last saw it.", null=True),
        ),
        migrations.RunSQL(IDENTITY, "DROP FUNCTION database_identity"),
        migrations.RunSQL(RECORD, migrations.RunSQL.noop),
    ]
