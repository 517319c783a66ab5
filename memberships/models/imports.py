from datetime import date
from uuid import uuid4

import msgspec
from django.db import models
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from memberships.models.card import CardFields


class Stage(models.TextChoices):
    DRAFT = "Draft", _("Not confirmed yet")
    RUNNING = "Running", _("In progress")
    DONE = "Done", _("Done")
    STOPPED = "Stopped", _("Stopped")


class Outcome(models.TextChoices):
    INVITED = "Invited", _("An invitation")
    ALREADY_INVITED = "AlreadyInvited", _("Already invited")
    FILLED = "Filled", _("Their card is filled in")
    PAST = "Past", _("A past period")
    UNCHANGED = "Unchanged", _("Already recorded")
    PASSED_OVER = "PassedOver", _("Passed over")
    ERROR = "Error", _("An error")


class StaffImport(models.Model):
    """A manager's file, from its upload until its result is forgotten."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    company = models.ForeignKey("Company", models.PROTECT, related_name="imports")
    created_by = models.ForeignKey("User", models.PROTECT, related_name="+", db_index=False)
    had_second_factor = models.BooleanField(
        default=False, help_text="Whether the sign-in that confirmed it had one."
    )
    created_at = models.DateTimeField(db_default=Now())
    expires_at = models.DateTimeField(db_index=True)
    stage = models.CharField(max_length=16, choices=Stage, default=Stage.DRAFT)
    content = models.BinaryField(null=True, help_text="Until it is confirmed, and becomes rows.")
    is_pasted = models.BooleanField()
    choices = models.JSONField(default=dict)
    headings = models.JSONField(default=list)
    language = models.CharField(max_length=8)
    message = models.TextField(blank=True, help_text="Why it was stopped.")

    class Meta:
        db_table = "staff_imports"

    def __str__(self) -> str:
        return str(self.id)


class ImportRow(models.Model):
    job = models.ForeignKey(StaffImport, models.CASCADE, related_name="rows")
    number = models.IntegerField(help_text="As the spreadsheet numbers it.")
    phone = models.CharField(max_length=16, blank=True, db_index=True)
    full_name = models.CharField(max_length=200, blank=True)
    card = models.JSONField(default=dict)
    cells = models.JSONField(default=list, help_text="Kept only for a bad row, to be mended.")
    outcome = models.CharField(max_length=16, choices=Outcome, blank=True)
    message = models.TextField(blank=True)
    invitation = models.ForeignKey(
        "Invitation", models.PROTECT, null=True, related_name="+", db_index=False
    )

    class Meta:
        db_table = "staff_import_rows"

    def __str__(self) -> str:
        return str(self.number)

    @property
    def fields(self) -> CardFields:
        return msgspec.convert(self.card, CardFields)

    @property
    def first_day(self) -> date | None:
        return self.fields.get("started_on")

    @property
    def last_day(self) -> date | None:
        return self.fields.get("ended_on")

    @property
    def person(self) -> str:
        return self.phone or self.full_name.lower()

    def refuse(self, message: str) -> None:
        self.outcome, self.message = Outcome.ERROR, message
