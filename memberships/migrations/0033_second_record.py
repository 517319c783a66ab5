import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0032_no_tokens_in_clear"),
    ]

    run_before = [("outbox", "0007_installation")]  # Earlier ones use the name that it changes.

    operations = [
        migrations.CreateModel(
            name="LostAccount",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("phone_hash", models.CharField(blank=True, db_index=True, max_length=64)),
                ("external_id_hash", models.CharField(blank=True, db_index=True, max_length=64)),
                ("is_blocked", models.BooleanField()),
                ("is_erased", models.BooleanField()),
            ],
            options={
                "db_table": "lost_accounts",
            },
        ),
        migrations.AddField(
            model_name="invitation",
            name="ended_by_restore",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Until a head has said whether to send it again.",
            ),
        ),
        migrations.AlterField(
            model_name="decision",
            name="company",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="memberships.company",
            ),
        ),
        migrations.AlterField(
            model_name="decision",
            name="user",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="decisions",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
    ]
