import re
from datetime import datetime, timedelta
from hashlib import sha256
from uuid import UUID, uuid4

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext, pgettext_lazy

from memberships.lib import phones

MAX_NAME_LENGTH, MAX_LOGIN_LENGTH, MAX_URL_LENGTH = 100, 254, 500
STALE_AFTER = timedelta(days=31)
_PHONE = re.compile(r"[+78][\d ()-]{10,}")


def phone_in(login: str) -> str:
    """A login may itself be a phone."""
    return (_PHONE.fullmatch(login) and phones.normalise_or_none(login)) or ""


class Kind(models.TextChoices):
    MANUAL = "Manual"


class Finding(models.TextChoices):
    FORMER = "Former", pgettext_lazy("account", "Must be closed")
    UNKNOWN = "Unknown", pgettext_lazy("account", "Nobody's")
    IN_USE = "InUse", pgettext_lazy("account", "In use")
    CLOSED = "Closed", pgettext_lazy("account", "Closed")
    IGNORED = "Ignored", pgettext_lazy("account", "Ignored")


class System(models.Model):
    """Something outside PIN where an agency's people have accounts."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    company_id = models.UUIDField(db_index=True)
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.MANUAL)
    url = models.CharField(max_length=MAX_URL_LENGTH, blank=True)
    owner_id = models.UUIDField(help_text="The manager who gets its tasks, while they work here.")
    usual_since = models.DateTimeField(null=True, help_text="Each newcomer since needs an account.")
    columns = models.JSONField(
        default=dict, help_text="Of its last list, by a hash of the headings."
    )
    checked_at = models.DateTimeField(null=True)
    is_doubted = models.BooleanField(default=False, help_text="Its draft lacks most accounts.")
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        db_table = "systems"

    def __str__(self) -> str:
        return self.name

    @property
    def is_usual(self) -> bool:
        return self.usual_since is not None

    @property
    def is_stale(self) -> bool:
        return timezone.now() - (self.checked_at or self.created_at) > STALE_AFTER

    @property
    def problem(self) -> str | None:
        if self.is_doubted:
            return gettext("The last list lacks most of its accounts, and was not used.")
        return None


class Draft(models.Model):
    """A list of users that waits for a manager to look at it."""

    system = models.OneToOneField(System, models.CASCADE, primary_key=True)
    content = models.BinaryField()
    created_at = models.DateTimeField()

    class Meta:
        db_table = "system_drafts"


class Account(models.Model):
    """One login. Its `Finding` is not stored, so that it is right the moment someone goes."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    system = models.ForeignKey(System, models.CASCADE, related_name="accounts", db_index=False)
    company_id = models.UUIDField()
    key = models.CharField(max_length=64, help_text="A hash of the login, which outlives erasure.")
    login = models.CharField(max_length=MAX_LOGIN_LENGTH, blank=True)
    name = models.CharField(max_length=200, blank=True)
    phone = models.CharField(max_length=16, blank=True)
    email = models.CharField(max_length=254, blank=True)
    personnel_number = models.CharField(max_length=50, blank=True)

    card_id = models.UUIDField(null=True)
    suggested_card_id = models.UUIDField(null=True)
    is_decided = models.BooleanField(default=False, help_text="So PIN does not link it by itself.")
    is_ignored = models.BooleanField(default=False)
    is_erased = models.BooleanField(default=False, help_text="It is blanked once it is closed.")

    closed_at = models.DateTimeField(null=True)
    closed_by = models.UUIDField(null=True, help_text="Who gave their word.")
    confirmed_at = models.DateTimeField(null=True, help_text="When a list showed it closed.")
    came_back_at = models.DateTimeField(null=True, help_text="When a list showed it active again.")

    is_watched = models.BooleanField(
        default=False, help_text="Its owner is asked to close it with no press, when it is due."
    )
    asked_at = models.DateTimeField(null=True)
    is_raised = models.BooleanField(default=False, help_text="The heads know that it is overdue.")

    class Meta:
        db_table = "system_accounts"
        constraints = [
            models.UniqueConstraint(fields=["system", "key"], name="ux_system_accounts"),
            models.CheckConstraint(
                condition=Q(is_ignored=False) | Q(card_id=None), name="ck_system_accounts_ignored"
            ),
        ]
        indexes = [
            models.Index(fields=["company_id", "login", "id"], name="ix_system_accounts"),
            models.Index(fields=["card_id"], name="ix_system_accounts_card"),
        ]

    def __str__(self) -> str:
        return self.login or (
            gettext("Erased text") if self.is_erased else gettext("login not known")
        )

    @staticmethod
    def key_of(system_id: UUID, login: str) -> str:
        plain = phone_in(login) or login.casefold().replace("ё", "е")
        return sha256(f"{system_id} {plain}".encode()).hexdigest()

    @property
    def is_checked(self) -> bool:
        return self.confirmed_at is not None

    @property
    def is_placeholder(self) -> bool:
        """It was a line of things, and no list can say whether it is closed."""
        return not (self.login or self.is_erased)

    def link(self, card_id: UUID | None) -> None:
        """Like the next two, it changes only this object."""
        self.card_id, self.suggested_card_id, self.is_ignored = card_id, None, False
        self.is_watched, self.asked_at, self.is_raised = False, None, False

    def close(self, at: datetime, *, by_id: UUID | None = None) -> None:
        """By someone's word or, with nobody, because a list says so."""
        if self.closed_at is None:
            self.closed_at, self.closed_by, self.came_back_at = at, by_id, None
        if by_id is None:
            self.confirmed_at = self.confirmed_at or at
        if self.is_erased:
            vars(self).update(dict.fromkeys(PERSONAL, ""))

    def reopen(self) -> None:
        self.closed_at = self.closed_by = self.confirmed_at = self.asked_at = None
        self.is_watched, self.is_raised = True, False


PERSONAL = ("login", "name", "phone", "email", "personnel_number")
"""An account's fields that its system's list gives."""


class Need(models.Model):
    """A task to make someone an account, or to reopen theirs."""

    system = models.ForeignKey(System, models.CASCADE, related_name="needs", db_index=False)
    card_id = models.UUIDField(db_index=True)
    is_told = models.BooleanField(default=False)
    is_settled = models.BooleanField(default=False, help_text="It was made, or is not wanted.")

    class Meta:
        db_table = "system_needs"
        constraints = [
            models.UniqueConstraint(fields=["system", "card_id"], name="ux_system_needs")
        ]
