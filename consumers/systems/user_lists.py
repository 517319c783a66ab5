"""Reading the list of users that a system has exported.

If one row cannot be read, the whole list is refused, since an account that is missing from a list
counts as closed.
"""

import io
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from msgspec.structs import replace

from consumers.systems.vocabulary import MAX_LOGIN_LENGTH, MOST_ACCOUNTS, User
from memberships.lib import names, phones
from memberships.spreadsheets import cells, headings, layout, reading
from memberships.spreadsheets.choices import Choices, Column, digest
from memberships.spreadsheets.layout import NAME_COLUMNS, PHONE_COLUMNS, Layout
from memberships.spreadsheets.reading import MB, Limits, unreadable

LIMITS = Limits(rows=MOST_ACCOUNTS, file_bytes=5 * MB, unpacked_bytes=50 * MB, cells=2_000_000)
ROLES: dict[str, Any] = {
    Column.SKIP.value: Column.SKIP.label,
    "login": _("Login"),
    **{
        role: Column(role).label
        for role in ("email", *PHONE_COLUMNS, *NAME_COLUMNS, "personnel_number", "status")
    },
    "is_active": _("Active, yes or no"),
    "has_left": _("Switched off, yes or no"),
}


@dataclass(frozen=True)
class UserList:
    layout: Layout

    @classmethod
    def of(
        cls, content: bytes, known: Mapping[str, Any], chosen: Mapping[int, str] | None = None
    ) -> "UserList":
        """Read a file, and work out what each of its columns holds.

        The columns come from `chosen`, or else from `known`, which is what `to_remember` returned
        for an earlier list. Failing both, they are guessed.
        """
        sheets = reading.sheets(io.BytesIO(content), LIMITS)
        found = layout.find(sheets, [*ROLES, "left_at", "extension"], Choices())
        # In a bare list of logins, one may read like a heading.
        is_bare = len(found.headings) == 1 and found.header_row != found.sheet.rows[0][0]
        place = Choices(found.sheet.name, header_row=0 if is_bare else None)
        guessed = cls(layout.find(sheets, ROLES, place) if is_bare else found)
        columns = chosen or {int(at): role for at, role in known.get(guessed.key, {}).items()}
        columns = {at: role for at, role in columns.items() if at < len(guessed.layout.headings)}
        if columns:
            return cls(layout.find(sheets, ROLES, replace(place, columns=columns)))
        guessed._settle_guess()
        return guessed

    @property
    def key(self) -> str:
        return digest("|".join(self.layout.headings))

    def to_remember(self) -> dict[str, Any]:
        """Return the columns' roles, keyed by a hash of the headings, to store for the next list.

        An empty column with no role is left out, so it is guessed again. Nothing is stored for a
        list with no headings.
        """
        found = self.layout
        filled = (at for at in range(len(found.headings)) if at in found.roles or found.sample(at))
        columns = {str(at): found.roles.get(at, Column.SKIP.value) for at in filled}
        return {self.key: columns} if found.header_row else {}

    def _settle_guess(self) -> None:
        """Adapt the guessed columns to a list of users, and drop the roles that are not in `ROLES`.

        A leaving date does not show whether an account works, so that column is used only if it
        holds yes and no.
        """
        found = self.layout
        for at in found.having("left_at"):
            is_flag = cells.yes_or_no(next(iter(found.sample(at)), "")) is not None
            found.roles[at] = "has_left" if is_flag and not found.having("has_left") else ""
        if not found.having("login", "email"):  # A last resort, since people share extensions.
            found.roles |= dict.fromkeys(found.having("extension"), "login")
        if not found.header_row:
            found.roles, found.doubt = {0: "login"}, ""
            if len(found.headings) > 1:
                found.doubt = gettext(
                    "It is not clear which column is which. Choose them, or add a row of headings."
                )
        found.roles = {at: role for at, role in found.roles.items() if role in ROLES}

    def users(self) -> list[User]:
        """Return the list's users, or refuse the list if it cannot be read.

        Hidden rows are included, so that a spreadsheet filter that was left on closes no account.
        """
        if fault := self.layout.fault():
            raise unreadable(fault)
        if not self.layout.having("login", "email", *PHONE_COLUMNS, *NAME_COLUMNS):
            raise unreadable(
                gettext("No column of logins, e-mail addresses, phones or names was found.")
            )
        if len(self.layout.body) > LIMITS.rows:
            raise LIMITS.too_many_rows()
        return _told_apart(list(self._read()))

    def _read(self) -> Iterator[User]:
        places = {role: self.layout.having(role) for role in ROLES}
        for number, row in self.layout.body:
            values = {
                role: [row[at] for at in ats if at < len(row)] for role, ats in places.items()
            }
            try:
                user, filled = _user(values), [cell for cell in row if not cells.is_blank(cell)]
                is_total = filled and headings.is_total(filled[0]) and not _is_login(row)
                if user.login and not is_total:
                    yield user
                elif len(filled) > 1 and not is_total:
                    raise ValidationError(
                        gettext("It has no login, e-mail address, phone or name.")
                    )
            except ValidationError as error:
                raise unreadable(
                    gettext("Row %(row)d: %(error)s") % {"row": number, "error": error.messages[0]}
                ) from None


def _is_login(row: list[Any]) -> bool:
    """Return whether the row is a single Latin word, which is a login even if it reads "total"."""
    return len(row) == 1 and cells.text(row[0]).isascii() and cells.text(row[0]).isalpha()


def _told_apart(users: list[User]) -> list[User]:
    """Add the name to each login that several active people share, so that each has an account."""
    holders = defaultdict(set)
    for user in users:
        if user.is_active and user.name:
            holders[user.login.casefold()].add(names.key(user.name))
    return [
        user._replace(login=f"{user.name} ({user.login})"[:MAX_LOGIN_LENGTH])
        if user.name and len(holders[user.login.casefold()]) > 1
        else user
        for user in users
    ]


def _user(values: Mapping[str, list[Any]]) -> User:
    """Build a user from a row. With no login, use the e-mail address, the phone or the name."""

    def text(role: str) -> str:
        return next((cells.text(cell) for cell in values[role] if not cells.is_blank(cell)), "")

    for cell in (*values["login"], *values["email"]):
        cells.check_no_error(cell)
    parts = NAME_COLUMNS[:1] if text("full_name") else NAME_COLUMNS[1:]
    name = cells.name(*(cell for role in parts for cell in values[role]))
    typed = (cells.text(cell) for role in PHONE_COLUMNS for cell in values[role] if cell != "")
    phone = next(filter(None, map(phones.normalise_or_none, typed)), "")
    email = next(iter(cells.emails(text("email"))), "") if text("email") else ""
    login = (
        text("login")
        or email
        or text("email")
        or phone
        or name
        or text("phone")
        or text("work_phone")
    )
    if len(login) > MAX_LOGIN_LENGTH:
        raise ValidationError(gettext("A login has at most %d characters.") % MAX_LOGIN_LENGTH)
    return User(login, name, phone, email, text("personnel_number")[:50], _is_active(values))


def _is_active(values: Mapping[str, list[Any]]) -> bool:
    """Return whether a row's account is active.

    In doubt it counts as active, so that no open account is hidden. A yes under `is_active`
    overrides the other columns, since a dismissed person's account may still work.
    """
    if any(map(cells.yes_or_no, values["is_active"])):
        return True
    for role, means_off in [("is_active", False), ("has_left", True), ("status", None)]:
        for cell in values[role]:
            is_flagged = means_off is not None and cells.yes_or_no(cell) is means_off
            if is_flagged or headings.is_switched_off(cell) or headings.is_dismissed(cell):
                return False
    return True
