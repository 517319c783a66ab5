from typing import Any

from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.utils.translation import gettext_lazy as _

from memberships import identifiers
from memberships.schema import about_field


class InboxEntry(models.Model):
    """A message that a consumer has dealt with. It commits together with the effects."""

    pk = models.CompositePrimaryKey("consumer", "message_id")
    consumer = models.TextField()
    message_id = models.UUIDField()
    received_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "consumer_inbox"


class AppliedVersion(models.Model):
    """The latest version of an aggregate that a consumer has applied, used to skip stale events.

    This is the version guard. It is kept per aggregate, since each new membership restarts at 1.
    """

    pk = models.CompositePrimaryKey("consumer", "aggregate_id", "topic")
    consumer = models.TextField()
    aggregate_id = models.UUIDField()
    topic = models.TextField()
    version = models.BigIntegerField()
    is_ours = models.BooleanField(db_default=False, help_text="Not another producer's.")

    class Meta:
        db_table = "consumer_versions"


class Lock(models.Model):
    """A row to lock, for one context and one agent or process."""

    key = models.BigIntegerField(primary_key=True)

    class Meta:
        db_table = "consumer_locks"


class DeadLetter(models.Model):
    """A message that could not be applied, kept byte for byte."""

    consumer = models.TextField(_("consumer"))
    topic = models.TextField(_("topic"))
    message_id = models.UUIDField()
    key = models.BinaryField()
    value = models.BinaryField()
    headers = models.JSONField()
    error = models.TextField(_("error"))
    about = about_field(default=list)
    failed_at = models.DateTimeField(_("when"))

    class Meta:
        db_table = "consumer_dead_letters"
        verbose_name = _("dead letter")
        verbose_name_plural = _("dead letters")
        indexes = [GinIndex(fields=["about"], name="ix_dead_letters_about")]

    def save(self, *args: Any, **options: Any) -> None:
        self.about = self.people()
        super().save(*args, **options)

    def people(self) -> list[str]:
        """Return the ids, phones and e-mail addresses in it, by which an erasure finds it."""
        content = (bytes(part).decode(errors="replace") for part in (self.key, self.value))
        return identifiers.found_in(" ".join([*content, *self.headers.values(), self.error]))


class Progress(models.Model):
    """The outbox position up to which a consumer has dealt with everything, on any transport."""

    consumer = models.TextField(primary_key=True)
    position = models.BigIntegerField()

    class Meta:
        db_table = "consumer_progress"


class IntegrityResult(models.Model):
    """The latest check of a consumer against its source, or of identity's own invariants."""

    subject = models.TextField(primary_key=True)
    problems = models.IntegerField()
    checked_at = models.DateTimeField()

    class Meta:
        db_table = "integrity_results"
