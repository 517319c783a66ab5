from datetime import timedelta
from urllib.parse import urlsplit
from uuid import uuid4

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from memberships.contracts import UserChanged


class Endpoint(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    company_id = models.UUIDField(null=True, db_index=True, help_text="Null for the platform's.")
    name = models.CharField(max_length=100, default="", db_default="", blank=True)
    url = models.TextField()
    topics = ArrayField(models.TextField())
    sealed_secret = models.TextField()
    sealed_old_secret = models.TextField(blank=True)
    old_secret_until = models.DateTimeField(null=True)
    created_by = models.UUIDField()
    created_at = models.DateTimeField()
    vouched_at = models.DateTimeField(db_default=Now(), help_text="When it became its maker's.")
    closed_at = models.DateTimeField(
        null=True, help_text="When its agency closed. It hears of that, and is then deleted."
    )
    is_stopped = models.BooleanField(default=False, help_text="Its maker is not a working head.")
    switched_off_at = models.DateTimeField(null=True)
    expired_at = models.DateTimeField(null=True, help_text="When what it was owed was dropped.")
    leased_until = models.DateTimeField(db_default=Now(), help_text="A sender has it until then.")
    rests_until = models.DateTimeField(db_default=Now(), help_text="It has asked for a rest.")
    succeeded_at = models.DateTimeField(null=True, help_text="When it last took a message.")

    class Meta:
        db_table = "webhook_endpoints"

    def __str__(self) -> str:
        return self.name or _("The webhook to %s") % self.host

    @property
    def host(self) -> str:
        """The URL's host name. The path is left out, since it may hold a secret."""
        return urlsplit(self.url).hostname or ""

    @property
    def in_log(self) -> str:
        return f"{self.host} ({self.name})" if self.name else self.host

    @property
    def works(self) -> bool:
        return not (self.is_stopped or self.switched_off_at)

    def failing(self) -> models.QuerySet["Delivery"]:
        return self.deliveries.filter(attempt_at__isnull=False, failures__gt=0)

    def given_up(self) -> models.QuerySet["Delivery"]:
        return self.deliveries.filter(given_up_at__isnull=False)

    def is_down(self) -> bool:
        """Return whether the endpoint has accepted nothing since some message began to fail."""
        since = Q(failing_since__gt=self.succeeded_at) if self.succeeded_at else Q()
        return self.failing().filter(since).exists()


class Delivery(models.Model):
    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="deliveries")
    message_id = models.UUIDField()
    topic = models.TextField()
    lane = models.TextField(help_text="Deliveries with the same one go in order.")
    body = models.TextField()
    created_at = models.DateTimeField(db_default=Now(), db_index=True)
    attempt_at = models.DateTimeField(
        db_default=Now(), null=True, help_text="Null once it is over."
    )
    failures = models.IntegerField(db_default=0)
    failing_since = models.DateTimeField(null=True)
    given_up_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "webhook_deliveries"
        indexes = [
            models.Index(
                fields=["endpoint", "id"],
                condition=Q(attempt_at__isnull=False),
                name="ix_webhooks_due",
            ),
            models.Index(
                fields=["endpoint", "lane", "id"],
                condition=Q(attempt_at__isnull=False, failures__gt=0),
                name="ix_webhooks_failing",
            ),
            models.Index(
                fields=["endpoint"],
                condition=Q(given_up_at__isnull=False),
                name="ix_webhooks_given_up",
            ),
            models.Index(
                fields=["lane"], condition=Q(topic=UserChanged.topic), name="ix_webhooks_users"
            ),
        ]

    @staticmethod
    def lane_of(topic: str, key: bytes) -> str:
        return f"{topic} {key.hex()}"


class Attempt(models.Model):
    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="attempts")
    at = models.DateTimeField()
    status = models.IntegerField(null=True, help_text="Null if there was no answer.")
    error = models.TextField(blank=True)
    milliseconds = models.IntegerField()

    retry_after: timedelta | None = None

    class Meta:
        db_table = "webhook_attempts"

    @property
    def succeeded(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def is_gone(self) -> bool:
        return self.status == 410

    @property
    def is_about_message(self) -> bool:
        """Whether the status means that the receiver read this message and rejected it."""
        return self.status in (400, 409, 413, 422)

    @property
    def asks_for_rest(self) -> bool:
        """Whether the answer asks for a pause in all calls to the endpoint.

        The statuses are read as the Standard Webhooks specification reads them.
        """
        return self.status in (429, 502, 504) or (self.status == 503 and bool(self.retry_after))
