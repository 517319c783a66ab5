from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="EffectiveRights",
            fields=[
                ("user_id", models.UUIDField(primary_key=True, serialize=False)),
                (
                    "roles",
                    models.JSONField(
                        help_text="Pairs of a role and its company. Empty if blocked."
                    ),
                ),
                ("version", models.BigIntegerField()),
            ],
            options={
                "db_table": "access_effective_rights",
            },
        ),
    ]
