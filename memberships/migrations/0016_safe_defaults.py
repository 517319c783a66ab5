import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0015_fill_who_rows_are_about"),
    ]

    operations = [
        migrations.CreateModel(
            name="AskedMove",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("company_id", models.UUIDField()),
                ("from_user_id", models.UUIDField(db_index=True)),
                ("to_user_id", models.UUIDField()),
                ("to_membership_id", models.UUIDField(null=True)),
                ("process_id", models.UUIDField()),
                (
                    "undoes_exit",
                    models.UUIDField(
                        help_text="The ended membership, for a giving back.", null=True
                    ),
                ),
            ],
            options={
                "db_table": "asked_moves",
            },
        ),
        migrations.CreateModel(
            name="EmailLinkRequest",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("attempt_at", models.DateTimeField(db_index=True)),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "db_table": "email_link_requests",
            },
        ),
        migrations.CreateModel(
            name="EndedSignIn",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "db_table": "ended_sign_ins",
            },
        ),
        migrations.AddField(
            model_name="company",
            name="restored_to",
            field=models.DateTimeField(
                help_text="A backup's moment, until a head has confirmed what it brought back.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="servicecredential",
            name="is_stopped",
            field=models.BooleanField(db_default=False, default=False, help_text="By a restore."),
        ),
        migrations.AddField(
            model_name="user",
            name="email_confirmed",
            field=models.BooleanField(
                db_default=True,
                default=True,
                help_text="False until a typed address's link is followed.",
            ),
        ),
        migrations.AlterField(
            model_name="pause",
            name="paused_by",
            field=models.ForeignKey(
                db_index=False,
                help_text="Null if a restore lost it.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AlterField(
            model_name="scheduledtermination",
            name="scheduled_by",
            field=models.ForeignKey(
                db_index=False,
                help_text="Null if a restore lost it.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
    ]
