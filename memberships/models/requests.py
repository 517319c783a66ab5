"""What the web processes must remember together."""

from django.db import models


class IdempotentResponse(models.Model):
    user_id = models.UUIDField()
    key = models.CharField(max_length=255)
    fingerprint = models.CharField(max_length=64)
    status = models.SmallIntegerField()
    headers = models.JSONField()
    body = models.TextField()
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "idempotent_responses"
        constraints = [models.UniqueConstraint(fields=["user_id", "key"], name="ux_idempotency")]


class RateWindow(models.Model):
    key = models.CharField(primary_key=True, max_length=64)
    hits = models.IntegerField()
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "rate_windows"


class Counter(models.Model):
    """A metric of something that leaves no other row behind."""

    name = models.TextField(primary_key=True)
    value = models.BigIntegerField()

    class Meta:
        db_table = "counters"


class FormOutcome(models.Model):
    """Where a form that acted led, and what it said. It commits with the change."""

    key = models.CharField(primary_key=True, max_length=64)
    location = models.TextField()
    messages = models.JSONField(help_text="Pairs of a level and a text.")
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "form_outcomes"
