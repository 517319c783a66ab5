from uuid import uuid4

from django.db import models
from django.db.models.functions import Now


class TerminationBatch(models.Model):
    """Several terminations that a manager ordered at once, kept until their result expires."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    company = models.ForeignKey("Company", models.PROTECT, related_name="+")
    created_by = models.ForeignKey("User", models.PROTECT, related_name="+", db_index=False)
    had_second_factor = models.BooleanField(help_text="Whether that manager's sign-in had one.")
    language = models.CharField(max_length=8)
    created_at = models.DateTimeField(db_default=Now())
    expires_at = models.DateTimeField(db_index=True)
    effective_at = models.DateTimeField(null=True)
    by_agreement = models.BooleanField()
    handover = models.JSONField()
    import_id = models.UUIDField(null=True, help_text="The import that listed them, if any did.")

    class Meta:
        db_table = "termination_batches"

    def __str__(self) -> str:
        return str(self.id)


class BatchLine(models.Model):
    """One person's termination in a batch."""

    batch = models.ForeignKey(TerminationBatch, models.CASCADE, related_name="lines")
    card = models.ForeignKey("Card", models.CASCADE, related_name="+")
    membership = models.ForeignKey(
        "Membership", models.PROTECT, null=True, related_name="+", help_text="The card's, then."
    )
    note = models.TextField(blank=True, help_text="Only until it is settled.")
    on_paper = models.JSONField(help_text="`CardFields`, until it is settled.")
    is_settled = models.BooleanField(default=False)
    refusal = models.TextField(blank=True, help_text="Why this agent was not terminated.")

    class Meta:
        db_table = "termination_batch_lines"

    def __str__(self) -> str:
        return str(self.card_id)
