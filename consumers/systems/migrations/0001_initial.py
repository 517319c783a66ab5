import uuid

import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="System",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("company_id", models.UUIDField(db_index=True)),
                ("name", models.CharField(max_length=100)),
                (
                    "kind",
                    models.CharField(
                        choices=[("Manual", "Manual")], default="Manual", max_length=16
                    ),
                ),
                ("url", models.CharField(blank=True, max_length=500)),
                (
                    "owner_id",
                    models.UUIDField(
                        help_text="The manager who gets its tasks, while they work here."
                    ),
                ),
                (
                    "usual_since",
                    models.DateTimeField(
                        help_text="Each newcomer since needs an account.", null=True
                    ),
                ),
                (
                    "columns",
                    models.JSONField(
                        default=dict, help_text="Of its last list, by a hash of the headings."
                    ),
                ),
                ("checked_at", models.DateTimeField(null=True)),
                (
                    "is_doubted",
                    models.BooleanField(default=False, help_text="Its draft lacks most accounts."),
                ),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
            ],
            options={
                "db_table": "systems",
            },
        ),
        migrations.CreateModel(
            name="Draft",
            fields=[
                (
                    "system",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="systems.system",
                    ),
                ),
                ("content", models.BinaryField()),
                ("created_at", models.DateTimeField()),
            ],
            options={
                "db_table": "system_drafts",
            },
        ),
        migrations.CreateModel(
            name="Account",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("company_id", models.UUIDField()),
                (
                    "key",
                    models.CharField(
                        help_text="A hash of the login, which outlives erasure.", max_length=64
                    ),
                ),
                ("login", models.CharField(blank=True, max_length=254)),
                ("name", models.CharField(blank=True, max_length=200)),
                ("phone", models.CharField(blank=True, max_length=16)),
                ("email", models.CharField(blank=True, max_length=254)),
                ("personnel_number", models.CharField(blank=True, max_length=50)),
                ("card_id", models.UUIDField(null=True)),
                ("suggested_card_id", models.UUIDField(null=True)),
                (
                    "is_decided",
                    models.BooleanField(
                        default=False, help_text="So PIN does not link it by itself."
                    ),
                ),
                ("is_ignored", models.BooleanField(default=False)),
                (
                    "is_erased",
                    models.BooleanField(
                        default=False, help_text="It is blanked once it is closed."
                    ),
                ),
                ("closed_at", models.DateTimeField(null=True)),
                ("closed_by", models.UUIDField(help_text="Who gave their word.", null=True)),
                (
                    "confirmed_at",
                    models.DateTimeField(help_text="When a list showed it closed.", null=True),
                ),
                (
                    "came_back_at",
                    models.DateTimeField(
                        help_text="When a list showed it active again.", null=True
                    ),
                ),
                (
                    "is_watched",
                    models.BooleanField(
                        default=False,
                        help_text="Its owner is asked to close it with no press, when it is due.",
                    ),
                ),
                ("asked_at", models.DateTimeField(null=True)),
                (
                    "is_raised",
                    models.BooleanField(
                        default=False, help_text="The heads know that it is overdue."
                    ),
                ),
                (
                    "system",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="accounts",
                        to="systems.system",
                    ),
                ),
            ],
            options={
                "db_table": "system_accounts",
                "indexes": [
                    models.Index(fields=["company_id", "login", "id"], name="ix_system_accounts"),
                    models.Index(fields=["card_id"], name="ix_system_accounts_card"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("system", "key"), name="ux_system_accounts"),
                    models.CheckConstraint(
                        condition=models.Q(
                            ("is_ignored", False), ("card_id", None), _connector="OR"
                        ),
                        name="ck_system_accounts_ignored",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Need",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("card_id", models.UUIDField(db_index=True)),
                ("is_told", models.BooleanField(default=False)),
                (
                    "is_settled",
                    models.BooleanField(default=False, help_text="It was made, or is not wanted."),
                ),
                (
                    "system",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="needs",
                        to="systems.system",
                    ),
                ),
            ],
            options={
                "db_table": "system_needs",
                "constraints": [
                    models.UniqueConstraint(fields=("system", "card_id"), name="ux_system_needs")
                ],
            },
        ),
    ]
