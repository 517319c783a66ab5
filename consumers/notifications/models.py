from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from memberships.vocabulary import DeliveryStatus
from outbox.db import NO_AGENCY


class Notification(models.Model):
    id = models.UUIDField(
        primary_key=True, help_text="Derived from the news and its reader, so each is told once."
    )
    recipient_id = models.UUIDField(null=True, help_text="Null for an invitee with no account.")
    kind = models.CharField(max_length=32)
    template = models.CharField(max_length=32, help_text="A key of `texts.TEXTS`.")
    company_id = models.UUIDField()
    agent_user_id = models.UUIDField(null=True)
    membership_id = models.UUIDField(null=True)
    invitation_id = models.UUIDField(null=True)
    card_id = models.UUIDField(null=True)
    office_id = models.UUIDField(null=True)
    effective_at = models.DateTimeField(null=True)
    count = models.IntegerField(null=True)
    amount = models.DecimalField(max_digits=20, decimal_places=2, null=True)
    created_at = models.DateTimeField(_("when"), help_text="In the future for a deferred exit.")
    read_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "notifications"
        verbose_name = _("notification")
        verbose_name_plural = _("notifications")
        indexes = [
            models.Index(fields=["recipient_id", "created_at", "id"], name="ix_notifications_own"),
            models.Index(fields=["created_at"], name="ix_notifications_created"),
            models.Index(
                fields=["invitation_id"],
                condition=Q(invitation_id__isnull=False),
                name="ix_notifications_invitation",
            ),
        ]


class Channel(models.TextChoices):
    SMS = "Sms", _("SMS")
    EMAIL = "Email", _("E-mail")


class Rank(models.IntegerChoices):
    LOST_ACCESS, NEWS, INVITATION = 0, 1, 2


class Delivery(models.Model):
    """A queued SMS or e-mail. The address is looked up in identity at the time of sending."""

    notification = models.ForeignKey(Notification, models.CASCADE, related_name="deliveries")
    channel = models.CharField(_("channel"), max_length=8, choices=Channel)
    status = models.CharField(_("status"), max_length=8, choices=DeliveryStatus)
    attempts = models.IntegerField(_("attempts"), db_default=0)
    attempt_at = models.DateTimeField()
    error = models.TextField(_("error"), db_default="")
    # All zeros for a notice about an account, as on its notification.
    company_id = models.UUIDField(db_default=NO_AGENCY)
    rank = models.SmallIntegerField(choices=Rank, db_default=Rank.NEWS.value)
    lane = models.UUIDField(
        null=True, help_text="Its reader, or its invitation. Each keeps its order."
    )

    class Meta:
        db_table = "notification_deliveries"
        verbose_name = _("undelivered message")
        verbose_name_plural = _("undelivered messages")
        indexes = [
            models.Index(
                fields=["status", "attempt_at"],
                condition=~Q(status="Sent"),
                name="ix_deliveries_unsent",
            ),
            models.Index(
                fields=["lane", "id"], condition=Q(status="Queued"), name="ix_deliveries_lane"
            ),
            models.Index(
                fields=["rank", "company_id", "attempt_at", "id"],
                condition=Q(status="Queued"),
                name="ix_deliveries_turns",
            ),
        ]


class Turn(models.Model):
    """When an agency last sent an invitation by SMS, and how many it sent that day."""

    company_id = models.UUIDField(primary_key=True)
    at = models.DateTimeField()
    day = models.DateField(help_text="In the agency's time zone.")
    invitations = models.IntegerField()

    class Meta:
        db_table = "notification_turns"
