from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="AppliedVersion",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "consumer",
                        "aggregate_id",
                        "topic",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("consumer", models.TextField()),
                ("aggregate_id", models.UUIDField()),
                ("topic", models.TextField()),
                ("version", models.BigIntegerField()),
            ],
            options={
                "db_table": "consumer_versions",
            },
        ),
        migrations.CreateModel(
            name="DeadLetter",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("consumer", models.TextField(verbose_name="consumer")),
                ("topic", models.TextField(verbose_name="topic")),
                ("message_id", models.UUIDField()),
                ("key", models.BinaryField()),
                ("value", models.BinaryField()),
                ("headers", models.JSONField()),
                ("error", models.TextField(verbose_name="error")),
                ("failed_at", models.DateTimeField(verbose_name="when")),
            ],
            options={
                "verbose_name": "dead letter",
                "verbose_name_plural": "dead letters",
                "db_table": "consumer_dead_letters",
            },
        ),
        migrations.CreateModel(
            name="InboxEntry",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "consumer",
                        "message_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("consumer", models.TextField()),
                ("message_id", models.UUIDField()),
                ("received_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "db_table": "consumer_inbox",
            },
        ),
        migrations.CreateModel(
            name="IntegrityResult",
            fields=[
                ("subject", models.TextField(primary_key=True, serialize=False)),
                ("problems", models.IntegerField()),
                ("checked_at", models.DateTimeField()),
            ],
            options={
                "db_table": "integrity_results",
            },
        ),
        migrations.CreateModel(
            name="Progress",
            fields=[
                ("consumer", models.TextField(primary_key=True, serialize=False)),
                ("position", models.BigIntegerField()),
            ],
            options={
                "db_table": "consumer_progress",
            },
        ),
    ]
