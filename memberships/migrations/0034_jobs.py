from django.db import migrations, models

# A closed agency's roles count no more, even before its exits are recorded.
HELD_ROLES = """
CREATE OR REPLACE FUNCTION held_roles(moment timestamp with time zone DEFAULT statement_timestamp())
 RETURNS TABLE(id bigint, user_id uuid, role character varying, company_id uuid, is_withheld boolean)
 LANGUAGE sql
 STABLE PARALLEL SAFE
AS $function$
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
            ) OR EXISTS (
                SELECT FROM resignations resignation
                JOIN agent_memberships membership ON membership.id = resignation.membership_id
                WHERE membership.agent_user_id = held.user_id AND membership.company_id = held.company_id
                  AND resignation.status = 'Pending' AND resignation.effective_at <= moment
            ) OR EXISTS (
                SELECT FROM companies company
                WHERE company.id = held.company_id AND company.closed_at IS NOT NULL
            )
        FROM role_assignments held
    $function$
"""

# A short import's draft used to be read by each page, so it has stored nothing yet.
WAITING_WORK = """
    UPDATE staff_imports SET stage = 'Reading' WHERE stage = 'Draft' AND outline IS NULL;
    UPDATE exports SET exporter = replace(exporter, 'spreadsheets.exports', 'exporting.exporters');
    INSERT INTO jobs (kind, target, company_id, run_at, expires_at, total, queued_at, attempts, error, done)
    SELECT kind, target, coalesce(company_id, '00000000-0000-0000-0000-000000000000'), run_at, expires_at, total,
        now(), 0, '', 0
    FROM (
        SELECT 'DueExit', due.id::text, company_id, attempt_at, NULL::timestamptz, 0
        FROM (
            SELECT id, membership_id, attempt_at FROM scheduled_terminations WHERE status = 'Pending'
            UNION ALL
            SELECT id, membership_id, attempt_at FROM resignations WHERE status = 'Pending'
        ) due JOIN agent_memberships period ON period.id = membership_id
        UNION ALL
        SELECT 'PasswordLink', users.id::text, NULL, attempt_at, expires_at, 0
        FROM password_link_requests JOIN users USING (phone)
        UNION ALL
        SELECT 'EmailLink', user_id::text, NULL, attempt_at, expires_at, 0 FROM email_link_requests
        UNION ALL
        SELECT 'ChangeAlert', id::text, NULL, attempt_at, expires_at, 0 FROM change_alerts
        UNION ALL
        SELECT CASE stage WHEN 'Reading' THEN 'ReadImport' ELSE 'ApplyImport' END, id::text, company_id,
            now(), expires_at, 0
        FROM staff_imports WHERE stage IN ('Reading', 'Running', 'Cancelling')
        UNION ALL
        SELECT 'Export', id::text, company_id, now(), expires_at, total FROM exports WHERE attempt_at IS NOT NULL
    ) waiting (kind, target, company_id, run_at, expires_at, total);
    SET CONSTRAINTS ALL IMMEDIATE
"""
MOVED_TO_JOBS = {
    "changealert": ["attempt_at"],
    "export": ["attempt_at", "done", "total"],
    "resignation": ["attempt_at"],
    "scheduledtermination": ["attempt_at"],
    "staffimport": ["attempt_at", "reading_step"],
}


class Migration(migrations.Migration):
    dependencies = [("memberships", "0033_second_record")]

    operations = [
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("DueExit", "Due Exit"),
                            ("Closing", "Closing"),
                            ("PasswordLink", "Password Link"),
                            ("EmailLink", "Email Link"),
                            ("ChangeAlert", "Change Alert"),
                            ("ReadImport", "Read Import"),
                            ("ApplyImport", "Apply Import"),
                            ("Export", "Export"),
                        ],
                        max_length=16,
                    ),
                ),
                ("target", models.TextField(help_text="The id of what it is about.")),
                (
                    "company_id",
                    models.UUIDField(help_text="Whose turn it takes. Zero for no agency's."),
                ),
                (
                    "run_at",
                    models.DateTimeField(
                        help_text="While it runs, when another worker may take it over."
                    ),
                ),
                (
                    "expires_at",
                    models.DateTimeField(help_text="It is dropped if not done by then.", null=True),
                ),
                (
                    "queued_at",
                    models.DateTimeField(help_text="It changes if the job is asked for again."),
                ),
                ("attempts", models.IntegerField(default=0)),
                (
                    "error",
                    models.TextField(
                        blank=True, help_text="The class of the last attempt's error."
                    ),
                ),
                ("done", models.IntegerField(default=0)),
                ("total", models.IntegerField(default=0)),
            ],
            options={
                "db_table": "jobs",
            },
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["run_at"], name="ix_jobs_due"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["company_id", "run_at", "kind"], name="ix_jobs_turns"),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(fields=("kind", "target"), name="ux_jobs_target"),
        ),
        migrations.AlterField(
            model_name="staffimport",
            name="is_long",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Too long for its page to run the reading at once.",
            ),
        ),
        migrations.RunSQL([HELD_ROLES, WAITING_WORK], migrations.RunSQL.noop),
        migrations.RemoveIndex("resignation", "ix_resignation_due"),
        migrations.RemoveIndex("scheduledtermination", "ix_termination_due"),
        *(
            migrations.RemoveField(model, name)
            for model, names in MOVED_TO_JOBS.items()
            for name in names
        ),
        migrations.DeleteModel("EmailLinkRequest"),
        migrations.DeleteModel("PasswordLinkRequest"),
    ]
