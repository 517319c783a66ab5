from memberships.models.audit import AuditEntry
from memberships.models.company import Company
from memberships.models.invitation import Invitation
from memberships.models.membership import Membership
from memberships.models.requests import Counter, IdempotentResponse, RateWindow
from memberships.models.role import RoleAssignment
from memberships.models.scheduled_termination import ScheduledTermination
from memberships.models.sign_in import ServiceCredential, SignInCode
from memberships.models.user import User

__all__ = [
    "AuditEntry",
    "Company",
    "Counter",
    "IdempotentResponse",
    "Invitation",
    "Membership",
    "RateWindow",
    "RoleAssignment",
    "ScheduledTermination",
    "ServiceCredential",
    "SignInCode",
    "User",
]
