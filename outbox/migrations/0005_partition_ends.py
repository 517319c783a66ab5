from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("outbox", "0004_safe_defaults"),
    ]

    operations = [
        migrations.CreateModel(
            name="PartitionEnd",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("topic", models.TextField()),
                ("partition", models.IntegerField()),
                ("offset", models.BigIntegerField(help_text="Of the next message.")),
            ],
            options={
                "db_table": "outbox_partition_ends",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("topic", "partition"), name="ux_outbox_partition_ends"
                    )
                ],
            },
        ),
    ]
