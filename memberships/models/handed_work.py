from django.db import models


class HandedWork(models.Model):
    """One live process that passed from a leaver to a successor."""

    company = models.ForeignKey("Company", models.PROTECT, related_name="+", db_index=False)
    membership = models.ForeignKey(
        "Membership",
        models.PROTECT,
        null=True,
        related_name="handed_work",
        help_text="The one that ended. Null for a manager who had none.",
    )
    leaver = models.ForeignKey("User", models.PROTECT, related_name="+")
    successor = models.ForeignKey("User", models.PROTECT, related_name="+")
    process_id = models.UUIDField()
    kind = models.TextField()
    title = models.TextField()
    at = models.DateTimeField()
    given_back_at = models.DateTimeField(null=True)
    is_fallback = models.BooleanField(default=False, db_default=False, help_text="Nobody named.")
    share_id = models.UUIDField(null=True, help_text="That of its `Handover`.")

    class Meta:
        db_table = "handed_work"
        indexes = [
            models.Index(
                fields=["share_id"],
                condition=models.Q(share_id__isnull=False),
                name="ix_handed_work_share",
            )
        ]


class AskedMove(models.Model):
    """A request to an outside CRM to reassign a process, made by a step that has not committed.

    It is saved outside that step's transaction, so it survives a rollback. It has no foreign keys,
    because the step holds locks on the rows that they would refer to.
    """

    company_id = models.UUIDField()
    from_user_id = models.UUIDField(db_index=True)
    to_user_id = models.UUIDField()
    to_membership_id = models.UUIDField(null=True)
    process_id = models.UUIDField()
    undoes_exit = models.UUIDField(null=True, help_text="The ended membership, for a giving back.")

    class Meta:
        db_table = "asked_moves"
