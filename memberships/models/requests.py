"""State that the web processes share, such as stored responses, rate limits and metrics."""

from django.contrib.postgres.indexes import GinIndex
from django.db import models

from memberships.schema import about_field


class IdempotentResponse(models.Model):
    user_id = models.UUIDField()
    key = models.CharField(max_length=255)
    fingerprint = models.CharField(max_length=64)
    status = models.SmallIntegerField()
    headers = models.JSONField()
    body = models.TextField()
    sealed_links = models.TextField(
        default="", db_default="", help_text="The body's fields that admit their bearer, as JSON."
    )
    about = about_field(default=list)
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "idempotent_responses"
        constraints = [models.UniqueConstraint(fields=["user_id", "key"], name="ux_idempotency")]
        indexes = [GinIndex(fields=["about"], name="ix_idempotent_about")]


class RateWindow(models.Model):
    key = models.CharField(primary_key=True, max_length=64)
    hits = models.IntegerField()
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "rate_windows"


class Counter(models.Model):
    """A metric that counts something which leaves no other row in the database."""

    name = models.TextField(primary_key=True)
    value = models.BigIntegerField()

    class Meta:
        db_table = "counters"


class RequestCount(models.Model):
    """How many requests of one kind all the web processes have answered, for the metrics."""

    pk = models.CompositePrimaryKey("route", "method", "status", "bucket")
    route = models.TextField(help_text="Its pattern, with no id in it.")
    method = models.TextField()
    status = models.SmallIntegerField()
    bucket = models.SmallIntegerField(help_text="The place of their time among the bounds.")
    number = models.BigIntegerField()
    seconds = models.FloatField()

    class Meta:
        db_table = "request_counts"


class FormOutcome(models.Model):
    """The redirect and the messages of a submitted form, which a second submission gets again."""

    key = models.CharField(primary_key=True, max_length=64)
    is_running = models.BooleanField(default=False, help_text="Claimed, with no outcome yet.")
    location = models.TextField(help_text="Empty for the way back that the form's address names.")
    messages = models.JSONField(help_text="Pairs of a level and a text.")
    sealed_session = models.TextField(
        default="", db_default="", help_text="The session's new key, if the form gave it one."
    )
    about = about_field(null=True, help_text="Null if it was stored before this was recorded.")
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "form_outcomes"
        indexes = [
            GinIndex(fields=["about"], name="ix_form_outcomes_about"),
            models.Index(
                fields=["key"], condition=models.Q(about=None), name="ix_form_outcomes_unknown"
            ),
        ]


class SessionSubjects(models.Model):
    """The identifiers of the people whom a session is about.

    They are stored here because a query cannot search the session's encoded data.
    """

    session = models.OneToOneField(
        "sessions.Session", models.CASCADE, primary_key=True, related_name="subjects"
    )
    about = about_field()

    class Meta:
        db_table = "session_subjects"
        indexes = [GinIndex(fields=["about"], name="ix_session_subjects_about")]
