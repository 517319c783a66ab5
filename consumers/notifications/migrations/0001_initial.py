import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Notification",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        help_text="Derived from the news and its reader, so each is told once.",
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "recipient_id",
                    models.UUIDField(help_text="Null for an invitee with no account.", null=True),
                ),
                ("kind", models.CharField(max_length=32)),
                ("template", models.CharField(help_text="A key of `texts.TEXTS`.", max_length=32)),
                ("company_id", models.UUIDField()),
                ("agent_user_id", models.UUIDField(null=True)),
                ("membership_id", models.UUIDField(null=True)),
                ("invitation_id", models.UUIDField(null=True)),
                ("effective_at", models.DateTimeField(null=True)),
                (
                    "created_at",
                    models.DateTimeField(
                        help_text="In the future for a deferred exit.", verbose_name="when"
                    ),
                ),
                ("read_at", models.DateTimeField(null=True)),
            ],
            options={
                "verbose_name": "notification",
                "verbose_name_plural": "notifications",
                "db_table": "notifications",
                "indexes": [
                    models.Index(
                        fields=["recipient_id", "created_at", "id"], name="ix_notifications_own"
                    ),
                    models.Index(fields=["created_at"], name="ix_notifications_created"),
                    models.Index(
                        condition=models.Q(("invitation_id__isnull", False)),
                        fields=["invitation_id"],
                        name="ix_notifications_invitation",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "channel",
                    models.CharField(
                        choices=[("Sms", "SMS"), ("Email", "E-mail")],
                        max_length=8,
                        verbose_name="channel",
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("Queued", "Being sent"),
                            ("Sent", "Sent"),
                            ("Failed", "Not delivered"),
                        ],
                        max_length=8,
                        verbose_name="status",
                    ),
                ),
                ("attempts", models.IntegerField(db_default=0, verbose_name="attempts")),
                ("attempt_at", models.DateTimeField()),
                ("error", models.TextField(db_default="", verbose_name="error")),
                (
                    "notification",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="notifications.notification",
                    ),
                ),
            ],
            options={
                "verbose_name": "undelivered message",
                "verbose_name_plural": "undelivered messages",
                "db_table": "notification_deliveries",
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "Sent"), _negated=True),
                        fields=["status", "attempt_at"],
                        name="ix_deliveries_unsent",
                    )
                ],
            },
        ),
    ]
