from uuid import uuid4

from django.db import models
from django.db.models import Q

from memberships.models.access_change import noted_as
from memberships.schema import one_of
from memberships.vocabulary import PauseStatus


class Pause(models.Model):
    """A pause in a person's access to one agency. It ends no membership or role.

    Lock the person's user row before changing it.
    """

    id = models.UUIDField(primary_key=True, default=uuid4)
    user = models.ForeignKey("User", models.PROTECT, related_name="pauses")
    company = models.ForeignKey("Company", models.PROTECT, related_name="+", db_index=False)
    status = models.CharField(max_length=16, choices=PauseStatus)
    since = models.DateTimeField()
    until = models.DateTimeField(null=True, help_text="It ends then, whatever `status` says.")
    cut_off_at = models.DateTimeField(
        null=True, help_text="Since then their other accounts are due, and they are told nothing."
    )
    ended_at = models.DateTimeField(null=True)
    note = models.TextField(blank=True)
    paused_by = models.ForeignKey(
        "User",
        models.PROTECT,
        null=True,
        related_name="+",
        db_index=False,
        help_text="Null if a restore lost it.",
    )
    version = models.BigIntegerField()

    class Meta:
        db_table = "pauses"
        constraints = [
            one_of("status", PauseStatus, name="ck_pauses_status"),
            models.UniqueConstraint(
                fields=["company", "user"], condition=Q(status="Paused"), name="ux_pauses_open"
            ),
        ]
        indexes = [
            models.Index(fields=["until"], condition=Q(status="Paused"), name="ix_pauses_due")
        ]
        triggers = noted_as("{row}.user_id")

    @property
    def is_cut_off(self) -> bool:
        return self.cut_off_at is not None
