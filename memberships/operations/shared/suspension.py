"""Only an agency that is active takes anyone on."""

from memberships.errors import CompanySuspended, TypeMismatch
from memberships.models import Company
from memberships.vocabulary import AGENCY_TYPES, CompanyStatus, Role


def check_admits(company: Company, role: str = Role.AGENT) -> None:
    """Refuse unless the company is active and, for an agent, is a type of agency (INV-AM5)."""
    if role == Role.AGENT and company.type not in AGENCY_TYPES:
        raise TypeMismatch
    if company.status != CompanyStatus.ACTIVE:
        raise CompanySuspended
