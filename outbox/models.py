from django.db import models
from django.db.models import Q

BACKUP = "backup"
"""The `worker` of the `Heartbeat` that records the last backup."""


class Message(models.Model):
    """An event, written with the change that caused it. Once published it has a position."""

    message_id = models.UUIDField()
    topic = models.TextField()
    key = models.TextField()
    payload = models.TextField()
    headers = models.JSONField()
    occurred_at = models.DateTimeField()
    position = models.BigIntegerField(null=True)

    class Meta:
        db_table = "outbox_messages"
        indexes = [
            models.Index(fields=["id"], condition=Q(position=None), name="ix_outbox_unpublished"),
            models.Index(fields=["message_id"], name="ix_outbox_message_id"),
            # For an erasure. The users topic is the only one that says anything personal.
            models.Index(
                fields=["key"], condition=Q(topic="pin.identity.users.v1"), name="ix_outbox_users"
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["position"], condition=Q(position__isnull=False), name="ux_outbox_position"
            )
        ]


class StalledKey(models.Model):
    """A key whose oldest event was not delivered. Its events wait; other keys flow."""

    topic = models.TextField()
    key = models.TextField()
    attempts = models.IntegerField()
    retry_at = models.DateTimeField()
    error = models.TextField()

    class Meta:
        db_table = "outbox_stalled_keys"
        constraints = [models.UniqueConstraint(fields=["topic", "key"], name="ux_outbox_stalled")]


class Cursor(models.Model):
    """How far a consumer has read the published log, or how far the second record has it."""

    reader = models.TextField(primary_key=True)
    position = models.BigIntegerField()

    class Meta:
        db_table = "outbox_cursors"


class Horizon(models.Model):
    """One row: the last position that retention has deleted."""

    position = models.BigIntegerField()
    occurred_at = models.DateTimeField(null=True, help_text="Of the latest event that it deleted.")

    class Meta:
        db_table = "outbox_horizon"


class Gap(models.Model):
    """A range of positions that was skipped, since a lost history may have given them out."""

    after = models.BigIntegerField()
    until = models.BigIntegerField(primary_key=True)

    class Meta:
        db_table = "outbox_gaps"


class PartitionEnd(models.Model):
    """The known end of a Kafka partition. After a restore, any events past it were undone."""

    topic = models.TextField()
    partition = models.IntegerField()
    offset = models.BigIntegerField(help_text="Of the next message.")

    class Meta:
        db_table = "outbox_partition_ends"
        constraints = [
            models.UniqueConstraint(fields=["topic", "partition"], name="ux_outbox_partition_ends")
        ]


class SeenVersion(models.Model):
    """The last version that was published for something which a restore then took away."""

    aggregate_id = models.UUIDField()
    topic = models.TextField()
    version = models.BigIntegerField()

    class Meta:
        db_table = "outbox_seen_versions"
        constraints = [
            models.UniqueConstraint(
                fields=["aggregate_id", "topic"], name="ux_outbox_seen_versions"
            )
        ]


class Installation(models.Model):
    """One row: which installation this is, and which history of its database."""

    installation = models.UUIDField()
    life = models.UUIDField(help_text="Changed only by a recovery after a restore.")
    recovered_at = models.DateTimeField(
        null=True, help_text="Of the last recovery by a release that kept no `RecoveredEvent`."
    )
    database = models.TextField(
        db_default="", help_text="Its identity. Empty once the database has proved to be restored."
    )
    server_started_at = models.DateTimeField(null=True, help_text="As a publisher last saw it.")
    secret_key = models.TextField(db_default="", help_text="The fingerprint of the one in use.")
    group_prefix = models.TextField(db_default="", help_text="Unless a setting gives another.")
    record_lost_at = models.DateTimeField(
        null=True, help_text="When the second record was last found to have lost events."
    )
    is_muted = models.BooleanField(db_default=False, help_text="A copy, which may reach nobody.")

    class Meta:
        db_table = "outbox_life"


class Heartbeat(models.Model):
    """When any process of a worker last finished a step."""

    worker = models.TextField(primary_key=True)
    at = models.DateTimeField()
    trouble = models.TextField(db_default="", help_text="Why it runs and still gets nothing done.")

    class Meta:
        db_table = "worker_heartbeats"


class RecoveredEvent(models.Model):
    """An event that a restore undid, and that a recovery has dealt with."""

    message_id = models.UUIDField(primary_key=True)

    class Meta:
        db_table = "outbox_recovered_events"
