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

    class Meta:
        db_table = "handed_work"
