from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Cursor",
            fields=[
                ("reader", models.TextField(primary_key=True, serialize=False)),
                ("position", models.BigIntegerField()),
            ],
            options={
                "db_table": "outbox_cursors",
            },
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("worker", models.TextField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
            ],
            options={
                "db_table": "worker_heartbeats",
            },
        ),
        migrations.CreateModel(
            name="Horizon",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.BigIntegerField()),
            ],
            options={
                "db_table": "outbox_horizon",
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("message_id", models.UUIDField()),
                ("topic", models.TextField()),
                ("key", models.TextField()),
                ("payload", models.TextField()),
                ("headers", models.JSONField()),
                ("occurred_at", models.DateTimeField()),
                ("position", models.BigIntegerField(null=True)),
            ],
            options={
                "db_table": "outbox_messages",
                "indexes": [
                    models.Index(
                        condition=models.Q(("position", None)),
                        fields=["id"],
                        name="ix_outbox_unpublished",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("position__isnull", False)),
                        fields=("position",),
                        name="ux_outbox_position",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="StalledKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("topic", models.TextField()),
                ("key", models.TextField()),
                ("attempts", models.IntegerField()),
                ("retry_at", models.DateTimeField()),
                ("error", models.TextField()),
            ],
            options={
                "db_table": "outbox_stalled_keys",
                "constraints": [
                    models.UniqueConstraint(fields=("topic", "key"), name="ux_outbox_stalled")
                ],
            },
        ),
    ]
