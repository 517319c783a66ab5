"""The choices that a user can make about how a file is read. Any that they omit is guessed."""

import re
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

import msgspec
from django.db.models import TextChoices
from django.utils.translation import gettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _

from memberships.errors import ValidationFailed
from memberships.spreadsheets import cells
from memberships.spreadsheets.formats.grid import place
from memberships.vocabulary import ExitGround, LeaveReason


class Column(TextChoices):
    SKIP = "skip", _("Do not read")
    OTHER_DATE = "other_date", _("Another date, not a last day")
    PHONE = "phone", _("Phone")
    WORK_PHONE = "work_phone", _("Phone, if there is no other")
    FULL_NAME = "full_name", _("Full name")
    LAST_NAME = "last_name", _("Last name")
    FIRST_NAME = "first_name", _("First name")
    MIDDLE_NAME = "middle_name", _("Patronymic")
    JOINED = "joined_at", _("First day")
    LEFT = "left_at", _("Last day")
    REASON = "reason", _("Reason for leaving")
    LEFT_BECAUSE = "left_because", pgettext_lazy("column", "Why they left")
    STATUS = "status", _("Status")
    IS_ACTIVE = "is_active", _("Works here, yes or no")
    HAS_LEFT = "has_left", _("Has left, yes or no")
    PERSONNEL_NUMBER = "personnel_number", _("Personnel number")
    POSITION = "position", _("Position")
    OFFICE = "office", _("Office")
    DEFAULT_OFFICE = "default_office", _("Office, if they have none")
    EMAIL = "email", _("E-mail")
    NOTE = "note", _("Note")
    JOINED_EXACTLY = "joined_exactly", _("Joined (exact)")
    LEFT_EXACTLY = "left_exactly", _("Left (exact)")


class Meaning(TextChoices):
    """What a reason, a status or a remark in a row says about whether the person has left."""

    ACTIVE = "Active", _("Still works here")
    SELF_LEAVE = "SelfLeave", LeaveReason.SELF_LEAVE.label
    AGREED = "ByAgreement", ExitGround.AGREED.label
    EXCLUDED = "ExcludedByAgency", LeaveReason.EXCLUDED.label
    LEFT = "Left", _("Left, reason not known")
    SKIP = "Skip", _("Pass over these rows")


DATE_ORDERS = {cells.DAY_FIRST: _("Day, month, year"), cells.MONTH_FIRST: _("Month, day, year")}


class Choices(msgspec.Struct, frozen=True):
    sheet: str | None = None
    header_row: int | None = None
    """The header's row number: 0 if there is no header, or None to guess it."""
    columns: dict[int, str] = {}
    date_order: str = ""
    meanings: dict[str, str] = {}
    """The chosen `Meaning` of each `phrase`."""
    hidden_rows: bool = False
    office: str = ""
    """The default office, for people who have no office yet and whose rows name none."""
    has_groups: bool | None = None
    """Whether a row with a lone title names the office of the rows under it."""
    invite_again: bool = False
    """Whether to invite even people who declined, had their invitation revoked, or have left."""
    hints: dict[int, str] = {}
    """Column roles, as in `columns`, that apply only where the heading is not recognised."""
    remembered: dict[str, str] = {}
    """The meanings that were chosen for earlier files, by `digest`."""

    def meaning_of(self, words: str) -> str | None:
        """Return the meaning that was chosen for a `phrase`, for this file or an earlier one."""
        known = self.meanings.get(words)
        return known or (self.remembered.get(digest(words)) if self.remembered else None)

    @classmethod
    def from_options(
        cls, *, columns: Iterable[str] = (), meanings: Iterable[str] = (), **others: Any
    ) -> "Choices":
        """Build the choices from the options of a command or an API request.

        A column is given like `B=phone`, and a meaning like `Moved away=SelfLeave`.
        """
        chosen = dict(_pair("columns", each, "[A-Za-z]{1,3}", Column.values) for each in columns)
        meant = dict(_pair("meanings", each, ".*", Meaning.values) for each in meanings)
        # A program that names a column to skip has looked at it, so its dates mean no exit.
        roles = {at: Column.OTHER_DATE if r == Column.SKIP else r for at, r in chosen.items()}
        return cls(
            columns={place(letters.upper()): str(role) for letters, role in roles.items()},
            meanings={phrase(words): meaning for words, meaning in meant.items()},
            **others,
        )


def phrase(cell: Any) -> str:
    """Return a cell's text in lower case and with ё as е, or "" if the cell is blank."""
    return "" if cells.is_blank(cell) else cells.text(cell).lower().replace("ё", "е")


def digest(words: str) -> str:
    return sha256(words.encode()).hexdigest()[:32]


def _pair(option: str, given: str, key: str, values: list[str]) -> tuple[str, str]:
    name, sign, value = (part.strip() for part in given.rpartition("="))
    if not (sign and re.fullmatch(key, name) and value in values):
        message = gettext("“%(given)s” needs a name, then =, then one of: %(values)s.")
        raise ValidationFailed.on(option, message % {"given": given, "values": ", ".join(values)})
    return name, value
