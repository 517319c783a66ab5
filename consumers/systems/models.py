import re
from datetime import datetime, timedelta
from hashlib import sha256
from uuid import UUID, uuid4

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext

from consumers.systems.vocabulary import (
    MAX_LOGIN_LENGTH,
    MAX_NAME_LENGTH,
    MAX_URL_LENGTH,
    STOPPING,
    Fault,
    ItemKind,
    Kind,
    User,
)
from memberships.lib import names, phones

STALE_AFTER = timedelta(days=31)
_PHONE = re.compile(r"[+78][\d ()-]{10,}")


def phone_in(login: str) -> str:
    """Return the login as a normalised phone number, or "" if it is not one."""
    return (_PHONE.fullmatch(login) and phones.normalise_or_none(login)) or ""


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
    is_doubted = models.BooleanField(default=False, help_text="Its list lacks most accounts.")
    created_at = models.DateTimeField(db_default=Now())

    # The remaining fields are only for a connected system.
    sealed_secret = models.TextField(blank=True)
    client_id = models.CharField(max_length=MAX_LOGIN_LENGTH, blank=True)
    token_url = models.CharField(max_length=MAX_URL_LENGTH, blank=True)
    missing_rights = models.JSONField(default=list)
    closes_since = models.DateTimeField(null=True, help_text="Null while PIN only watches.")
    closed_lately = models.JSONField(default=list, help_text="The last hour's closings, as times.")
    is_held = models.BooleanField(default=False, help_text="Its closings wait for a head.")
    fault = models.CharField(max_length=16, choices=Fault, blank=True)
    failures = models.IntegerField(default=0)
    retry_at = models.DateTimeField(null=True)
    list_fault = models.CharField(max_length=16, choices=Fault, blank=True)
    list_failures = models.IntegerField(default=0)
    list_at = models.DateTimeField(null=True, help_text="When it is to be listed next.")
    is_trusted = models.BooleanField(default=False, help_text="Its next list is not doubted.")
    lease = models.UUIDField(null=True, help_text="Of the one worker that may call it now.")
    leased_until = models.DateTimeField(null=True)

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
    def is_connected(self) -> bool:
        return self.kind != Kind.MANUAL

    @property
    def closes(self) -> bool:
        return self.closes_since is not None

    @property
    def is_stopped(self) -> bool:
        return self.fault in STOPPING

    @property
    def problem(self) -> str | None:
        if fault := self.fault or self.list_fault:
            return str(Fault(fault).label)
        if self.is_held:
            return gettext("More than ten closings were due in an hour. The rest wait for a head.")
        if self.is_doubted:
            return gettext("The last list lacks most of its accounts, and was not used.")
        return None


class Draft(models.Model):
    """An uploaded list of users that is waiting for a manager to review it."""

    system = models.OneToOneField(System, models.CASCADE, primary_key=True)
    content = models.BinaryField()
    created_at = models.DateTimeField()

    class Meta:
        db_table = "system_drafts"


class Account(models.Model):
    """One login in a system.

    Its `Finding` is computed by a query and not stored, so it is right the moment someone leaves.
    """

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

    # The remaining fields are only for an account that a connected system has listed.
    remote_id = models.CharField(max_length=200, blank=True)
    is_admin = models.BooleanField(default=False, help_text="Or it is the connection's own.")
    is_kept = models.BooleanField(default=False, help_text="A head has left it to a person.")
    is_renamed = models.BooleanField(default=False, help_text="It may be someone else's now.")
    is_pressed = models.BooleanField(default=False, help_text="It is wanted closed, with no exit.")
    is_approved = models.BooleanField(default=False, help_text="A head has let it past the limit.")
    is_unsure = models.BooleanField(default=False, help_text="It is to be read afresh.")
    read_at = models.DateTimeField(null=True, help_text="When it was last read by itself.")
    due_at = models.DateTimeField(null=True, help_text="Since when PIN has been due to change it.")
    called_at = models.DateTimeField(
        null=True, help_text="Set before PIN closes it, until it opens."
    )
    tries = models.IntegerField(default=0, help_text="Calls that changed nothing.")
    next_try_at = models.DateTimeField(null=True)
    refusal = models.CharField(max_length=16, choices=Fault, blank=True)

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
        """Whether the account stands in for an issued item, and its login is not known.

        No list of users can show whether such an account is closed.
        """
        return not (self.login or self.is_erased)

    def describe(self, user: User) -> None:
        """Copy the details that the system has for this account, without saving.

        A linked account is marked `is_renamed` if it now seems to be someone else's.
        """
        is_nameless = self.is_erased and not self.login and user.is_active
        if self.card_id and (is_nameless or names.are_unrelated(self.name, user.name)):
            self.is_renamed = True
        vars(self).update({name: getattr(user, name) for name in PERSONAL})
        self.remote_id, self.is_admin = user.remote_id, user.is_admin

    def see(self, *, is_active: bool, at: datetime) -> None:
        """Record that the system showed the account as active or closed, without saving."""
        if not is_active:
            self.close(at)
        elif self.closed_at:
            self.reopen()
            self.came_back_at = at

    def link(self, card_id: UUID | None) -> None:
        self.card_id, self.suggested_card_id, self.is_ignored = card_id, None, False
        self.is_watched, self.asked_at, self.is_raised = False, None, False
        self.called_at, self.is_pressed, self.is_approved = None, False, False
        self.is_renamed = False

    def close(self, at: datetime, *, by_id: UUID | None = None) -> None:
        """Mark the account as closed, without saving, and blank it if its person was erased.

        `by_id` is the manager who says that it is closed. Without one, the system itself has shown
        it, so the closing is also confirmed.
        """
        if self.closed_at is None:
            self.closed_at, self.closed_by, self.came_back_at = at, by_id, None
            self._end_task()
        if by_id is None:
            self.confirmed_at = self.confirmed_at or at
        if self.is_erased:
            vars(self).update(dict.fromkeys(PERSONAL, ""))

    def reopen(self) -> None:
        self.closed_at = self.closed_by = self.confirmed_at = self.asked_at = None
        self.is_watched, self.is_raised, self.called_at = True, False, None
        self._end_task()

    def _end_task(self) -> None:
        self.is_pressed = self.is_approved = False
        self.due_at, self.next_try_at, self.tries, self.refusal = None, None, 0, ""


PERSONAL = ("login", "name", "phone", "email", "personnel_number")
"""The personal fields of an account, which come from its system's list of users."""


class Need(models.Model):
    """A task to create or reopen someone's account in a system."""

    system = models.ForeignKey(System, models.CASCADE, related_name="needs", db_index=False)
    card_id = models.UUIDField(db_index=True)
    is_told = models.BooleanField(default=False)
    is_settled = models.BooleanField(default=False, help_text="It was made, or is not wanted.")

    class Meta:
        db_table = "system_needs"
        constraints = [
            models.UniqueConstraint(fields=["system", "card_id"], name="ux_system_needs")
        ]


class Stage(models.TextChoices):
    MOVING = "Moving"
    DONE = "Done"
    RETURNING = "Returning"
    RETURNED = "Returned"


class Handover(models.Model):
    """The passing of a leaver's clients to their successors, in a connected CRM."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    account = models.ForeignKey(Account, models.CASCADE, related_name="handovers")
    company_id = models.UUIDField(db_index=True)
    card_id = models.UUIDField(db_index=True)
    remote_id = models.CharField(
        max_length=200, blank=True, help_text="The leaver's. Empty once the connection is dropped."
    )
    successor_ids = models.JSONField(default=list, help_text="With none, the fallback takes all.")
    stage = models.CharField(max_length=16, choices=Stage, default=Stage.MOVING)
    run_at = models.DateTimeField()
    is_stopped = models.BooleanField(default=False)
    fault = models.CharField(max_length=16, choices=Fault, blank=True)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        db_table = "system_handovers"
        constraints = [
            models.UniqueConstraint(
                fields=["account", "card_id"],
                condition=~Q(stage="Returned"),
                name="ux_system_handovers",
            )
        ]

    @property
    def is_settled(self) -> bool:
        return self.stage in (Stage.DONE, Stage.RETURNED)


class State(models.TextChoices):
    PLANNED = "Planned"
    SENT = "Sent"
    """The call to move the record may or may not have been made."""
    MOVED = "Moved"
    FAILED = "Failed"
    RETURNED = "Returned"
    KEPT = "Kept"
    """The record was moved, and could not be given back."""


class Move(models.Model):
    """The move of one CRM record to a successor.

    The row is written before the call to the CRM, so that a crash loses no move.
    """

    handover = models.ForeignKey(Handover, models.CASCADE, related_name="moves", db_index=False)
    kind = models.CharField(max_length=16, choices=ItemKind)
    item_id = models.BigIntegerField()
    successor_id = models.UUIDField()
    holder = models.CharField(max_length=200, blank=True, help_text="Their id there, once sent.")
    state = models.CharField(max_length=16, choices=State, default=State.PLANNED)
    tries = models.IntegerField(default=0, help_text="Calls that did not move it.")

    class Meta:
        db_table = "system_moves"
        constraints = [
            models.UniqueConstraint(fields=["handover", "kind", "item_id"], name="ux_system_moves")
        ]
