from typing import ClassVar
from uuid import UUID, uuid4

from django.db import models
from django.db.models import Q

from memberships.models.access_change import noted_as
from memberships.schema import one_of
from memberships.vocabulary import MAX_REASON_LENGTH, ExitGround, LeaveReason, ScheduleStatus

_AGENT = "(SELECT agent_user_id FROM agent_memberships WHERE id = {row}.membership_id)"


class _Scheduled(models.Model):
    """An exit that is set for a later moment.

    It is bound to one membership, so it can never end the agent's next one.
    """

    reason: ClassVar[LeaveReason]

    id = models.UUIDField(primary_key=True, default=uuid4)
    status = models.CharField(max_length=16, choices=ScheduleStatus)
    effective_at = models.DateTimeField()
    handover = models.JSONField()
    left_because = models.CharField(
        max_length=MAX_REASON_LENGTH, blank=True, db_default="", default=""
    )
    created_at = models.DateTimeField()
    version = models.BigIntegerField()

    class Meta:
        abstract = True


class ScheduledTermination(_Scheduled):
    reason = LeaveReason.EXCLUDED

    membership = models.ForeignKey("Membership", models.PROTECT, related_name="terminations")
    blocked_at = models.DateTimeField(null=True, help_text="When the managers were told.")
    note = models.TextField(blank=True)
    by_agreement = models.BooleanField(default=False, db_default=False)
    do_not_rehire = models.BooleanField(default=False, db_default=False)
    scheduled_by = models.ForeignKey(
        "User",
        models.PROTECT,
        null=True,
        related_name="+",
        db_index=False,
        help_text="Null if a restore lost it.",
    )

    class Meta:
        db_table = "scheduled_terminations"
        constraints = [
            one_of("status", ScheduleStatus, name="ck_scheduled_terminations_status"),
            models.UniqueConstraint(
                fields=["membership"], condition=Q(status="Pending"), name="ux_termination_pending"
            ),
        ]
        triggers = noted_as(_AGENT)

    @property
    def decided_by_id(self) -> UUID | None:
        return self.scheduled_by_id

    @property
    def has_managers_successors(self) -> bool:
        """Whether its successors, if it has any, were named by someone other than the leaver."""
        return self.scheduled_by_id != self.membership.agent_user_id

    @property
    def ground(self) -> ExitGround:
        return ExitGround.AGREED if self.by_agreement else ExitGround.EXCLUDED


class Resignation(_Scheduled):
    """An agent's notice that they leave at a later moment."""

    reason, ground = LeaveReason.SELF_LEAVE, ExitGround.SELF_LEAVE

    membership = models.ForeignKey("Membership", models.PROTECT, related_name="resignations")
    named_by = models.ForeignKey(
        "User",
        models.PROTECT,
        null=True,
        related_name="+",
        db_index=False,
        help_text="The manager who named the successors, if one has.",
    )

    class Meta:
        db_table = "resignations"
        constraints = [
            one_of("status", ScheduleStatus, name="ck_resignations_status"),
            models.UniqueConstraint(
                fields=["membership"], condition=Q(status="Pending"), name="ux_resignation_pending"
            ),
        ]
        triggers = noted_as(_AGENT)

    @property
    def decided_by_id(self) -> UUID | None:
        return self.membership.agent_user_id

    @property
    def has_managers_successors(self) -> bool:
        return self.named_by_id not in (None, self.membership.agent_user_id)


ScheduledExit = ScheduledTermination | Resignation
