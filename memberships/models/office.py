from uuid import uuid4

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Q
from django.utils.translation import gettext_lazy as _

from memberships.vocabulary import PostingCause


class Office(models.Model):
    """An office of an agency. Take the agency's lock exclusively before changing one."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    company = models.ForeignKey("Company", models.PROTECT, related_name="offices", db_index=False)
    name = models.CharField(_("title"), max_length=100)
    key = models.TextField(help_text="`key_of` its name.")
    former_names = ArrayField(
        models.TextField(), default=list, db_default=[], help_text="Files may go on using them."
    )
    is_closed = models.BooleanField(default=False)

    class Meta:
        db_table = "offices"
        verbose_name = _("office")
        verbose_name_plural = _("offices")
        constraints = [models.UniqueConstraint(fields=["company", "key"], name="ux_offices_name")]

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def key_of(name: str) -> str:
        """Return a name's comparison key, which ignores case and spaces, and reads ё as е."""
        return "".join(name.lower().replace("ё", "е").split())


class Posting(models.Model):
    """The time that a card spent in one office, from one moment until another."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    card = models.ForeignKey("Card", models.CASCADE, related_name="postings")
    office = models.ForeignKey(Office, models.PROTECT, related_name="postings")
    since = models.DateTimeField()
    until = models.DateTimeField(null=True)
    began_by = models.CharField(max_length=16, choices=PostingCause)
    ended_by = models.CharField(max_length=16, choices=PostingCause, blank=True)
    version = models.BigIntegerField(default=1)

    class Meta:
        db_table = "office_postings"
        constraints = [
            models.UniqueConstraint(
                fields=["card"], condition=Q(until=None), name="ux_postings_open"
            ),
            models.CheckConstraint(
                condition=Q(until=None, ended_by="") | Q(~Q(ended_by=""), until__gte=F("since")),
                name="ck_postings_end",
            ),
        ]
