from uuid import uuid4

from django.db import models
from django.db.models import F, Q
from django.utils.translation import gettext_lazy as _

from memberships.models import invariants
from memberships.models.access_change import noted_as
from memberships.schema import LongNameIndex
from memberships.vocabulary import LeaveReason, MembershipStatus


class Membership(models.Model):
    """One period, `[joined_at, left_at)`, of an agent's work in an agency."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    # A migration adds these two foreign keys itself, to give them their specified names.
    agent_user = models.ForeignKey(
        "User", models.PROTECT, related_name="memberships", db_index=False, db_constraint=False
    )
    company = models.ForeignKey(
        "Company", models.PROTECT, related_name="memberships", db_index=False, db_constraint=False
    )
    status = models.CharField(_("status"), max_length=16, choices=MembershipStatus)
    leave_reason = models.CharField(  # noqa: DJ001
        _("reason"), max_length=16, choices=LeaveReason, null=True
    )
    joined_at = models.DateTimeField(_("joined"))
    left_at = models.DateTimeField(_("left"), null=True)
    invitation = models.ForeignKey(
        "Invitation", models.PROTECT, null=True, related_name="+", db_index=False
    )
    created_at = models.DateTimeField()
    created_by_user = models.ForeignKey(
        "User", models.PROTECT, null=True, related_name="+", db_index=False, db_constraint=False
    )
    updated_at = models.DateTimeField()
    updated_by_user = models.ForeignKey(
        "User", models.PROTECT, null=True, related_name="+", db_index=False, db_constraint=False
    )
    version = models.BigIntegerField()

    class Meta:
        db_table = "agent_memberships"
        verbose_name = _("agent")
        verbose_name_plural = _("team")
        constraints = [
            models.UniqueConstraint(  # INV-AM1
                fields=["agent_user", "company"],
                condition=Q(status="Active"),
                name="ux_agent_memberships_active_agent_company",
            ),
            models.CheckConstraint(
                condition=Q(status="Active", left_at=None, leave_reason=None)
                | Q(
                    status="Left",
                    left_at__isnull=False,
                    left_at__gt=F("joined_at"),
                    leave_reason__isnull=False,
                    leave_reason__in=LeaveReason.values,
                ),
                name="am3_left_at_consistency",
            ),
            models.CheckConstraint(condition=Q(version__gte=1), name="ck_memberships_version"),
        ]
        indexes = [
            LongNameIndex(fields=["agent_user", "company"], name="ix_agent_memberships_user_id"),
            LongNameIndex(
                fields=["company", "joined_at", "id"], name="ix_agent_memberships_company_id"
            ),
            LongNameIndex(fields=["joined_at"], name="ix_agent_memberships_joined_at"),
            LongNameIndex(
                fields=["status", "company", "joined_at", "id"], name="ix_agent_memberships_status"
            ),
        ]
        triggers = [*invariants.ON_MEMBERSHIP, *noted_as("{row}.agent_user_id")]

    @property
    def etag(self) -> str:
        """The HTTP ETag. It includes the id, since a rejoin starts again at version 1."""
        return f'"{self.id}.{self.version}"'
