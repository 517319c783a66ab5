import uuid

import django.contrib.postgres.indexes
import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.functions.datetime
import django.db.models.functions.text
import pgtrigger.compiler
import pgtrigger.migrations
from django.conf import settings
from django.contrib.postgres.operations import TrigramExtension
from django.db import migrations, models

import memberships.models.user
import memberships.schema


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        TrigramExtension(),
        migrations.CreateModel(
            name="User",
            fields=[
                ("password", models.CharField(max_length=128, verbose_name="password")),
                (
                    "last_login",
                    models.DateTimeField(blank=True, null=True, verbose_name="last login"),
                ),
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "phone",
                    memberships.models.user.PhoneField(
                        max_length=16, unique=True, verbose_name="phone"
                    ),
                ),
                (
                    "full_name",
                    models.CharField(
                        blank=True, db_default="", max_length=200, verbose_name="name"
                    ),
                ),
                (
                    "search_name",
                    models.GeneratedField(
                        db_persist=True,
                        expression=django.db.models.functions.text.Replace(
                            django.db.models.functions.text.Lower(
                                django.db.models.functions.comparison.Collate(
                                    "full_name", "und-x-icu"
                                )
                            ),
                            models.Value("ё"),
                            models.Value("е"),
                        ),
                        output_field=models.TextField(),
                    ),
                ),
                (
                    "email",
                    models.EmailField(
                        blank=True, db_default="", max_length=254, verbose_name="e-mail"
                    ),
                ),
                (
                    "language",
                    models.CharField(db_default="ru", max_length=8, verbose_name="language"),
                ),
                (
                    "type",
                    models.CharField(
                        choices=[
                            ("Investor", "Investor"),
                            ("Agent", "Agent"),
                            ("Employee", "Employee"),
                        ],
                        max_length=16,
                        verbose_name="type",
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[("Active", "Active"), ("Blocked", "Blocked")],
                        db_default="Active",
                        max_length=16,
                        verbose_name="status",
                    ),
                ),
                (
                    "is_superuser",
                    models.BooleanField(db_default=False, verbose_name="platform operator"),
                ),
                (
                    "version",
                    models.BigIntegerField(db_default=0, help_text="Of the last user event."),
                ),
                (
                    "access_version",
                    models.BigIntegerField(db_default=0, help_text="Of the last access event."),
                ),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "updated_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
            ],
            options={
                "verbose_name": "user",
                "verbose_name_plural": "users",
                "db_table": "users",
            },
        ),
        migrations.CreateModel(
            name="Counter",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("value", models.BigIntegerField()),
            ],
            options={
                "db_table": "counters",
            },
        ),
        migrations.CreateModel(
            name="IdempotentResponse",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("user_id", models.UUIDField()),
                ("key", models.CharField(max_length=255)),
                ("fingerprint", models.CharField(max_length=64)),
                ("status", models.SmallIntegerField()),
                ("headers", models.JSONField()),
                ("body", models.TextField()),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "db_table": "idempotent_responses",
            },
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("phone", memberships.models.user.PhoneField(max_length=16, verbose_name="phone")),
                ("full_name", models.CharField(blank=True, max_length=200, verbose_name="name")),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("investor", "Investor"),
                            ("agent", "Agent"),
                            ("agency_head", "Head"),
                            ("agency_admin", "Office manager"),
                        ],
                        db_default="agent",
                        max_length=16,
                        verbose_name="role",
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("Pending", "Awaiting an answer"),
                            ("Accepted", "Accepted"),
                            ("Declined", "Declined"),
                            ("Revoked", "Revoked"),
                            ("Expired", "Expired"),
                        ],
                        max_length=16,
                        verbose_name="status",
                    ),
                ),
                ("expires_at", models.DateTimeField(verbose_name="valid until")),
                ("created_at", models.DateTimeField(verbose_name="invited")),
                ("created_by_user_id", models.UUIDField(null=True)),
                ("updated_at", models.DateTimeField()),
                ("updated_by_user_id", models.UUIDField(null=True)),
                ("version", models.BigIntegerField(db_default=1)),
            ],
            options={
                "verbose_name": "invitation",
                "verbose_name_plural": "invitations",
                "db_table": "company_invitations",
            },
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "status",
                    models.CharField(
                        choices=[("Active", "On the team"), ("Left", "Former")],
                        max_length=16,
                        verbose_name="status",
                    ),
                ),
                (
                    "leave_reason",
                    models.CharField(
                        choices=[
                            ("SelfLeave", "Left by choice"),
                            ("ExcludedByAgency", "Terminated"),
                        ],
                        max_length=16,
                        null=True,
                        verbose_name="reason",
                    ),
                ),
                ("joined_at", models.DateTimeField(verbose_name="joined")),
                ("left_at", models.DateTimeField(null=True, verbose_name="left")),
                ("created_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                ("version", models.BigIntegerField()),
            ],
            options={
                "verbose_name": "agent",
                "verbose_name_plural": "team",
                "db_table": "agent_memberships",
            },
        ),
        migrations.CreateModel(
            name="RateWindow",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("hits", models.IntegerField()),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "db_table": "rate_windows",
            },
        ),
        migrations.CreateModel(
            name="RoleAssignment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("investor", "Investor"),
                            ("agent", "Agent"),
                            ("agency_head", "Head"),
                            ("agency_admin", "Office manager"),
                        ],
                        max_length=16,
                        verbose_name="role",
                    ),
                ),
                (
                    "scope",
                    models.CharField(
                        choices=[("Platform", "Platform"), ("Organization", "Organization")],
                        max_length=16,
                    ),
                ),
            ],
            options={
                "verbose_name": "manager",
                "verbose_name_plural": "managers",
                "db_table": "role_assignments",
            },
        ),
        migrations.CreateModel(
            name="ScheduledTermination",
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
                (
                    "blocked_at",
                    models.DateTimeField(help_text="When the managers were told.", null=True),
                ),
                ("handover", models.JSONField()),
                ("note", models.TextField(blank=True)),
                ("created_at", models.DateTimeField()),
                ("version", models.BigIntegerField()),
            ],
            options={
                "db_table": "scheduled_terminations",
            },
        ),
        migrations.CreateModel(
            name="ServiceCredential",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("digest", models.CharField(max_length=64, unique=True)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("revoked_at", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "service_credentials",
            },
        ),
        migrations.CreateModel(
            name="SignInCode",
            fields=[
                ("phone", models.CharField(max_length=16, primary_key=True, serialize=False)),
                ("digest", models.CharField(max_length=64)),
                ("attempts_left", models.SmallIntegerField()),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "db_table": "sign_in_codes",
            },
        ),
        migrations.CreateModel(
            name="Company",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=200, verbose_name="title")),
                (
                    "type",
                    models.CharField(
                        choices=[
                            ("Agency", "Agency"),
                            ("Broker", "Broker"),
                            ("Partner", "Partner"),
                            ("Developer", "Developer"),
                        ],
                        max_length=16,
                        verbose_name="type",
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[("Active", "Active"), ("Suspended", "Suspended")],
                        db_default="Active",
                        max_length=16,
                        verbose_name="status",
                    ),
                ),
                (
                    "time_zone",
                    models.CharField(
                        db_default="Europe/Moscow", max_length=64, verbose_name="time zone"
                    ),
                ),
                (
                    "open_enrollment",
                    models.BooleanField(db_default=False, verbose_name="open enrolment"),
                ),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "updated_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
            ],
            options={
                "verbose_name": "agency",
                "verbose_name_plural": "agencies",
                "db_table": "companies",
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("type__in", ["Agency", "Broker", "Partner", "Developer"])
                        ),
                        name="ck_companies_type",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["Active", "Suspended"])),
                        name="ck_companies_status",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(verbose_name="when")),
                ("action", models.CharField(max_length=64)),
                ("data", models.JSONField()),
                (
                    "actor",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "subject",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "company",
                    models.ForeignKey(
                        db_index=False,
                        help_text="Whose managers may read the entry. Null keeps it to the platform operator.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="memberships.company",
                    ),
                ),
            ],
            options={
                "verbose_name": "audit entry",
                "verbose_name_plural": "audit log",
                "db_table": "audit_log",
            },
        ),
        migrations.AddField(
            model_name="user",
            name="company",
            field=models.ForeignKey(
                db_index=False,
                help_text="The agent's selected agency: a mirror, never the truth about membership.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="memberships.company",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="company",
            trigger=pgtrigger.compiler.Trigger(
                name="am5_stays_agency",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.type <> NEW.type AND NEW.type NOT IN ('Agency', 'Broker', 'Partner'))",
                    func="\n            IF EXISTS (\n                SELECT FROM agent_memberships WHERE company_id = OLD.id AND status = 'Active'\n            ) THEN\n                RAISE check_violation USING CONSTRAINT = 'am5_company_is_agency', MESSAGE = 'am5_company_is_agency: memberships need an agency-type company';\n            END IF;\n            RETURN NEW;\n        ",
                    hash="bdc3dde405a91d4e17e1e561334f3fc130f41ae1",
                    operation="UPDATE",
                    pgid="pgtrigger_am5_stays_agency_d70b8",
                    table="companies",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="idempotentresponse",
            constraint=models.UniqueConstraint(fields=("user_id", "key"), name="ux_idempotency"),
        ),
        migrations.AddField(
            model_name="invitation",
            name="company",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="memberships.company",
            ),
        ),
        migrations.AddField(
            model_name="membership",
            name="agent_user",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="memberships",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="membership",
            name="company",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="memberships",
                to="memberships.company",
            ),
        ),
        migrations.AddField(
            model_name="membership",
            name="created_by_user",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="membership",
            name="invitation",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="memberships.invitation",
            ),
        ),
        migrations.AddField(
            model_name="membership",
            name="updated_by_user",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="roleassignment",
            name="company",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="roles",
                to="memberships.company",
            ),
        ),
        migrations.AddField(
            model_name="roleassignment",
            name="user",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="roles",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="scheduledtermination",
            name="membership",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="terminations",
                to="memberships.membership",
            ),
        ),
        migrations.AddField(
            model_name="scheduledtermination",
            name="scheduled_by",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddConstraint(
            model_name="servicecredential",
            constraint=models.UniqueConstraint(
                condition=models.Q(("revoked_at", None)),
                fields=("name",),
                name="ux_credential_name",
            ),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(fields=["company", "at", "id"], name="ix_audit_log_company"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="auditentry",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE check_violation USING CONSTRAINT = 'audit_log_is_append_only', MESSAGE = 'audit_log_is_append_only: entries are never changed or removed';",
                    hash="99dc3f7288b594de23318dfdcbdbbb3462102c7d",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_append_only_e03ed",
                    table="audit_log",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="user",
            index=django.contrib.postgres.indexes.GinIndex(
                fields=["search_name"], name="ix_users_name_part", opclasses=["gin_trgm_ops"]
            ),
        ),
        migrations.AddIndex(
            model_name="user",
            index=django.contrib.postgres.indexes.GinIndex(
                django.contrib.postgres.indexes.OpClass(models.F("phone__digits"), "gin_trgm_ops"),
                name="ix_users_phone_part",
            ),
        ),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.CheckConstraint(
                condition=models.Q(("type__in", ["Investor", "Agent", "Employee"])),
                name="ck_users_type",
            ),
        ),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["Active", "Blocked"])), name="ck_users_status"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="user",
            trigger=pgtrigger.compiler.Trigger(
                name="am4_stays_agent",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.type <> NEW.type AND NEW.type <> 'Agent')",
                    func="\n            IF EXISTS (\n                SELECT FROM agent_memberships WHERE agent_user_id = OLD.id AND status = 'Active'\n            ) THEN\n                RAISE check_violation USING CONSTRAINT = 'am4_agent_type_required', MESSAGE = 'am4_agent_type_required: an Active membership needs an Agent';\n            END IF;\n            RETURN NEW;\n        ",
                    hash="e621e343e61ba61f68b0afec0de6c2faf89aef11",
                    operation="UPDATE",
                    pgid="pgtrigger_am4_stays_agent_8a864",
                    table="users",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="user",
            trigger=pgtrigger.compiler.Trigger(
                name="am6_mirror_and_roles",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    declare="DECLARE person record; agencies uuid[]; scopes uuid[];",
                    func="\n            FOR person IN\n                SELECT id, type, company_id FROM users\n                WHERE id IN (OLD.id, NEW.id) FOR NO KEY UPDATE\n            LOOP\n                SELECT coalesce(array_agg(company_id ORDER BY company_id), ARRAY[]::uuid[])\n                INTO agencies FROM agent_memberships\n                WHERE agent_user_id = person.id AND left_at IS NULL;\n                SELECT coalesce(array_agg(company_id ORDER BY company_id), ARRAY[]::uuid[])\n                INTO scopes FROM role_assignments\n                WHERE user_id = person.id AND role = 'agent';\n                IF person.type = 'Agent' AND person.company_id IS NOT NULL\n                        AND person.company_id <> ALL(agencies) THEN\n                    RAISE check_violation USING CONSTRAINT = 'am6_mirror_consistency', MESSAGE = 'am6_mirror_consistency: the selected agency has no Active membership';\n                END IF;\n                IF person.type <> 'Agent' THEN\n                    scopes := array_remove(scopes, NULL);\n                ELSIF agencies = ARRAY[]::uuid[] THEN\n                    agencies := ARRAY[NULL::uuid];\n                END IF;\n                IF scopes IS DISTINCT FROM agencies THEN\n                    RAISE check_violation USING CONSTRAINT = 'am6_role_scope', MESSAGE = 'am6_role_scope: the agent roles do not match the Active memberships';\n                END IF;\n            END LOOP;\n            RETURN NULL;\n        ",
                    hash="98522f45142673e9015c217e46d89349c2d248f1",
                    operation='INSERT OR UPDATE OF "type", "company_id"',
                    pgid="pgtrigger_am6_mirror_and_roles_3da86",
                    table="users",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="invitation",
            index=models.Index(
                fields=["company", "created_at", "id"], name="ix_invitations_company"
            ),
        ),
        migrations.AddIndex(
            model_name="invitation",
            index=models.Index(
                condition=models.Q(("status", "Pending")),
                fields=["expires_at"],
                name="ix_invitations_expiry",
            ),
        ),
        migrations.AddConstraint(
            model_name="invitation",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("status__in", ["Pending", "Accepted", "Declined", "Revoked", "Expired"])
                ),
                name="ck_company_invitations_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="invitation",
            constraint=models.CheckConstraint(
                condition=models.Q(("role__in", ["agent", "agency_head", "agency_admin"])),
                name="ck_company_invitations_role",
            ),
        ),
        migrations.AddConstraint(
            model_name="invitation",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "Pending")),
                fields=("phone", "company"),
                name="ux_company_invitations_pending",
            ),
        ),
        migrations.AddIndex(
            model_name="membership",
            index=memberships.schema.LongNameIndex(
                fields=["agent_user", "company"], name="ix_agent_memberships_user_id"
            ),
        ),
        migrations.AddIndex(
            model_name="membership",
            index=memberships.schema.LongNameIndex(
                fields=["company", "joined_at", "id"], name="ix_agent_memberships_company_id"
            ),
        ),
        migrations.AddIndex(
            model_name="membership",
            index=memberships.schema.LongNameIndex(
                fields=["joined_at"], name="ix_agent_memberships_joined_at"
            ),
        ),
        migrations.AddIndex(
            model_name="membership",
            index=memberships.schema.LongNameIndex(
                fields=["status", "company", "joined_at", "id"], name="ix_agent_memberships_status"
            ),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "Active")),
                fields=("agent_user", "company"),
                name="ux_agent_memberships_active_agent_company",
            ),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("leave_reason", None), ("left_at", None), ("status", "Active")),
                    models.Q(
                        ("leave_reason__in", ["SelfLeave", "ExcludedByAgency"]),
                        ("leave_reason__isnull", False),
                        ("left_at__gt", models.F("joined_at")),
                        ("left_at__isnull", False),
                        ("status", "Left"),
                    ),
                    _connector="OR",
                ),
                name="am3_left_at_consistency",
            ),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.CheckConstraint(
                condition=models.Q(("version__gte", 1)), name="ck_memberships_version"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="membership",
            trigger=pgtrigger.compiler.Trigger(
                name="am2_no_delete",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE check_violation USING CONSTRAINT = 'am2_history_is_kept', MESSAGE = 'am2_history_is_kept: memberships are never deleted';",
                    hash="45cf14d860d0c9bf324e007ba714a0e0991250e0",
                    level="STATEMENT",
                    operation="DELETE OR TRUNCATE",
                    pgid="pgtrigger_am2_no_delete_27dab",
                    table="agent_memberships",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="membership",
            trigger=pgtrigger.compiler.Trigger(
                name="am2_no_rewrite",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.id IS DISTINCT FROM NEW.id OR OLD.agent_user_id IS DISTINCT FROM NEW.agent_user_id OR OLD.company_id IS DISTINCT FROM NEW.company_id OR OLD.joined_at IS DISTINCT FROM NEW.joined_at OR OLD.invitation_id IS DISTINCT FROM NEW.invitation_id OR OLD.created_at IS DISTINCT FROM NEW.created_at OR OLD.created_by_user_id IS DISTINCT FROM NEW.created_by_user_id OR OLD.status = 'Left')",
                    func="RAISE check_violation USING CONSTRAINT = 'am2_history_is_kept', MESSAGE = 'am2_history_is_kept: a membership can end, and nothing else about it can change';",
                    hash="540783a5e5fb539d78b3836f084171ec53646010",
                    operation="UPDATE",
                    pgid="pgtrigger_am2_no_rewrite_e96a4",
                    table="agent_memberships",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="membership",
            trigger=pgtrigger.compiler.Trigger(
                name="am4_am5_opening",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    declare="DECLARE user_type text; company record;",
                    func="\n            SELECT type INTO user_type FROM users\n            WHERE id = NEW.agent_user_id FOR NO KEY UPDATE;\n            IF NEW.status = 'Active' AND user_type IS DISTINCT FROM 'Agent' THEN\n                RAISE check_violation USING CONSTRAINT = 'am4_agent_type_required', MESSAGE = 'am4_agent_type_required: an Active membership needs an Agent';\n            END IF;\n            SELECT type, status INTO company FROM companies WHERE id = NEW.company_id FOR SHARE;\n            IF NOT FOUND OR company.type NOT IN ('Agency', 'Broker', 'Partner') THEN\n                RAISE check_violation USING CONSTRAINT = 'am5_company_is_agency', MESSAGE = 'am5_company_is_agency: memberships need an agency-type company';\n            ELSIF company.status <> 'Active' THEN\n                RAISE check_violation USING CONSTRAINT = 'am5_company_is_active', MESSAGE = 'am5_company_is_active: a suspended company admits nobody';\n            END IF;\n            RETURN NEW;\n        ",
                    hash="81b3dedd356cdfd306f0e9138e776939fe08810d",
                    operation="INSERT",
                    pgid="pgtrigger_am4_am5_opening_d4e35",
                    table="agent_memberships",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="membership",
            trigger=pgtrigger.compiler.Trigger(
                name="am6_mirror_and_roles",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    declare="DECLARE person record; agencies uuid[]; scopes uuid[];",
                    func="\n            FOR person IN\n                SELECT id, type, company_id FROM users\n                WHERE id IN (OLD.agent_user_id, NEW.agent_user_id) FOR NO KEY UPDATE\n            LOOP\n                SELECT coalesce(array_agg(company_id ORDER BY company_id), ARRAY[]::uuid[])\n                INTO agencies FROM agent_memberships\n                WHERE agent_user_id = person.id AND left_at IS NULL;\n                SELECT coalesce(array_agg(company_id ORDER BY company_id), ARRAY[]::uuid[])\n                INTO scopes FROM role_assignments\n                WHERE user_id = person.id AND role = 'agent';\n                IF person.type = 'Agent' AND person.company_id IS NOT NULL\n                        AND person.company_id <> ALL(agencies) THEN\n                    RAISE check_violation USING CONSTRAINT = 'am6_mirror_consistency', MESSAGE = 'am6_mirror_consistency: the selected agency has no Active membership';\n                END IF;\n                IF person.type <> 'Agent' THEN\n                    scopes := array_remove(scopes, NULL);\n                ELSIF agencies = ARRAY[]::uuid[] THEN\n                    agencies := ARRAY[NULL::uuid];\n                END IF;\n                IF scopes IS DISTINCT FROM agencies THEN\n                    RAISE check_violation USING CONSTRAINT = 'am6_role_scope', MESSAGE = 'am6_role_scope: the agent roles do not match the Active memberships';\n                END IF;\n            END LOOP;\n            RETURN NULL;\n        ",
                    hash="dd54dea97e2336b1c53b6a8b7ee26e1627c8985b",
                    operation="INSERT OR UPDATE",
                    pgid="pgtrigger_am6_mirror_and_roles_e887f",
                    table="agent_memberships",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="roleassignment",
            index=models.Index(fields=["company", "role"], name="ix_role_assignments_company"),
        ),
        migrations.AddConstraint(
            model_name="roleassignment",
            constraint=models.UniqueConstraint(
                fields=("user", "role", "company"), name="ux_role_assignments", nulls_distinct=False
            ),
        ),
        migrations.AddConstraint(
            model_name="roleassignment",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("company", None),
                        ("role__in", ["investor", "agent"]),
                        ("scope", "Platform"),
                    ),
                    models.Q(
                        ("company__isnull", False),
                        ("role__in", ["agent", "agency_head", "agency_admin"]),
                        ("scope", "Organization"),
                    ),
                    _connector="OR",
                ),
                name="ck_role_assignments_scope",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="roleassignment",
            trigger=pgtrigger.compiler.Trigger(
                name="am6_mirror_and_roles",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    declare="DECLARE person record; agencies uuid[]; scopes uuid[];",
                    func="\n            FOR person IN\n                SELECT id, type, company_id FROM users\n                WHERE id IN (OLD.user_id, NEW.user_id) FOR NO KEY UPDATE\n            LOOP\n                SELECT coalesce(array_agg(company_id ORDER BY company_id), ARRAY[]::uuid[])\n                INTO agencies FROM agent_memberships\n                WHERE agent_user_id = person.id AND left_at IS NULL;\n                SELECT coalesce(array_agg(company_id ORDER BY company_id), ARRAY[]::uuid[])\n                INTO scopes FROM role_assignments\n                WHERE user_id = person.id AND role = 'agent';\n                IF person.type = 'Agent' AND person.company_id IS NOT NULL\n                        AND person.company_id <> ALL(agencies) THEN\n                    RAISE check_violation USING CONSTRAINT = 'am6_mirror_consistency', MESSAGE = 'am6_mirror_consistency: the selected agency has no Active membership';\n                END IF;\n                IF person.type <> 'Agent' THEN\n                    scopes := array_remove(scopes, NULL);\n                ELSIF agencies = ARRAY[]::uuid[] THEN\n                    agencies := ARRAY[NULL::uuid];\n                END IF;\n                IF scopes IS DISTINCT FROM agencies THEN\n                    RAISE check_violation USING CONSTRAINT = 'am6_role_scope', MESSAGE = 'am6_role_scope: the agent roles do not match the Active memberships';\n                END IF;\n            END LOOP;\n            RETURN NULL;\n        ",
                    hash="5387db39539750b463e4af3da5306084bbd5209d",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_am6_mirror_and_roles_e989d",
                    table="role_assignments",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="scheduledtermination",
            index=models.Index(
                condition=models.Q(("status", "Pending")),
                fields=["attempt_at"],
                name="ix_termination_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="scheduledtermination",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["Pending", "Cancelled", "Done"])),
                name="ck_scheduled_terminations_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="scheduledtermination",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "Pending")),
                fields=("membership",),
                name="ux_termination_pending",
            ),
        ),
    ]
