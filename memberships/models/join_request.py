import secrets
from uuid import uuid4

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships.lib import encryption
from memberships.models.user import PhoneField
from memberships.schema import one_of
from memberships.vocabulary import RequestStatus


def new_token() -> str:
    """128 random bits, for an address that cannot be guessed."""
    return secrets.token_urlsafe(16)


class SecretLink(models.Model):
    """An address that admits whoever has it. A copy of the database does not give it away.

    It is found by its token's hash. The token is kept encrypted, for its owner to see again.
    """

    digest = models.CharField(max_length=64, unique=True)
    sealed_token = models.TextField()

    class Meta:
        abstract = True

    @staticmethod
    def new_secret() -> dict[str, str]:
        """The fields that hold a new token."""
        token = new_token()
        return {"digest": encryption.digest(token), "sealed_token": encryption.encrypt(token)}

    @property
    def token(self) -> str:
        token = encryption.decrypt(self.sealed_token)
        assert token, "A change of SECRET_KEY deletes the links that it cannot read."
        return token


class JoinLink(SecretLink):
    """Whoever follows it can ask to join."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    company = models.ForeignKey("Company", models.PROTECT, related_name="join_links")
    office = models.ForeignKey("Office", models.PROTECT, null=True, related_name="join_links")
    created_at = models.DateTimeField()

    class Meta:
        db_table = "join_links"

    @property
    def url(self) -> str:
        return settings.PIN_PUBLIC_URL + reverse("ask_to_join", args=[self.token])


class JoinRequest(models.Model):
    """It gives no right. Its name and phone follow the profile only while it is pending."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    company = models.ForeignKey("Company", models.PROTECT, related_name="+", db_index=False)
    user = models.ForeignKey("User", models.PROTECT, related_name="join_requests")
    office = models.ForeignKey("Office", models.PROTECT, null=True, related_name="join_requests")
    full_name = models.CharField(_("name"), max_length=200)
    phone = PhoneField(_("phone"), max_length=16)
    status = models.CharField(max_length=16, choices=RequestStatus, default=RequestStatus.PENDING)
    invitation = models.ForeignKey(
        "Invitation",
        models.PROTECT,
        null=True,
        related_name="+",
        db_index=False,
        help_text="The one that its approval wrote.",
    )
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "join_requests"
        constraints = [
            one_of("status", RequestStatus, name="ck_join_requests_status"),
            models.UniqueConstraint(
                fields=["company", "user"],
                condition=Q(status="Pending"),
                name="ux_join_requests_pending",
            ),
        ]
        indexes = [
            models.Index(fields=["company", "created_at", "id"], name="ix_join_requests_company"),
            models.Index(
                fields=["expires_at"], condition=Q(status="Pending"), name="ix_join_requests_expiry"
            ),
        ]

    def __str__(self) -> str:
        return self.full_name

    @property
    def current_status(self) -> RequestStatus:
        """Counts an expiry that the timers have yet to record."""
        is_over = self.status == RequestStatus.PENDING and self.expires_at <= timezone.now()
        return RequestStatus.EXPIRED if is_over else RequestStatus(self.status)

    @property
    def is_open(self) -> bool:
        return self.current_status == RequestStatus.PENDING
