from memberships.models.access_change import AccessChange
from memberships.models.audit import AuditEntry
from memberships.models.card import Card, CardFields, FormerManager
from memberships.models.company import Company
from memberships.models.confirmation import Confirmation
from memberships.models.consent import Consent
from memberships.models.decision import Decision
from memberships.models.export import Export
from memberships.models.handed_work import AskedMove, HandedWork
from memberships.models.imports import ImportMemory, ImportRow, StaffImport
from memberships.models.invitation import Invitation
from memberships.models.item import IssuedItem
from memberships.models.job import Job
from memberships.models.join_request import JoinLink, JoinRequest
from memberships.models.lost_account import LostAccount
from memberships.models.membership import Membership
from memberships.models.office import Office, Posting
from memberships.models.pause import Pause
from memberships.models.proof import Proof
from memberships.models.requests import (
    Counter,
    FormOutcome,
    IdempotentResponse,
    RateWindow,
    RequestCount,
    SessionSubjects,
)
from memberships.models.role import RoleAssignment
from memberships.models.scheduled_exit import Resignation, ScheduledExit, ScheduledTermination
from memberships.models.sign_in import (
    AgencyKey,
    ChangeAlert,
    ConfirmationCode,
    EndedSignIn,
    ErasedIdentity,
    IdentityKey,
    OidcLink,
    OidcSession,
    SecondFactor,
    ServiceCredential,
    SignInCode,
    SigningKey,
)
from memberships.models.termination_batch import BatchLine, TerminationBatch
from memberships.models.user import User

__all__ = [
    "AccessChange",
    "AgencyKey",
    "AskedMove",
    "AuditEntry",
    "BatchLine",
    "Card",
    "CardFields",
    "ChangeAlert",
    "Company",
    "Confirmation",
    "ConfirmationCode",
    "Consent",
    "Counter",
    "Decision",
    "EndedSignIn",
    "ErasedIdentity",
    "Export",
    "FormOutcome",
    "FormerManager",
    "HandedWork",
    "IdempotentResponse",
    "IdentityKey",
    "ImportMemory",
    "ImportRow",
    "Invitation",
    "IssuedItem",
    "Job",
    "JoinLink",
    "JoinRequest",
    "LostAccount",
    "Membership",
    "Office",
    "OidcLink",
    "OidcSession",
    "Pause",
    "Posting",
    "Proof",
    "RateWindow",
    "RequestCount",
    "Resignation",
    "RoleAssignment",
    "ScheduledExit",
    "ScheduledTermination",
    "SecondFactor",
    "ServiceCredential",
    "SessionSubjects",
    "SignInCode",
    "SigningKey",
    "StaffImport",
    "TerminationBatch",
    "User",
]
