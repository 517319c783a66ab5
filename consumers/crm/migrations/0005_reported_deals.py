from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crm", "0004_whole_exit"),
    ]

    operations = [
        migrations.CreateModel(
            name="ReportedDeal",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        help_text="Derived from its agency and its external id.",
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("company_id", models.UUIDField(db_index=True)),
                ("external_id", models.CharField(max_length=255)),
                ("executor_id", models.UUIDField(db_index=True)),
                ("membership_id", models.UUIDField(null=True)),
                (
                    "outcome",
                    models.CharField(
                        choices=[("Active", "Active"), ("Won", "Won"), ("Lost", "Lost")],
                        max_length=16,
                    ),
                ),
                ("commission", models.DecimalField(decimal_places=2, max_digits=14, null=True)),
                ("closed_at", models.DateTimeField()),
            ],
            options={
                "db_table": "crm_reported_deals",
            },
        ),
    ]
