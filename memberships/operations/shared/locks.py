"""The company's lock, which comes after `access.lock_users` and before any other."""

from uuid import UUID

from memberships.errors import NotFound
from memberships.models import Company
from outbox import db


def lock_company(company_id: UUID, *, shared: bool = False) -> Company:
    """Joins share the lock; a suspension, and whatever removes a head, take it alone."""
    for company in db.lock_by_id(Company, company_id, shared=shared):
        return company
    raise NotFound
