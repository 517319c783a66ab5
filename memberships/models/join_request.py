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
    """Return a URL-safe token of 128 random bits."""
    return secrets.token_urlsafe(16)


class SecretLink(models.Model):
    """A link with a secret token, which works for anyone who has it.

    A copy of the database does not reveal the token. The link is looked up by the token's hash, and
    the token itself is stored encrypted, so that its owner can see it again.
    """

    digest = models.CharField(max_length=64, unique=True)
    sealed_token = models.TextField()

    class Meta:
        abstract = True

    @staticmethod
    def new_secret() -> dict[str, str]:
        """Generate a token, and return the values of `digest` and `sealed_token` for it."""
        token = new_token()
        return {"digest": encryption.digest(token), "sealed_token": encryption.encrypt(token)}

    @property
    def token(self) -> str:
        token = encryption.decrypt(self.sealed_token)
        assert token, "A change of SECRET_KEY deletes the links that it cannot read."
        return token


class JoinLink(SecretLink):
    """A link that lets anyone who follows it ask to join an agency."""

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
    """A person's request to join an agency. It gives them no rights.

    Its name and phone follow the person's profile only while it is pending.
    """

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
        """The status, allowing for an expiry that the timers have yet to record."""
        is_over = self.status == RequestStatus.PENDING and self.expires_at <= timezone.now()
        return RequestStatus.EXPIRED if is_over else RequestStatus(self.status)

    @property
    def is_open(self) -> bool:
        return self.current_status == RequestStatus.PENDING
