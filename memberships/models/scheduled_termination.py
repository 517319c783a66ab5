from uuid import uuid4

from django.db import models
from django.db.models import Q

from memberships.schema import one_of
from memberships.vocabulary import ScheduleStatus


class ScheduledTermination(models.Model):
    """Bound to one membership, so it can never fire on the agent's next one."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    membership = models.ForeignKey("Membership", models.PROTECT, related_name="terminations")
    status = models.CharField(max_length=16, choices=ScheduleStatus)
    effective_at = models.DateTimeField()
    attempt_at = models.DateTimeField(help_text="When the timer tries it next.")
    blocked_at = models.DateTimeField(null=True, help_text="When the managers were told.")
    handover = models.JSONField()
    note = models.TextField(blank=True)
    scheduled_by = models.ForeignKey(
        "User",
        models.PROTECT,
        null=True,
        related_name="+",
        db_index=False,
        help_text="Null if a restore lost it.",
    )
    created_at = models.DateTimeField()
    version = models.BigIntegerField()

    class Meta:
        db_table = "scheduled_terminations"
        constraints = [
            one_of("status", ScheduleStatus, name="ck_scheduled_terminations_status"),
            models.UniqueConstraint(
                fields=["membership"], condition=Q(status="Pending"), name="ux_termination_pending"
            ),
        ]
        indexes = [
            models.Index(
                fields=["attempt_at"], condition=Q(status="Pending"), name="ix_termination_due"
            )
        ]
