import uuid

import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="RosterEntry",
            fields=[
                ("membership_id", models.UUIDField(primary_key=True, serialize=False)),
                ("agent_user_id", models.UUIDField()),
                ("company_id", models.UUIDField()),
                (
                    "status",
                    models.TextField(
                        help_text="As received. One that we do not know is not active."
                    ),
                ),
                ("reason", models.TextField(null=True)),
                ("joined_at", models.DateTimeField()),
                ("ends_at", models.DateTimeField(null=True)),
                ("version", models.BigIntegerField()),
                (
                    "offboard_at",
                    models.DateTimeField(help_text="Set while the clean-up is owed.", null=True),
                ),
            ],
            options={
                "db_table": "crm_roster",
            },
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "type",
                    models.CharField(
                        choices=[("Meeting", "Meeting"), ("BookingDeadline", "Booking Deadline")],
                        max_length=16,
                    ),
                ),
                ("due_at", models.DateTimeField()),
                ("assignee_user_id", models.UUIDField(db_index=True)),
                ("membership_id", models.UUIDField(db_index=True, null=True)),
                ("assigned_at", models.DateTimeField()),
                ("completed_at", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "crm_tasks",
            },
        ),
        migrations.CreateModel(
            name="Process",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[("Lead", "Lead"), ("Deal", "Deal"), ("Fixation", "Fixation")],
                        max_length=16,
                        verbose_name="type",
                    ),
                ),
                ("title", models.CharField(max_length=200, verbose_name="title")),
                (
                    "status",
                    models.CharField(
                        choices=[("Active", "Active"), ("Won", "Won"), ("Lost", "Lost")],
                        max_length=16,
                    ),
                ),
                ("origin_agency_company_id", models.UUIDField()),
                ("origin_agent_user_id", models.UUIDField()),
                ("created_at", models.DateTimeField()),
                ("needs_reassignment", models.BooleanField(db_default=False)),
                ("closed_at", models.DateTimeField(null=True)),
                ("closing_executor_id", models.UUIDField(null=True)),
                ("closing_membership_id", models.UUIDField(null=True)),
                ("commission", models.DecimalField(decimal_places=2, max_digits=14, null=True)),
                (
                    "version",
                    models.BigIntegerField(
                        db_default=0, help_text="Of the last participants event."
                    ),
                ),
                ("participants_changed_at", models.DateTimeField()),
            ],
            options={
                "verbose_name": "work to reassign",
                "verbose_name_plural": "work to reassign",
                "db_table": "crm_processes",
                "indexes": [
                    models.Index(
                        fields=["origin_agency_company_id", "kind", "created_at", "id"],
                        name="ix_crm_processes_agency",
                    ),
                    models.Index(
                        condition=models.Q(("needs_reassignment", True)),
                        fields=["origin_agency_company_id"],
                        name="ix_crm_processes_flagged",
                    ),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("kind__in", ["Lead", "Deal", "Fixation"])),
                        name="ck_crm_processes_kind",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["Active", "Won", "Lost"])),
                        name="ck_crm_processes_status",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Participant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent_user_id", models.UUIDField(db_index=True)),
                (
                    "membership_id",
                    models.UUIDField(help_text="Null for a manager who has none.", null=True),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("Executor", "Executor"),
                            ("Responsible", "Responsible"),
                            ("CoAgent", "Co Agent"),
                            ("Assistant", "Assistant"),
                            ("Lawyer", "Lawyer"),
                        ],
                        max_length=16,
                    ),
                ),
                ("added_at", models.DateTimeField()),
                ("removed_at", models.DateTimeField(null=True)),
                (
                    "process",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="participants",
                        to="crm.process",
                    ),
                ),
            ],
            options={
                "db_table": "crm_participants",
                "ordering": ["id"],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="process",
            trigger=pgtrigger.compiler.Trigger(
                name="origin_is_kept",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.origin_agency_company_id IS DISTINCT FROM NEW.origin_agency_company_id OR OLD.origin_agent_user_id IS DISTINCT FROM NEW.origin_agent_user_id)",
                    func="RAISE check_violation USING CONSTRAINT = 'crm_origin_is_kept', MESSAGE = 'crm_origin_is_kept: the origin of a process never changes';",
                    hash="deca98c38d60a58de97f1f427c657a134cef9889",
                    operation="UPDATE",
                    pgid="pgtrigger_origin_is_kept_8791d",
                    table="crm_processes",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="process",
            trigger=pgtrigger.compiler.Trigger(
                name="no_delete",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE check_violation USING CONSTRAINT = 'crm_origin_is_kept', MESSAGE = 'crm_origin_is_kept: history is kept';",
                    hash="5b8e58ae937d4cbf299ceec589ffbae8cde8bf18",
                    operation="DELETE",
                    pgid="pgtrigger_no_delete_1fc88",
                    table="crm_processes",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="process",
            trigger=pgtrigger.compiler.Trigger(
                name="has_executor",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="\n            PERFORM FROM crm_processes\n            WHERE id = NEW.id AND status = 'Active' FOR NO KEY UPDATE;\n            IF FOUND AND NOT EXISTS (\n                SELECT FROM crm_participants\n                WHERE process_id = NEW.id AND role = 'Executor' AND removed_at IS NULL\n            ) THEN\n                RAISE check_violation USING CONSTRAINT = 'crm_has_executor', MESSAGE = 'crm_has_executor: an active process needs an Executor';\n            END IF;\n            RETURN NULL;\n        ",
                    hash="8d42621a8a92f78e0a7658074becaa1edb220711",
                    operation='INSERT OR UPDATE OF "status"',
                    pgid="pgtrigger_has_executor_b2469",
                    table="crm_processes",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="rosterentry",
            index=models.Index(
                condition=models.Q(("offboard_at__isnull", False)),
                fields=["offboard_at"],
                name="ix_crm_roster_offboard",
            ),
        ),
        migrations.AddField(
            model_name="task",
            name="process",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="tasks", to="crm.process"
            ),
        ),
        migrations.AddIndex(
            model_name="participant",
            index=models.Index(
                condition=models.Q(("removed_at", None)),
                fields=["membership_id"],
                name="ix_crm_participants_live",
            ),
        ),
        migrations.AddConstraint(
            model_name="participant",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("role__in", ["Executor", "Responsible", "CoAgent", "Assistant", "Lawyer"])
                ),
                name="ck_crm_participants_role",
            ),
        ),
        migrations.AddConstraint(
            model_name="participant",
            constraint=models.UniqueConstraint(
                condition=models.Q(("removed_at", None), ("role__in", ["Executor", "Responsible"])),
                fields=("process", "role"),
                name="ux_crm_participants_sole",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="participant",
            trigger=pgtrigger.compiler.Trigger(
                name="has_executor",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.role = 'Executor')",
                    constraint="CONSTRAINT",
                    func="\n            PERFORM FROM crm_processes\n            WHERE id = OLD.process_id AND status = 'Active' FOR NO KEY UPDATE;\n            IF FOUND AND NOT EXISTS (\n                SELECT FROM crm_participants\n                WHERE process_id = OLD.process_id AND role = 'Executor' AND removed_at IS NULL\n            ) THEN\n                RAISE check_violation USING CONSTRAINT = 'crm_has_executor', MESSAGE = 'crm_has_executor: an active process needs an Executor';\n            END IF;\n            RETURN NULL;\n        ",
                    hash="393b0a7df5a3012ae654c62f755ed4e000bdc2a3",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_has_executor_61780",
                    table="crm_participants",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
    ]
