from django.db import models


class Chat(models.Model):
    """The chat of one process. It has the same id as the process."""

    id = models.UUIDField(primary_key=True)
    company_id = models.UUIDField()
    kind = models.TextField()

    class Meta:
        db_table = "messenger_chats"


class ChatMember(models.Model):
    chat = models.ForeignKey(Chat, models.PROTECT, related_name="members", db_index=False)
    user_id = models.UUIDField(db_index=True)
    membership_id = models.UUIDField(null=True, db_index=True)
    removed_at = models.DateTimeField(null=True, help_text="In the future for a deferred exit.")

    class Meta:
        db_table = "messenger_chat_members"
        constraints = [
            models.UniqueConstraint(
                fields=["chat", "user_id", "membership_id"],
                nulls_distinct=False,
                name="ux_messenger_members",
            )
        ]


class Exit(models.Model):
    """The end of a membership, kept so that a late CRM event cannot bring the leaver back."""

    membership_id = models.UUIDField(primary_key=True)
    ends_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "messenger_exits"
