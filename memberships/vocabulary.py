"""The domain's enumerations. Values are stored and published as spelled here."""

from datetime import timedelta

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

MAX_NOTE_LENGTH = 1000
MAX_ITEM_LENGTH = 200
MAX_REASON_LENGTH = 200
MAX_METADATA_BYTES = 4096
CLOCK_SKEW = timedelta(minutes=1)
"""How far ahead a caller's clock may be.

A moment that should be in the past counts as now if it is no further ahead than this.
"""
MAX_EXTERNAL_ID_LENGTH = 255
YEARS = range(1900, 2201)
"""The plausible years. A date outside them is a typing error."""


class UserType(TextChoices):
    INVESTOR = "Investor", _("Investor")
    AGENT = "Agent", _("Agent")
    EMPLOYEE = "Employee", _("Employee")


class UserStatus(TextChoices):
    ACTIVE = "Active", pgettext_lazy("account", "Active")
    BLOCKED = "Blocked", pgettext_lazy("account", "Blocked")


class CompanyType(TextChoices):
    AGENCY = "Agency", _("Agency")
    BROKER = "Broker", _("Broker")
    PARTNER = "Partner", _("Partner")
    DEVELOPER = "Developer", _("Developer")


AGENCY_TYPES = (CompanyType.AGENCY, CompanyType.BROKER, CompanyType.PARTNER)


class CompanyStatus(TextChoices):
    ACTIVE = "Active", pgettext_lazy("company", "Active")
    SUSPENDED = "Suspended", _("Suspended")


class Role(TextChoices):
    INVESTOR = "investor", _("Investor")
    AGENT = "agent", _("Agent")
    HEAD = "agency_head", _("Head")
    ADMIN = "agency_admin", _("Administrator")
    OFFICE_HEAD = "office_head", _("Head of an office")


WHOLE_AGENCY_ROLES = (Role.HEAD, Role.ADMIN)
MANAGER_ROLES: tuple[str, ...] = (*WHOLE_AGENCY_ROLES, Role.OFFICE_HEAD)
"""The managers' roles, from the most rights to the fewest."""
AGENCY_ROLES = (Role.AGENT, *MANAGER_ROLES)
_RANKS: tuple[str | None, ...] = (None, Role.AGENT, *reversed(MANAGER_ROLES))


def outranks(role: str | None, other: str | None) -> bool:
    """Return whether one role in an agency ranks above another. None means no role at all."""
    return _RANKS.index(role) > _RANKS.index(other)


class Scope(TextChoices):
    PLATFORM = "Platform"
    ORGANIZATION = "Organization"


class InvitationStatus(TextChoices):
    PENDING = "Pending", _("Awaiting an answer")
    ACCEPTED = "Accepted", _("Accepted")
    DECLINED = "Declined", _("Declined")
    REVOKED = "Revoked", _("Revoked")
    EXPIRED = "Expired", _("Expired")


class RequestStatus(TextChoices):
    PENDING = "Pending", _("Awaiting an answer")
    APPROVED = "Approved", pgettext_lazy("request", "Approved")
    DECLINED = "Declined", pgettext_lazy("request", "Declined")
    WITHDRAWN = "Withdrawn", pgettext_lazy("request", "Withdrawn")
    EXPIRED = "Expired", pgettext_lazy("request", "Expired")
    CLOSED = "Closed", pgettext_lazy("request", "Closed with no answer")


class ProofKind(TextChoices):
    CURRENT = "Current", _("For a client")
    RECORD = "Record", _("For the next agency")


class MembershipStatus(TextChoices):
    ACTIVE = "Active", _("On the team")
    LEFT = "Left", _("Former")


class LeaveReason(TextChoices):
    SELF_LEAVE = "SelfLeave", _("Left by choice")
    EXCLUDED = "ExcludedByAgency", _("Terminated")


class ExitGround(TextChoices):
    """How a period ended, as its card has it."""

    SELF_LEAVE = LeaveReason.SELF_LEAVE.value, LeaveReason.SELF_LEAVE.label
    AGREED = "ByAgreement", _("Left by agreement")
    EXCLUDED = LeaveReason.EXCLUDED.value, LeaveReason.EXCLUDED.label


def as_leave_reason(ground: str) -> str | None:
    """Convert an `ExitGround` to a `LeaveReason`, for programs that know only those two reasons.

    An exit by agreement becomes `SelfLeave`.
    """
    return LeaveReason.SELF_LEAVE.value if ground == ExitGround.AGREED else ground or None


class DecisionKind(TextChoices):
    TERMINATED = "Terminated"
    """They were terminated, which includes by agreement and at the closing of the agency."""
    LEFT_FIRST = "LeftFirst"
    """They left during a pause or ahead of a scheduled termination, or a manager recorded that
    they had gone. It bars them as a termination does, but a request need not wait."""
    REMOVED = "Removed"
    """They were removed or demoted as a manager."""
    DECLINED = "Declined"
    LEFT = "Left"
    """The person's own decision. It stops only a key's `PUT`."""


class Credential(TextChoices):
    """What a `CredentialChanged` event is about."""

    ACCOUNT = "Account"
    """A new account, or a change of its `externalId`. It also records an agency's."""
    PHONE = "Phone"
    PASSWORD = "Password"
    SECOND_FACTOR = "SecondFactor"
    RECOVERY_CODES = "RecoveryCodes"
    ISSUER_LINK = "IssuerLink"
    AGENCY_KEY = "AgencyKey"
    PLATFORM_KEY = "PlatformKey"
    JOIN_LINK = "JoinLink"
    WEBHOOK = "Webhook"
    WEBHOOK_SECRET = "WebhookSecret"


class ScheduleStatus(TextChoices):
    PENDING = "Pending"
    CANCELLED = "Cancelled"
    DONE = "Done"


class ItemStatus(TextChoices):
    TO_GIVE = "ToGive", pgettext_lazy("item", "To give")
    ISSUED = "Issued", pgettext_lazy("item", "Issued")
    DUE = "Due", pgettext_lazy("item", "To take back")
    RETURNED = "Returned", pgettext_lazy("item", "Returned")
    WRITTEN_OFF = "WrittenOff", pgettext_lazy("item", "Written off")


class PauseStatus(TextChoices):
    PAUSED = "Paused"
    RESUMED = "Resumed"
    EXPIRED = "Expired"
    ENDED_BY_EXIT = "EndedByExit"


class PostingCause(TextChoices):
    """Why a posting began or ended."""

    JOIN = "Join"
    TRANSFER = "Transfer"
    REMOVAL = "Removal"
    EXIT = "Exit"


class ProcessKind(TextChoices):
    LEAD = "Lead", _("Lead")
    DEAL = "Deal", _("Deal")
    FIXATION = "Fixation", _("Fixation")


class DeliveryStatus(TextChoices):
    QUEUED = "Queued", _("Being sent")
    SENT = "Sent", _("Sent")
    FAILED = "Failed", _("Not delivered")
    DEFERRED = "Deferred", _("Waits for tomorrow: the daily limit of SMS is reached")
    DROPPED = "Dropped", _("Not sent: no longer true")


class JobKind(TextChoices):
    DUE_EXIT = "DueExit"
    CLOSING = "Closing"
    TERMINATIONS = "Terminations"
    PASSWORD_LINK = "PasswordLink"
    EMAIL_LINK = "EmailLink"
    CHANGE_ALERT = "ChangeAlert"
    READ_IMPORT = "ReadImport"
    COMPARE_IMPORT = "CompareImport"
    APPLY_IMPORT = "ApplyImport"
    EXPORT = "Export"
    ACCOUNTS = "Accounts"
    SYSTEM_CALLS = "SystemCalls"
