"""The four files of `import_platform`. Their reader is an operator, so errors are in English."""

import re
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils import timezone

from memberships import phones, text, zones
from memberships.errors import Refusal
from memberships.models.company import DEFAULT_TIME_ZONE
from memberships.operations.import_platform import (
    CompanyRow,
    Error,
    ManagerRow,
    MembershipRow,
    Platform,
    UserRow,
)
from memberships.spreadsheets import cells, reading
from memberships.vocabulary import (
    MANAGER_ROLES,
    YEARS,
    CompanyStatus,
    CompanyType,
    LeaveReason,
    Role,
    UserType,
)

Reader = Callable[[str], Any]
_MAY_LACK = ("office", "offices")
_NULLS = ("NULL", "null", "\\N", "[NULL]", "<null>", "(null)")
"""How databases and their tools write that there is no value."""


def _id(typed: str) -> UUID:
    try:
        return UUID(typed)
    except ValueError:
        raise ValidationError(f"“{typed[:50]}” is not a UUID.") from None


def _one_of(values: Collection[str], what: str = "") -> Reader:
    spelt = {value.lower(): str(value) for value in values}

    def read(typed: str) -> str:
        if typed.lower() not in spelt:
            raise ValidationError(f"“{typed[:50]}” is not {what or 'one of ' + ', '.join(values)}.")
        return spelt[typed.lower()]

    return read


def _moment(typed: str) -> datetime:
    try:
        moment = datetime.fromisoformat(re.sub(r" (?=[+-]\d\d(:?\d\d)?$)", "", typed))
    except ValueError:
        moment = None
    if not (moment and moment.tzinfo and moment.year in YEARS):
        raise ValidationError(f"“{typed[:50]}” is not a time like 2024-03-01T09:00:00+03:00.")
    if moment > timezone.now():
        raise ValidationError("It is in the future.")
    return moment


def _email(typed: str) -> str:
    validate_email(typed)
    if len(typed) > 254:
        raise ValidationError("It is longer than 254 characters.")
    return typed


def _title(typed: str) -> str:
    if not (name := cells.name(typed)):
        raise ValidationError("It is empty.")
    return name


def _office(typed: str) -> str:
    if len(typed) > 100:
        raise ValidationError("An office's name is longer than 100 characters.")
    return typed


def _offices(typed: str) -> tuple[str, ...]:
    return tuple(_office(name.strip()) for name in typed.split(";") if name.strip())


def _optional(read: Reader, default: object = None) -> Reader:
    return lambda typed: read(typed) if typed else default


class Files:
    """Reads a folder whole, and gathers every error."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.platform, self.errors = folder, Platform(), list[Error]()
        self.nulls = 0
        """How many cells were read as empty, though they say something like NULL."""
        self._first_rows: dict[tuple[str, str], dict[object, int]] = {}
        zone = _one_of(zones.known(), "an IANA time zone, such as Europe/Moscow")
        for row, values in self._rows(
            "companies",
            id=_id,
            name=_title,
            type=_one_of(CompanyType.values),
            status=_one_of(CompanyStatus.values),
            time_zone=_optional(zone, DEFAULT_TIME_ZONE),
        ):
            self.platform.companies[values["id"]] = CompanyRow(row, **values)
        for row, values in self._rows(
            "users",
            id=_id,
            phone=phones.normalise,
            full_name=cells.name,
            type=_one_of(UserType.values),
            email=_optional(_email, ""),
        ):
            self.platform.users[values["id"]] = UserRow(row, **values)
        self._read_managers()
        self._read_memberships()

    def _read_managers(self) -> None:
        readers = {"company_id": self._known("companies"), "user_id": self._known("users")}
        for row, values in self._rows(
            "managers", **readers, role=_one_of(MANAGER_ROLES), offices=_offices
        ):
            manager = ManagerRow(row, **values)
            if bool(manager.offices) != (manager.role == Role.OFFICE_HEAD):
                self.errors.append(
                    ("managers", row, "Give offices for office_head, and only then.")
                )
            elif self._is_first("managers", row, "manager", (manager.company_id, manager.user_id)):
                self.platform.managers[manager.user_id].append(manager)

    def _read_memberships(self) -> None:
        for row, values in self._rows(
            "memberships",
            id=_id,
            agent_user_id=self._known("users"),
            company_id=self._known("companies"),
            joined_at=_moment,
            left_at=_optional(_moment),
            leave_reason=_optional(_one_of(LeaveReason.values)),
            office=_office,
        ):
            period = MembershipRow(row, **values)
            if bool(period.left_at) != bool(period.leave_reason):
                self.errors.append(
                    ("memberships", row, "Give left_at and leave_reason, or neither.")
                )
            elif period.left_at and period.left_at <= period.joined_at:
                self.errors.append(("memberships", row, "left_at must be after joined_at."))
            else:
                self.platform.memberships[period.agent_user_id].append(period)

    def _known(self, name: str) -> Reader:
        """An id of that file. A row of it that has some other error is not reported again here."""
        listed = self._first_rows.get((name, "id"), {})
        is_unread = any(error[:2] == (name, 0) for error in self.errors)

        @cache
        def read(typed: str) -> UUID:
            if (id_ := _id(typed)) not in listed and not is_unread:
                raise ValidationError(f"{id_} is not in {name}.csv.")
            return id_

        return read

    def _is_first(self, name: str, row: int, what: str, key: object) -> bool:
        first = self._first_rows.setdefault((name, what), {}).setdefault(key, row)
        if first != row:
            self.errors.append((name, row, f"Row {first} has the same {what}."))
        return first == row

    def _rows(self, name: str, /, **readers: Reader) -> Iterator[tuple[int, dict[str, Any]]]:
        """Those with no error of their own."""
        for row, typed in self._lines(name, list(readers)):
            values, errors = {}, len(self.errors)
            for column, read in readers.items():
                try:
                    cell = text.line(typed.get(column, ""))
                    self.nulls += cell in _NULLS
                    values[column] = read("" if cell in _NULLS else cell)
                except ValidationError as error:
                    self.errors.append((name, row, f"{column}: {error.messages[0]}"))
                if column in ("id", "phone") and column in values:
                    self._is_first(name, row, column, values[column])
            if len(self.errors) == errors:
                yield row, values

    def _lines(self, name: str, columns: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
        try:
            rows = reading.text_rows((self.folder / f"{name}.csv").read_text("utf-8-sig"))
            header = [text.line(cell).lower() for cell in next(rows, (0, []))[1]]
            asked = [column for column in columns if column in header or column not in _MAY_LACK]
            if unclear := [column for column in asked if header.count(column) != 1]:
                self.errors.append(
                    (name, 0, f"The first row must name, once: {', '.join(unclear)}.")
                )
                return
            for row, found in rows:
                if len(found) < len(header) or any(found[len(header) :]):
                    cause = f"It has {len(found)} cells, and the header {len(header)}."
                    self.errors.append((name, row, cause))
                else:
                    yield row, dict(zip(header, found, strict=False))
        except OSError as error:
            self.errors.append((name, 0, f"{error.strerror}."))
        except UnicodeDecodeError:
            self.errors.append((name, 0, "It is not UTF-8."))
        except Refusal as refusal:
            self.errors.append((name, 0, str(refusal)))
