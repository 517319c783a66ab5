import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.conf import settings
from django.db import migrations, models

HELD_ROLES = """
    CREATE OR REPLACE FUNCTION held_roles(moment timestamptz DEFAULT statement_timestamp())
    RETURNS TABLE (id bigint, user_id uuid, role varchar, company_id uuid, is_withheld boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
        SELECT held.id, held.user_id, held.role, held.company_id,
            EXISTS (
                SELECT FROM pauses pause
                WHERE pause.user_id = held.user_id AND pause.company_id = held.company_id
                  AND pause.status = 'Paused' AND (pause.until IS NULL OR pause.until > moment)
            ) OR EXISTS (
                SELECT FROM scheduled_terminations termination
                JOIN agent_memberships membership ON membership.id = termination.membership_id
                WHERE membership.agent_user_id = held.user_id AND membership.company_id = held.company_id
                  AND termination.status = 'Pending' AND termination.effective_at <= moment
            ) {also}
        FROM role_assignments held
    $$;
"""
HAS_RESIGNED = """OR EXISTS (
                SELECT FROM resignations resignation
                JOIN agent_memberships membership ON membership.id = resignation.membership_id
                WHERE membership.agent_user_id = held.user_id AND membership.company_id = held.company_id
                  AND resignation.status = 'Pending' AND resignation.effective_at <= moment
            )"""


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0024_labels_become_offices"),
    ]

    operations = [
        migrations.CreateModel(
            name="Confirmation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("system", models.TextField(help_text="The `key` of a `ports.System`.")),
                ("name", models.TextField(help_text="The system's, as it was at the exit.")),
                ("is_agencys", models.BooleanField(help_text="One of the agency's own webhooks.")),
                ("asked_at", models.DateTimeField(help_text="When the exit was made.")),
                ("confirmed_at", models.DateTimeField(null=True)),
                (
                    "released_at",
                    models.DateTimeField(help_text="When the system was switched off.", null=True),
                ),
            ],
            options={
                "db_table": "exit_confirmations",
            },
        ),
        migrations.CreateModel(
            name="IssuedItem",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("position", models.SmallIntegerField(help_text="In its membership's list.")),
                (
                    "name",
                    models.CharField(blank=True, help_text="Empty once erased.", max_length=200),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("Issued", "Issued"),
                            ("Due", "To take back"),
                            ("Returned", "Returned"),
                            ("WrittenOff", "Written off"),
                        ],
                        default="Issued",
                        max_length=16,
                    ),
                ),
                ("due_since", models.DateTimeField(help_text="Set while it is Due.", null=True)),
                ("is_reminded_of", models.BooleanField(default=False)),
                ("closed_at", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "issued_items",
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="Resignation",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("Pending", "Pending"),
                            ("Cancelled", "Cancelled"),
                            ("Done", "Done"),
                        ],
                        max_length=16,
                    ),
                ),
                ("effective_at", models.DateTimeField()),
                ("attempt_at", models.DateTimeField(help_text="When the timer tries it next.")),
                ("handover", models.JSONField()),
                ("created_at", models.DateTimeField()),
                ("version", models.BigIntegerField()),
            ],
            options={
                "db_table": "resignations",
            },
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name="auditentry",
            name="only_blanking",
        ),
        migrations.AddField(
            model_name="card",
            name="by_agreement",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="A manager made the exit, and both wanted it.",
            ),
        ),
        migrations.AddField(
            model_name="company",
            name="closed_at",
            field=models.DateTimeField(help_text="Only a suspended one is closed.", null=True),
        ),
        migrations.AddField(
            model_name="company",
            name="managers_choose_successors",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="company",
            name="usual_items",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                db_default=[],
                default=list,
                help_text="Each new card starts with them.",
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="handedwork",
            name="is_fallback",
            field=models.BooleanField(db_default=False, default=False, help_text="Nobody named."),
        ),
        migrations.AddField(
            model_name="handedwork",
            name="share_id",
            field=models.UUIDField(help_text="That of its `Handover`.", null=True),
        ),
        migrations.AddField(
            model_name="scheduledtermination",
            name="by_agreement",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="servicecredential",
            name="confirms",
            field=models.BooleanField(db_default=False, default=False, help_text="Each exit."),
        ),
        migrations.AddIndex(
            model_name="handedwork",
            index=models.Index(
                condition=models.Q(("share_id__isnull", False)),
                fields=["share_id"],
                name="ix_handed_work_share",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="auditentry",
            trigger=pgtrigger.compiler.Trigger(
                name="only_blanking",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n            IF to_jsonb(NEW) - 'data' = to_jsonb(OLD) - 'data' AND \n    NEW.data - ARRAY['fullName', 'oldFullName', 'phone', 'oldPhone', 'note', 'oldNote', 'item', 'oldItem'] = OLD.data - ARRAY['fullName', 'oldFullName', 'phone', 'oldPhone', 'note', 'oldNote', 'item', 'oldItem'] AND NOT EXISTS (\n        SELECT FROM unnest(ARRAY['fullName', 'oldFullName', 'phone', 'oldPhone', 'note', 'oldNote', 'item', 'oldItem']) AS personal\n        WHERE NEW.data -> personal IS DISTINCT FROM OLD.data -> personal\n          AND (OLD.data -> personal IS NULL OR NEW.data ->> personal IS DISTINCT FROM '')\n    )\n THEN\n                RETURN NEW;\n            END IF;\n            RAISE check_violation USING CONSTRAINT = 'audit_log_is_append_only', MESSAGE = 'audit_log_is_append_only: only personal data can be blanked';\n        ",
                    hash="520c9d729edfe84bb515116c2257ff95623e9746",
                    operation="UPDATE",
                    pgid="pgtrigger_only_blanking_81845",
                    table="audit_log",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="company",
            constraint=models.CheckConstraint(
                condition=models.Q(("closed_at", None), ("status", "Suspended"), _connector="OR"),
                name="ck_companies_closed",
            ),
        ),
        migrations.AddField(
            model_name="confirmation",
            name="membership",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="confirmations",
                to="memberships.membership",
            ),
        ),
        migrations.AddField(
            model_name="issueditem",
            name="closed_by",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="issueditem",
            name="membership",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="items",
                to="memberships.membership",
            ),
        ),
        migrations.AddField(
            model_name="resignation",
            name="membership",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="resignations",
                to="memberships.membership",
            ),
        ),
        migrations.AddField(
            model_name="resignation",
            name="named_by",
            field=models.ForeignKey(
                db_index=False,
                help_text="The manager who named the successors, if one has.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddIndex(
            model_name="confirmation",
            index=models.Index(
                condition=models.Q(("confirmed_at", None), ("released_at", None)),
                fields=["system", "asked_at"],
                name="ix_confirmations_awaited",
            ),
        ),
        migrations.AddConstraint(
            model_name="confirmation",
            constraint=models.UniqueConstraint(
                fields=("membership", "system"), name="ux_exit_confirmations"
            ),
        ),
        migrations.AddIndex(
            model_name="issueditem",
            index=models.Index(
                condition=models.Q(("status", "Due")),
                fields=["is_reminded_of", "due_since"],
                name="ix_issued_items_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="issueditem",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["Issued", "Due", "Returned", "WrittenOff"])),
                name="ck_issued_items_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="issueditem",
            constraint=models.CheckConstraint(
                condition=models.Q(("status", "Due"), ("due_since", None), _connector="XOR"),
                name="ck_issued_items_due",
            ),
        ),
        migrations.AddIndex(
            model_name="resignation",
            index=models.Index(
                condition=models.Q(("status", "Pending")),
                fields=["attempt_at"],
                name="ix_resignation_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="resignation",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["Pending", "Cancelled", "Done"])),
                name="ck_resignations_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="resignation",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "Pending")),
                fields=("membership",),
                name="ux_resignation_pending",
            ),
        ),
        migrations.RunSQL(HELD_ROLES.format(also=HAS_RESIGNED), HELD_ROLES.format(also="")),
    ]
