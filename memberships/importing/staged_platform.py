"""Holds a platform's rows on disk, rather than in memory, between reading and importing them."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec

from memberships.vocabulary import Role


@dataclass(frozen=True, slots=True)
class CompanyRow:
    row: int
    id: UUID
    name: str
    type: str
    status: str
    time_zone: str
    external_id: str | None


@dataclass(frozen=True, slots=True)
class UserRow:
    row: int
    id: UUID
    phone: str
    full_name: str
    type: str
    email: str
    subject: str | None
    external_id: str | None


@dataclass(frozen=True, slots=True)
class ManagerRow:
    row: int
    company_id: UUID
    user_id: UUID
    role: str
    offices: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class MembershipRow:
    row: int
    """The row's number in the file, or 0 for a membership that comes from the database."""
    id: UUID
    agent_user_id: UUID
    company_id: UUID
    joined_at: datetime
    left_at: datetime | None
    leave_reason: str | None
    office: str = ""


@dataclass(frozen=True)
class People:
    """Some users, with all their rows from the other files."""

    users: dict[UUID, UserRow]
    managers: list[ManagerRow]
    memberships: list[MembershipRow]


_TABLES = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE users (id BLOB, data BLOB);
    CREATE TABLE managers (user_id BLOB, data BLOB);
    CREATE TABLE memberships (user_id BLOB, data BLOB);
    CREATE TABLE seen (kind TEXT, key TEXT, row INT, PRIMARY KEY (kind, key)) WITHOUT ROWID;
    CREATE INDEX managers_of ON managers (user_id);
    CREATE INDEX memberships_of ON memberships (user_id);
"""


class Platform:
    """The rows that were read from a platform's files.

    Every id that a row refers to is in here, or belongs to a row that has an error.

    The companies are few, and stay in memory. The rest is in an unnamed temporary SQLite file,
    which disappears with the process. PostgreSQL's temporary tables would not work behind
    PgBouncer.
    """

    def __init__(self) -> None:
        self.companies: dict[UUID, CompanyRow] = {}
        self.headed: set[UUID] = set()
        """The companies that have a head in the files."""
        self.user_count = 0
        self._file = sqlite3.connect("")
        self._file.executescript(_TABLES)

    def add_user(self, user: UserRow) -> None:
        self.user_count += 1
        self._add("users", user.id, user)

    def add_manager(self, manager: ManagerRow) -> None:
        if manager.role == Role.HEAD:
            self.headed.add(manager.company_id)
        self._add("managers", manager.user_id, manager)

    def add_membership(self, period: MembershipRow) -> None:
        self._add("memberships", period.agent_user_id, period)

    def note(self, kind: str, key: object, row: int) -> int:
        """Note that a row has this value. Returns the first row that had it."""
        values = kind, str(key), row
        is_new = self._file.execute("INSERT OR IGNORE INTO seen VALUES (?, ?, ?)", values).rowcount
        return row if is_new else self.first_row(kind, key)

    def first_row(self, kind: str, key: object) -> int:
        """Return the first row that was noted with this value, or 0 if there is none."""
        found = "SELECT coalesce(min(row), 0) FROM seen WHERE kind = ? AND key = ?"
        return self._file.execute(found, (kind, str(key))).fetchone()[0]

    def people(self, at_once: int) -> Iterator[People]:
        """Yield the users and their rows in batches of `at_once`, in the order of their file."""
        for start in range(0, self.user_count, at_once):
            span = start + 1, start + at_once
            users = self._read(UserRow, "SELECT data FROM users", span)
            theirs = "SELECT own.data FROM users JOIN {} own ON own.user_id = users.id"
            yield People(
                {user.id: user for user in users},
                self._read(ManagerRow, theirs.format("managers"), span),
                self._read(MembershipRow, theirs.format("memberships"), span),
            )

    def _add(self, table: str, user_id: UUID, row: object) -> None:
        values = user_id.bytes, msgspec.msgpack.encode(row)
        self._file.execute(f"INSERT INTO {table} VALUES (?, ?)", values)

    def _read(self, kind: type, select: str, span: tuple[int, int]) -> list[Any]:
        found = self._file.execute(f"{select} WHERE users.rowid BETWEEN ? AND ?", span)
        return [msgspec.msgpack.decode(data, type=kind) for (data,) in found]
