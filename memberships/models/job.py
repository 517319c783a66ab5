from django.db import models

from memberships.vocabulary import JobKind


class Job(models.Model):
    """Work that has yet to be done. It holds only ids, and is deleted once it is done."""

    kind = models.CharField(max_length=16, choices=JobKind)
    target = models.TextField(help_text="The id of what it is about.")
    company_id = models.UUIDField(help_text="Whose turn it takes. Zero for no agency's.")
    run_at = models.DateTimeField(help_text="While it runs, when another worker may take it over.")
    expires_at = models.DateTimeField(null=True, help_text="It is dropped if not done by then.")
    queued_at = models.DateTimeField(help_text="It changes if the job is asked for again.")
    attempts = models.IntegerField(default=0)
    error = models.TextField(blank=True, help_text="The class of the last attempt's error.")
    done = models.IntegerField(default=0)
    total = models.IntegerField(default=0)

    class Meta:
        db_table = "jobs"
        constraints = [models.UniqueConstraint(fields=["kind", "target"], name="ux_jobs_target")]
        indexes = [
            models.Index(fields=["run_at"], name="ix_jobs_due"),
            models.Index(fields=["company_id", "run_at", "kind"], name="ix_jobs_turns"),
        ]
