from datetime import date
from uuid import uuid4

import msgspec
from django.conf import settings
from django.db import models
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from memberships.lib import phones
from memberships.models.card import CardFields


class Stage(models.TextChoices):
    READING = "Reading", _("Being read")
    DRAFT = "Draft", _("Not confirmed yet")
    RUNNING = "Running", _("In progress")
    CANCELLING = "Cancelling", _("Its invitations are being revoked")
    DONE = "Done", _("Done")
    STOPPED = "Stopped", _("Stopped")


UNCONFIRMED = (Stage.READING, Stage.DRAFT)
UNDER_WAY = (Stage.RUNNING, Stage.CANCELLING)


class ReadingStep(models.IntegerChoices):
    WAITING = 0, _("The file is waiting for its turn.")
    OPENING = 1, _("The file is being opened.")
    OUTLINING = 2, _("Its columns are being worked out.")
    CHECKING = 3, _("Its rows are being checked.")
    COMPARING = 4, _("Its rows are being compared with the team.")


class Outcome(models.TextChoices):
    DISMISSED = "Dismissed", _("Dismissed in the file")
    INVITED = "Invited", _("A new agent")
    ADDED = "Added", _("A new card, with no SMS")
    ALREADY_INVITED = "AlreadyInvited", _("Already invited")
    FILLED = "Filled", _("Their card is filled in")
    PAST = "Past", _("A past period")
    UNCHANGED = "Unchanged", _("Already recorded")
    PASSED_OVER = "PassedOver", _("Passed over")
    CONFLICT = "Conflict", _("Not clear who this is")
    ERROR = "Error", _("An error")


BAD = (Outcome.ERROR, Outcome.CONFLICT)
SETTLED = (*BAD, Outcome.PASSED_OVER, Outcome.DISMISSED)
"""The outcomes of the rows that are skipped when an import is confirmed."""
NEW = (Outcome.INVITED, Outcome.ADDED, Outcome.ALREADY_INVITED)
"""The outcomes for people whom the file lists as working, and who have no card yet."""


class StaffImport(models.Model):
    """An import of a manager's staff list, kept from its upload until its result expires."""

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

    is_long = models.BooleanField(
        default=False,
        db_default=False,
        help_text="Too long for its page to run the reading at once.",
    )
    outline = models.JSONField(null=True)
    texts_agents = models.BooleanField(
        default=False, db_default=False, help_text="Whether its new agents are invited at once."
    )
    compared_at = models.DateTimeField(
        db_default=Now(), help_text="A card that was made since is not absent from it."
    )
    has_preview = models.BooleanField(default=False, db_default=False)

    class Meta:
        db_table = "staff_imports"

    def __str__(self) -> str:
        return str(self.id)


class ImportRow(models.Model):
    job = models.ForeignKey(StaffImport, models.CASCADE, related_name="rows")
    number = models.IntegerField(help_text="As the spreadsheet numbers it.")
    phone = models.CharField(max_length=16, blank=True, db_index=True)
    region = models.CharField(max_length=3, default="", db_default="", help_text="The phone's.")
    full_name = models.CharField(max_length=200, blank=True)
    card = models.JSONField(default=dict)
    has_left = models.BooleanField(default=False, db_default=False, help_text="Even with no date.")
    is_history = models.BooleanField(
        default=False, db_default=False, help_text="The file also has this leaver at work."
    )
    is_returned = models.BooleanField(
        default=False, db_default=False, help_text="It comes from a download of bad rows."
    )
    matched_id = models.UUIDField(null=True, help_text="The card that the row is about.")
    cells = models.JSONField(default=list, help_text="Kept only for a bad row, to be mended.")
    outcome = models.CharField(max_length=16, choices=Outcome, blank=True)
    previewed = models.CharField(
        max_length=16, choices=Outcome, blank=True, db_default="", default=""
    )
    message = models.TextField(blank=True)
    remark = models.TextField(
        blank=True, db_default="", default="", help_text="What was not read of a sound row."
    )
    is_unwanted = models.BooleanField(
        default=False, db_default=False, help_text="A newcomer who is marked as not to be rehired."
    )
    is_in_doubt = models.BooleanField(
        default=False, db_default=False, help_text="A dismissal that may be of another period."
    )
    office_is_default = models.BooleanField(
        default=False, db_default=False, help_text="It is only for someone who has none."
    )
    leaves_on = models.DateField(null=True, help_text="A last day that is still to come.")
    invitation = models.ForeignKey(
        "Invitation", models.PROTECT, null=True, related_name="+", db_index=False
    )

    # These are not stored. Reading the file sets them, and the comparison interprets them.
    job_rank = 1
    """Whether the row is for a main or a second job, as a value of `spreadsheets.table.Job`."""
    other_phones: tuple[str, ...] = ()
    doubt = ""
    """The reason, if any, to doubt that a row which looks like a dismissal really is one."""

    class Meta:
        db_table = "staff_import_rows"

    def __str__(self) -> str:
        return str(self.number)

    @property
    def foreign_country(self) -> str:
        is_foreign = self.region not in ("", settings.PIN_PHONE_REGION)
        return phones.country_name(self.region) if is_foreign else ""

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
    def is_leaver(self) -> bool:
        return self.has_left or "ended_on" in self.card

    @property
    def personnel_number(self) -> str:
        return self.card.get("personnel_number", "")

    def settle(self, outcome: Outcome, message: str = "") -> None:
        self.outcome = outcome
        self.message = message if outcome in BAD else f"{message} {self.remark}".strip()

    def refuse(self, message: str) -> None:
        self.settle(Outcome.ERROR, message)


class ImportMemory(models.Model):
    """The choices that an agency's managers made in past imports, so they are not asked again."""

    company = models.OneToOneField("Company", models.PROTECT, primary_key=True, related_name="+")
    layouts = models.JSONField(default=list, help_text="Each a `memory.Layout`, newest first.")
    meanings = models.JSONField(
        default=list,
        help_text="Pairs of a phrase's hash and its meaning. A phrase may be personal.",
    )

    class Meta:
        db_table = "staff_import_memory"
