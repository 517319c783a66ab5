"""A user's type, selected agency and roles, which only ever move together (INV-AM6)."""

from collections.abc import Collection, Iterable
from datetime import datetime
from uuid import UUID

from memberships.events import Grant, access_snapshot, scope_of, user_snapshot
from memberships.models import User
from memberships.vocabulary import MANAGER_ROLES, Role, UserType
from outbox import db
from outbox.contract import Event

_PLATFORM_ROLE: dict[str, str] = {UserType.INVESTOR: Role.INVESTOR, UserType.AGENT: Role.AGENT}


class Standing:
    """Change a locked user in memory, then `save` once: only what differs is written and told."""

    def __init__(self, user: User, roles: Iterable[Grant]) -> None:
        self.user = user
        self._stored_roles = frozenset(roles)
        self._stored_user = (user.type, user.status, user.company_id)
        self.roles = {(role, company) for role, company in self._stored_roles if company}

    @classmethod
    def of(cls, user: User) -> "Standing":
        return cls.of_each([user])[user.id]

    @classmethod
    def of_each(cls, users: Collection[User]) -> dict[UUID, "Standing"]:
        held: dict[UUID, list[Grant]] = {user.id: [] for user in users}
        for user_id, role, company_id in db.query(
            "SELECT user_id, role, company_id FROM role_assignments"
            " WHERE user_id = ANY(%s::uuid[])",
            [db.as_array(held)],
        ):
            held[user_id].append((role, company_id))
        return {user.id: cls(user, held[user.id]) for user in users}

    @property
    def agencies(self) -> set[UUID]:
        """Where the user has an Active membership."""
        return {company for role, company in self.roles if role == Role.AGENT}

    @property
    def companies(self) -> set[UUID]:
        """Where the user holds any role."""
        return {company for _, company in self.roles}

    def manager_role(self, company_id: UUID) -> str | None:
        return next((role for role in MANAGER_ROLES if (role, company_id) in self.roles), None)

    def set_manager_role(self, company_id: UUID, role: str | None) -> None:
        self.roles -= {(held, company_id) for held in MANAGER_ROLES}
        if role:
            self.roles.add((role, company_id))

    def enter(self, company_id: UUID) -> None:
        if not self.agencies:
            self.user.company_id = company_id
        self.roles.add((Role.AGENT, company_id))

    def exit(self, company_id: UUID) -> None:
        """Every role there goes. Another agency is never selected on the agent's behalf."""
        self.roles = {grant for grant in self.roles if grant[1] != company_id}
        if self.user.company_id == company_id:
            self.user.company_id = None

    def save(self, at: datetime) -> list[Event]:
        return save_standings([self], at)

    def _all_roles(self) -> set[Grant]:
        roles: set[Grant] = set(self.roles)
        if self.user.type in _PLATFORM_ROLE and not self.agencies:
            roles.add((_PLATFORM_ROLE[self.user.type], None))
        return roles


def save_standings(standings: Iterable[Standing], at: datetime) -> list[Event]:
    """Write the differences, and return the user and access events that tell of them."""
    events: list[Event] = []
    users, granted, revoked = [], [], []
    for standing in standings:
        user, roles, stored = standing.user, standing._all_roles(), standing._stored_roles
        is_new = user.version == 0
        user_changed = is_new or (user.type, user.status, user.company_id) != standing._stored_user
        access_changed = is_new or roles != stored or user.status != standing._stored_user[1]
        if not (user_changed or access_changed):
            continue
        user.updated_at = at
        if user_changed:
            user.version += 1
            events.append(user_snapshot(user))
        if access_changed:
            user.access_version += 1
            events.append(access_snapshot(user, roles))
        users.append({column: getattr(user, column) for column in _USER_COLUMNS})
        granted += [_row(user, grant) for grant in roles - stored]
        revoked += [_row(user, grant) for grant in stored - roles]
    if users:
        ids = db.as_array(row["id"] for row in users)
        rows = {"users": users, "granted": granted, "revoked": revoked}
        db.query(_SAVE, {"ids": ids, **{name: db.as_json(rows[name]) for name in rows}})
    return events


def _row(user: User, grant: Grant) -> dict[str, object]:
    role, company = grant
    return {
        "user_id": user.id,
        "role": str(role),
        "scope": scope_of(company),
        "company_id": company,
    }


_USER_COLUMNS = ("id", "type", "status", "company_id", "version", "access_version", "updated_at")
# The planner guesses 100 rows for any JSON; `ids` tells it to use the indexes.
_SAVE = """
    WITH revoked AS (
        DELETE FROM role_assignments held
        USING json_populate_recordset(NULL::role_assignments, %(revoked)s) old
        WHERE held.user_id = ANY(%(ids)s::uuid[])
          AND (held.user_id, held.role) = (old.user_id, old.role)
          AND held.company_id IS NOT DISTINCT FROM old.company_id
    ), granted AS (
        INSERT INTO role_assignments (user_id, role, scope, company_id)
        SELECT user_id, role, scope, company_id
        FROM json_populate_recordset(NULL::role_assignments, %(granted)s)
    )
    UPDATE users SET
        type = new.type, status = new.status, company_id = new.company_id, version = new.version,
        access_version = new.access_version, updated_at = new.updated_at
    FROM json_populate_recordset(NULL::users, %(users)s) new
    WHERE users.id = ANY(%(ids)s::uuid[]) AND users.id = new.id
"""
