"""Reads the four CSV files of `import_platform`. Errors are for an operator, so are in English."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID, uuid5

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils import timezone

from memberships import text
from memberships.errors import Refusal
from memberships.importing.platform_checks import MOST_ERRORS, Error
from memberships.importing.staged_platform import (
    CompanyRow,
    ManagerRow,
    MembershipRow,
    Platform,
    UserRow,
)
from memberships.lib import phones, zones
from memberships.models import Company, User
from memberships.models.company import DEFAULT_TIME_ZONE
from memberships.spreadsheets import cells, reading
from memberships.spreadsheets.formats.grid import Row
from memberships.vocabulary import (
    MANAGER_ROLES,
    MAX_EXTERNAL_ID_LENGTH,
    YEARS,
    CompanyStatus,
    CompanyType,
    LeaveReason,
    Role,
    UserType,
)

Reader = Callable[[str], Any]
_MAY_LACK = ("office", "offices", "subject")
_NULLS = ("NULL", "null", "\\N", "[NULL]", "<null>", "(null)", "(NULL)", "<NULL>")
"""How databases and their tools write that there is no value."""


_NAMESPACE = UUID("6f1d2c3e-8a47-4b59-9e0a-5c7b1d94f2a6")
"""The namespace of derived UUIDs. If it changed, a second run would not find the first's rows."""


class _Id(NamedTuple):
    uuid: UUID
    external: str | None

    def __str__(self) -> str:
        return str(self.uuid)


def _derived(file: str, external_id: str) -> UUID:
    return uuid5(_NAMESPACE, f"{file}:{external_id}")


def _ids_of(file: str, model: Any = None) -> Callable[[str], _Id]:
    """Return a parser for the ids in one file.

    An id that is a stored row's external id means that row. Otherwise a UUID is used as it is, and
    any other id becomes an external id from which a UUID is derived.
    """
    stored = {
        external_id: id_
        for external_id, id_ in (_external_ids(model) if model else ())
        if id_ != _derived(file, external_id)
    }

    def read(typed: str) -> _Id:
        if typed in stored:
            return _Id(stored[typed], typed)
        with suppress(ValueError):
            return _Id(UUID(typed), None)
        if not 0 < len(typed) <= MAX_EXTERNAL_ID_LENGTH:
            raise ValidationError(f"An id has from 1 to {MAX_EXTERNAL_ID_LENGTH} characters.")
        return _Id(_derived(file, typed), typed)

    return read


def _external_ids(model: Any) -> Iterator[tuple[str, UUID]]:
    rows, after = model.objects.order_by("external_id").values_list("external_id", "id"), ""
    while found := list(rows.filter(external_id__gt=after)[:5000]):
        yield from found
        after = found[-1][0]


def _subject(typed: str) -> str:
    if not settings.PIN_OIDC_ISSUER:
        raise ValidationError("PIN_OIDC_ISSUER is not set.")
    if len(typed) > 255:
        raise ValidationError("It is longer than 255 characters.")
    return typed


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
    if len(typed) > cells.MAX_EMAIL_LENGTH:
        raise ValidationError(f"It is longer than {cells.MAX_EMAIL_LENGTH} characters.")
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
    """Reads a folder row by row, and gathers every error."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.platform, self.errors = folder, Platform(), list[Error]()
        self.nulls = 0
        """How many cells were read as empty, though they say something like NULL."""
        self._ids = {"companies": _ids_of("companies", Company), "users": _ids_of("users", User)}
        zone = _one_of(zones.known(), "an IANA time zone, such as Europe/Moscow")
        for row, values in self._rows(
            "companies",
            id=self._ids["companies"],
            name=_title,
            type=_one_of(CompanyType.values),
            status=_one_of(CompanyStatus.values),
            time_zone=_optional(zone, DEFAULT_TIME_ZONE),
        ):
            id_, external_id = values.pop("id")
            self.platform.companies[id_] = CompanyRow(row, id_, **values, external_id=external_id)
        for row, values in self._rows(
            "users",
            id=self._ids["users"],
            phone=phones.normalise,
            full_name=cells.name,
            type=_one_of(UserType.values),
            email=_optional(_email, ""),
            subject=_optional(_subject),
        ):
            id_, external_id = values.pop("id")
            self.platform.add_user(UserRow(row, id_, **values, external_id=external_id))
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
                self.platform.add_manager(manager)

    def _read_memberships(self) -> None:
        for row, values in self._rows(
            "memberships",
            id=_ids_of("memberships"),
            agent_user_id=self._known("users"),
            company_id=self._known("companies"),
            joined_at=_moment,
            left_at=_optional(_moment),
            leave_reason=_optional(_one_of(LeaveReason.values)),
            office=_office,
        ):
            period = MembershipRow(row, values.pop("id").uuid, **values)
            if bool(period.left_at) != bool(period.leave_reason):
                self.errors.append(
                    ("memberships", row, "Give left_at and leave_reason, or neither.")
                )
            elif period.left_at and period.left_at <= period.joined_at:
                self.errors.append(("memberships", row, "left_at must be after joined_at."))
            else:
                self.platform.add_membership(period)

    def _known(self, name: str) -> Reader:
        """Return a parser for an id that must be in the file `name`.

        If that file or the id's row has an error of its own, the id is not reported as missing too.
        """
        is_unread = any(error[:2] == (name, 0) for error in self.errors)

        @lru_cache(10_000)
        def read(typed: str) -> UUID:
            id_ = self._ids[name](typed)
            if not (self.platform.first_row(f"{name} id", id_) or is_unread):
                raise ValidationError(f"{typed} is not in {name}.csv.")
            return id_.uuid

        return read

    def _is_first(self, name: str, row: int, what: str, key: object) -> bool:
        first = self.platform.note(f"{name} {what}", key, row)
        if first != row:
            self.errors.append((name, row, f"Row {first} has the same {what}."))
        return first == row

    def _rows(self, name: str, /, **readers: Reader) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield the number and the parsed values of each valid row, and note the others' errors."""
        for row, typed in self._lines(name, list(readers)):
            values, errors = {}, len(self.errors)
            for column, read in readers.items():
                try:
                    cell = text.line(typed.get(column, ""))
                    self.nulls += cell in _NULLS
                    values[column] = read("" if cell in _NULLS else cell)
                except ValidationError as error:
                    self.errors.append((name, row, f"{column}: {error.messages[0]}"))
                if column in ("id", "phone", "subject") and values.get(column):
                    self._is_first(name, row, column, values[column])
            if len(self.errors) == errors:
                yield row, values

    def _lines(self, name: str, columns: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
        try:
            with (self.folder / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
                yield from self._under_header(name, columns, reading.streamed_rows(file))
        except OSError as error:
            self.errors.append((name, 0, f"{error.strerror}."))
        except UnicodeDecodeError:
            self.errors.append((name, 0, "It is not UTF-8."))
        except Refusal as refusal:
            self.errors.append((name, 0, str(refusal)))

    def _under_header(
        self, name: str, columns: list[str], rows: Iterator[Row]
    ) -> Iterator[tuple[int, dict[str, str]]]:
        header = [text.line(cell).lower() for cell in next(rows, (0, []))[1]]
        asked = [column for column in columns if column in header or column not in _MAY_LACK]
        if unclear := [column for column in asked if header.count(column) != 1]:
            self.errors.append((name, 0, f"The first row must name, once: {', '.join(unclear)}."))
            return
        for row, found in rows:
            if len(self.errors) > MOST_ERRORS:
                return
            if len(found) < len(header) or any(found[len(header) :]):
                cause = f"It has {len(found)} cells, and the header {len(header)}."
                self.errors.append((name, row, cause))
            else:
                yield row, dict(zip(header, found, strict=False))
