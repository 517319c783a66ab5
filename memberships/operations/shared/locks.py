"""The lock on a company's row. Take it after `access.lock_users`, and before any other lock."""

from uuid import UUID

from memberships.errors import NotFound
from memberships.models import Company
from outbox import db


def lock_company(company_id: UUID, *, shared: bool = False) -> Company:
    """Lock the company and return it, or raise `NotFound`.

    Joins take the lock in shared mode. A suspension, or anything that removes a head, takes it
    exclusively.
    """
    for company in db.lock_by_id(Company, company_id, shared=shared):
        return company
    raise NotFound
