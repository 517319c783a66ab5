"""Many access checks at once, for a platform's own program."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from uuid import UUID

import msgspec
from django.db.models import Exists, OuterRef, Q

from memberships.access.callers import Caller
from memberships.access.rights import Holding
from memberships.access.working import live_roles
from memberships.models import User
from memberships.vocabulary import UserStatus
from outbox import db

_Id = UUID | str
"""An id in PIN, or the platform's external id."""


class Check(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    """One access check. It names a user by one of their two ids, and an agency by at most one."""

    permission: str
    user_id: UUID | None = None
    user_external_id: str | None = None
    company_id: UUID | None = None
    company_external_id: str | None = None


def check_all(checks: Sequence[Check]) -> list[bool]:
    """Answer each of the checks, using a single query.

    Each person is assumed to have signed in with a second factor.
    """
    is_operator: dict[_Id | None, bool] = {}
    roles = defaultdict[tuple[_Id, _Id | None], set[str]](set)
    named = Q(db.among("id", {c.user_id for c in checks if c.user_id}))
    named |= Q(external_id__in={c.user_external_id for c in checks})
    rows = User.objects.filter(named, status=UserStatus.ACTIVE, is_key=False).values_list(
        *("id", "external_id", "is_superuser"),
        *("roles__role", "roles__company", "roles__company__external_id"),
        Exists(live_roles().filter(pk=OuterRef("roles__id"))),
    )
    for id_, external_id, is_superuser, role, *agency, is_live in rows:
        for user in filter(None, (id_, external_id)):
            is_operator[user] = is_superuser
            for place in [None, *filter(None, agency if is_live else ())] if role else ():
                roles[user, place].add(role)

    @cache
    def passes(held: frozenset[str], in_agency: bool, is_superuser: bool, permission: str) -> bool:
        caller = Caller(UUID(int=0), is_superuser, has_second_factor=True)
        return Holding(held, in_agency).passes_check(caller, permission)

    def answer(check: Check) -> bool:
        user = check.user_id or check.user_external_id
        place = check.company_id or check.company_external_id
        if not user or user not in is_operator:
            return False
        held = frozenset(roles.get((user, place), ()))
        return passes(held, place is not None, is_operator[user], check.permission)

    return list(map(answer, checks))
