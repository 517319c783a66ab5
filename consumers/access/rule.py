"""Whether someone holds a permission. Roles come from events; whether they are withheld is read
live, as it turns on the clock."""

from functools import cache
from typing import Any
from uuid import UUID, uuid4

import msgspec
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Exists, OuterRef, Subquery
from django.db.models.functions import JSONArray

from consumers.access.models import EffectiveRights
from memberships import access
from memberships.access import Actor
from memberships.vocabulary import MANAGER_ROLES

_NEEDED = {"id", "password", "phone", "status", "signed_out_at"}
_NEEDED |= {"has_second_factor", "is_key", "is_superuser"}
_FIELDS = [field.attname for field in Actor._meta.concrete_fields if field.attname in _NEEDED]


class Asking:
    """About one agency, or with None about the platform at large."""

    def __init__(self, company_id: UUID | None) -> None:
        self._company_id = company_id
        self._read: dict[UUID, list[Any]] = {}

    def find_user(self, user_id: UUID) -> Actor | None:
        """In the same query it reads what `allows` needs."""
        with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
            cursor.execute(_sql(), {"user": user_id, "company": self._company_id or UUID(int=0)})
            if (row := cursor.fetchone()) is None:
                return None
        *fields, rights, is_withheld, needs_factor = row
        roles, withheld_in = msgspec.json.decode(rights or "[[], []]")
        self._read[user_id] = [roles, withheld_in, is_withheld, needs_factor]
        return Actor.from_db(DEFAULT_DB_ALIAS, _FIELDS, fields)

    def allows(self, user: Actor, permission: str) -> bool:
        if user.id not in self._read:
            self.find_user(user.id)
        roles, withheld_in, is_withheld, needs_factor = self._read[user.id]
        company_id = self._company_id
        if company_id and str(company_id) in withheld_in:
            return permission in access.permissions(user, company_id)
        is_held = EffectiveRights(user.id, roles, withheld_in, 0).allows(permission, company_id)
        is_manager = any(role in MANAGER_ROLES and at == str(company_id) for role, at in roles)
        if is_held and company_id and is_manager and needs_factor and user.is_single_factor:
            return permission in access.permissions(user, company_id)
        return is_held and not is_withheld


def allows(user: Actor, permission: str, company_id: UUID | None) -> bool:
    return Asking(company_id).allows(user, permission)


@cache
def _sql() -> str:
    """The ORM takes several times as long to build this query as PostgreSQL does to answer it."""
    ids = {"user": uuid4(), "company": uuid4()}
    rights = EffectiveRights.objects.filter(user_id=OuterRef("id"))
    found = Actor.objects.filter(id=ids["user"]).values_list(
        *_FIELDS,
        Subquery(rights.values_list(JSONArray("roles", "withheld_in"))),
        Exists(access.withheld_roles().filter(**ids)),
        Exists(access.requiring_second_factor().filter(id=ids["company"])),
    )
    compose = connections[DEFAULT_DB_ALIAS].ops.compose_sql  # type: ignore[attr-defined]
    sql = compose(*found.query.sql_with_params())
    for name, stand_in in ids.items():
        sql = sql.replace(compose("%s", [stand_in]), f"%({name})s")
    return sql
