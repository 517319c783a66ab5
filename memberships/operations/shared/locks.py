"""The company's lock, which comes after `access.lock_users` and before any other."""

from uuid import UUID

from memberships.errors import NotFound
from memberships.models import Company
from memberships.queries import one_locked
from outbox import waits


def lock_company(company_id: UUID, *, shared: bool = False) -> Company:
    """Joins share the lock; a suspension, and whatever removes a head, take it alone."""
    if not shared:
        return one_locked(Company.objects.filter(id=company_id))
    # The ORM has no shared lock. With `*`, a new column would fail the prepared statement.
    columns = ", ".join(f'"{field.column}"' for field in Company._meta.concrete_fields)
    take = f"SELECT {columns} FROM companies WHERE id = %s FOR SHARE"
    for company in waits.for_lock(lambda: list(Company.objects.raw(take, [company_id]))):
        return company
    raise NotFound
