from django.db import models
from django.db.models import Q

AWAITED = Q(confirmed_at=None, released_at=None)


class Confirmation(models.Model):
    """One line of an exit's receipt: a system that had to learn of it, and when it did."""

    membership = models.ForeignKey(
        "Membership", models.PROTECT, related_name="confirmations", db_index=False
    )
    system = models.TextField(help_text="The `key` of a `ports.System`.")
    name = models.TextField(help_text="The system's, as it was at the exit.")
    is_agencys = models.BooleanField(help_text="One of the agency's own webhooks.")
    asked_at = models.DateTimeField(help_text="When the exit was made.")
    confirmed_at = models.DateTimeField(null=True)
    never_told_at = models.DateTimeField(null=True, help_text="When PIN stopped trying to tell it.")
    released_at = models.DateTimeField(
        null=True, help_text="When the system was removed, or the line was dismissed."
    )
    dismissed_by = models.ForeignKey(
        "User", models.PROTECT, null=True, related_name="+", db_index=False
    )

    class Meta:
        db_table = "exit_confirmations"
        constraints = [
            models.UniqueConstraint(fields=["membership", "system"], name="ux_exit_confirmations")
        ]
        indexes = [
            models.Index(
                fields=["system", "asked_at"], condition=AWAITED, name="ix_confirmations_awaited"
            )
        ]
