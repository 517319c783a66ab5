from uuid import uuid4

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext

from memberships.schema import one_of
from memberships.vocabulary import MAX_ITEM_LENGTH, ItemStatus


class IssuedItem(models.Model):
    """A thing that someone was given, such as a key or a SIM card.

    Lock its card before changing it.
    """

    id = models.UUIDField(primary_key=True, default=uuid4)
    card = models.ForeignKey("Card", models.CASCADE, related_name="items")
    position = models.SmallIntegerField(help_text="In its card's list.")
    name = models.CharField(max_length=MAX_ITEM_LENGTH, blank=True, help_text="Empty once erased.")
    status = models.CharField(max_length=16, choices=ItemStatus, default=ItemStatus.ISSUED)
    was_given = models.BooleanField(
        default=True, db_default=True, help_text="One that was not is asked for at the exit anyway."
    )
    added_at = models.DateTimeField(null=True, help_text="Only for one that a manager typed.")
    due_since = models.DateTimeField(null=True, help_text="Set while it is Due.")
    is_reminded_of = models.BooleanField(default=False)
    closed_at = models.DateTimeField(null=True)
    closed_by = models.ForeignKey(
        "User", models.PROTECT, null=True, related_name="+", db_index=False
    )

    class Meta:
        db_table = "issued_items"
        ordering = ["position"]
        constraints = [
            one_of("status", ItemStatus, name="ck_issued_items_status"),
            models.CheckConstraint(
                condition=Q(status="Due") ^ Q(due_since=None), name="ck_issued_items_due"
            ),
        ]
        indexes = [
            models.Index(
                fields=["is_reminded_of", "due_since"],
                condition=Q(status="Due"),
                name="ix_issued_items_due",
            )
        ]

    def __str__(self) -> str:
        return self.name or gettext("Erased text")
