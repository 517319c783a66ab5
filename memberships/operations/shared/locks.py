"""The company's lock, which comes after `access.lock_users` and before any other."""

from uuid import UUID

from memberships.errors import CompanySuspended, LastAgencyHead, NotFound, TypeMismatch
from memberships.models import Company
from memberships.operations.shared.standing import Standing
from memberships.queries import is_last_head, one_locked
from memberships.vocabulary import AGENCY_TYPES, CompanyStatus, Role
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


def check_admits(company: Company, role: str = Role.AGENT) -> None:
    """INV-AM5."""
    if role == Role.AGENT and company.type not in AGENCY_TYPES:
        raise TypeMismatch
    if company.status != CompanyStatus.ACTIVE:
        raise CompanySuspended


def keep_a_head(person: Standing, *company_ids: UUID) -> None:
    """Refuse to let this person go from any of these agencies that only they head.

    The lock stops two heads from each counting on the other.
    """
    for company_id in sorted(company_ids):
        if (Role.HEAD, company_id) in person.roles:
            lock_company(company_id)
            if is_last_head(company_id, person.user.id):
                raise LastAgencyHead
