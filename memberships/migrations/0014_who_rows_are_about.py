import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.db.models.fields.json
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0013_one_authority"),
        ("sessions", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="PasswordLinkRequest",
            fields=[
                ("phone", models.CharField(max_length=16, primary_key=True, serialize=False)),
                ("attempt_at", models.DateTimeField(db_index=True)),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "db_table": "password_link_requests",
            },
        ),
        migrations.CreateModel(
            name="SessionSubjects",
            fields=[
                (
                    "session",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="subjects",
                        serialize=False,
                        to="sessions.session",
                    ),
                ),
                (
                    "about",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), size=None
                    ),
                ),
            ],
            options={
                "db_table": "session_subjects",
            },
        ),
        migrations.AddField(
            model_name="formoutcome",
            name="about",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                help_text="Null if it was stored before this was recorded.",
                null=True,
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="formoutcome",
            name="is_running",
            field=models.BooleanField(default=False, help_text="Claimed, with no outcome yet."),
        ),
        migrations.AddField(
            model_name="idempotentresponse",
            name="about",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(), default=list, size=None
            ),
        ),
        migrations.AddField(
            model_name="staffimport",
            name="had_second_factor",
            field=models.BooleanField(
                default=False, help_text="Whether the sign-in that confirmed it had one."
            ),
        ),
        migrations.AlterField(
            model_name="formoutcome",
            name="location",
            field=models.TextField(
                help_text="Empty for the way back that the form's address names."
            ),
        ),
        migrations.AlterField(
            model_name="importrow",
            name="phone",
            field=models.CharField(blank=True, db_index=True, max_length=16),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(
                django.db.models.fields.json.KeyTransform("invitationId", "data"),
                condition=models.Q(("data__has_key", "invitationId")),
                name="ix_audit_log_invitation",
            ),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(
                django.db.models.fields.json.KeyTransform("cardId", "data"),
                condition=models.Q(("data__has_key", "cardId")),
                name="ix_audit_log_card",
            ),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(
                django.db.models.fields.json.KeyTransform("oldPhone", "data"),
                condition=models.Q(("data__has_key", "oldPhone")),
                name="ix_audit_log_old_phone",
            ),
        ),
        migrations.AddIndex(
            model_name="formoutcome",
            index=django.contrib.postgres.indexes.GinIndex(
                fields=["about"], name="ix_form_outcomes_about"
            ),
        ),
        migrations.AddIndex(
            model_name="formoutcome",
            index=models.Index(
                condition=models.Q(("about", None)), fields=["key"], name="ix_form_outcomes_unknown"
            ),
        ),
        migrations.AddIndex(
            model_name="idempotentresponse",
            index=django.contrib.postgres.indexes.GinIndex(
                fields=["about"], name="ix_idempotent_about"
            ),
        ),
        migrations.AddIndex(
            model_name="invitation",
            index=models.Index(
                condition=models.Q(
                    ("status", "Pending"), models.Q(("role", "agent"), _negated=True)
                ),
                fields=["company"],
                name="ix_invitations_to_manage",
            ),
        ),
        migrations.AddIndex(
            model_name="sessionsubjects",
            index=django.contrib.postgres.indexes.GinIndex(
                fields=["about"], name="ix_session_subjects_about"
            ),
        ),
    ]
