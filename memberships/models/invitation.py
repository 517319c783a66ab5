from uuid import uuid4

import msgspec
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from memberships.models.card import CardFields
from memberships.models.user import PhoneField
from memberships.schema import one_of
from memberships.vocabulary import AGENCY_ROLES, InvitationStatus, Role


class Invitation(models.Model):
    """An agency's invitation, addressed to a phone number that may have no account yet."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    company = models.ForeignKey("Company", models.PROTECT, related_name="+", db_index=False)
    phone = PhoneField(_("phone"), max_length=16)
    full_name = models.CharField(_("name"), max_length=200, blank=True)
    role = models.CharField(_("role"), max_length=16, choices=Role, db_default=Role.AGENT.value)
    card = models.JSONField(
        default=dict, db_default={}, help_text="`CardFields`, for the new card."
    )
    for_card = models.ForeignKey(
        "Card",
        models.SET_NULL,
        null=True,
        related_name="invitations",
        help_text="The card that the membership takes, in place of a new one.",
    )
    office = models.ForeignKey(
        "Office",
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="For the new card. Once it is accepted, it follows that card's `latest_office`.",
    )
    office_ids = ArrayField(
        models.UUIDField(), default=list, db_default=[], help_text="For the head of an office."
    )
    reinstates = models.ForeignKey(
        "Membership",
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="The ended membership. It is then for that agent, whatever their phone is now.",
    )
    has_lent_name = models.BooleanField(
        db_default=False, default=False, help_text="The account that accepted it had none."
    )
    was_unsent = models.BooleanField(
        db_default=False, default=False, help_text="Revoked with its import, before its SMS went."
    )
    ended_by_restore = models.BooleanField(
        db_default=False, default=False, help_text="Until a head has said whether to send it again."
    )
    former_holder = models.ForeignKey(
        "User",
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="Its addressee, once they have given up the number.",
    )
    status = models.CharField(_("status"), max_length=16, choices=InvitationStatus)
    expires_at = models.DateTimeField(_("valid until"))
    created_at = models.DateTimeField(_("invited"))
    created_by_user_id = models.UUIDField(null=True)
    updated_at = models.DateTimeField()
    updated_by_user_id = models.UUIDField(null=True)
    version = models.BigIntegerField(db_default=1)

    class Meta:
        db_table = "company_invitations"
        verbose_name = _("invitation")
        verbose_name_plural = _("invitations")
        constraints = [
            one_of("status", InvitationStatus, name="ck_company_invitations_status"),
            one_of("role", AGENCY_ROLES, name="ck_company_invitations_role"),
            models.UniqueConstraint(
                fields=["phone", "company"],
                condition=Q(status="Pending", reinstates=None),
                name="ux_company_invitations_pending",
            ),
            models.UniqueConstraint(
                fields=["reinstates"], condition=Q(status="Pending"), name="ux_reinstating_pending"
            ),
        ]
        indexes = [
            models.Index(fields=["phone"], name="ix_invitations_phone"),
            models.Index(fields=["company", "created_at", "id"], name="ix_invitations_company"),
            models.Index(
                fields=["expires_at"], condition=Q(status="Pending"), name="ix_invitations_expiry"
            ),
            models.Index(
                fields=["company"],
                condition=Q(status="Pending") & ~Q(role="agent"),
                name="ix_invitations_to_manage",
            ),
        ]

    @property
    def card_fields(self) -> CardFields:
        """The values that accepting the invitation would write on a new card."""
        office = {"office": self.office.name} if self.office else {}
        return msgspec.convert(self.card | office, CardFields)

    @property
    def current_status(self) -> InvitationStatus:
        """The status, allowing for an expiry or a revocation that the timers have yet to record.

        That needs the `lapsed_as` annotation, which `queries.invitations` adds. Without it, this is
        the stored status.
        """
        return InvitationStatus(getattr(self, "lapsed_as", None) or self.status)
