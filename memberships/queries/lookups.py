"""Functions that fetch a single row. All but `one_or_none` raise `NotFound` if there is none."""

from typing import TypeVar
from uuid import UUID

from django.db.models import Model, QuerySet

from memberships.errors import NotFound
from memberships.models import (
    Company,
    User,
)
from outbox import waits

M = TypeVar("M", bound=Model)


def one_or_none(rows: QuerySet[M]) -> M | None:
    """Return a row or None, like `first()` but without its ordering, which is slow to compile."""
    return next(iter(rows[:1]), None)


def one(rows: QuerySet[M]) -> M:
    if (found := rows.first()) is None:
        raise NotFound
    return found


def one_locked(rows: QuerySet[M]) -> M:
    """Return the queryset's one row, locked until the transaction ends, or raise `NotFound`."""
    for found in waits.lock_row(rows):
        return found
    raise NotFound


def user(user_id: UUID) -> User:
    return one(User.objects.filter(id=user_id, is_key=False))


def company(company_id: UUID) -> Company:
    return one(Company.objects.filter(id=company_id))
