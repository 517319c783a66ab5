"""The payloads of identity's topics. None carries a phone, a name or an e-mail address.

Enumerations are plain strings here, since a consumer must take values that it does not know.
"""

from collections.abc import Iterable
from datetime import date, datetime
from typing import Annotated
from uuid import UUID, uuid4

import msgspec

from memberships.vocabulary import Credential, DecisionKind, MembershipStatus
from outbox.contract import Event

Moment = Annotated[datetime, msgspec.Meta(tz=True)]
ExternalId = Annotated[
    str | None, msgspec.Meta(description="The platform's own id, if it has one.")
]


def known(*values: str) -> msgspec.Meta:
    return msgspec.Meta(description=f"Known values: {', '.join(values)}. More may be added.")


class MembershipChanged(Event, frozen=True):
    """An agent joined or left an agency."""

    topic = "pin.identity.agent-membership-changed.v1"
    key_field = "agent_user_id"
    aggregate_field = "membership_id"

    membership_id: UUID
    agent_user_id: UUID
    company_id: UUID
    status: Annotated[str, known("Active", "Left")]
    joined_at: Moment
    left_at: Moment | None = None
    reason: Annotated[str, known("SelfLeave", "ExcludedByAgency")] | None = None
    effective_at: Moment | None = None
    invitation_id: UUID | None = None

    def __post_init__(self) -> None:
        if self.status == MembershipStatus.LEFT and self.ends_at is None:
            raise ValueError("Status is Left, but there is neither LeftAt nor EffectiveAt")

    @property
    def ends_at(self) -> datetime | None:
        """When the membership stops counting. Another producer may put this in the future."""
        return self.effective_at or self.left_at if self.status == MembershipStatus.LEFT else None


class UserChanged(Event, frozen=True):
    """A user appeared, or their type, status, selected agency or profile changed."""

    topic = "pin.identity.users.v1"
    key_field = aggregate_field = "user_id"
    unrecorded = "ExternalId"

    user_id: UUID
    type: Annotated[str, known("Investor", "Agent", "Employee")]
    status: Annotated[str, known("Active", "Blocked")]
    company_id: UUID | None
    erased: Annotated[bool, msgspec.Meta(description="Forget their name and contacts.")] = False
    external_id: ExternalId = None


class HeldRole(msgspec.Struct, frozen=True, rename="pascal", omit_defaults=True):
    """A role that a user holds. Grant nothing for a role that you do not know."""

    role: Annotated[str, known("investor", "agent", "agency_head", "agency_admin", "office_head")]
    scope: Annotated[str, known("Platform", "Organization")]
    company_id: UUID | None
    office_ids: Annotated[tuple[UUID, ...], msgspec.Meta(description="Only for office_head.")] = ()


class AccessChanged(Event, frozen=True):
    """The roles that give a user rights, after a change. A user who is not Active has no rights.

    WithheldIn names the agencies whose roles are left out for now, by a pause or an overdue
    termination. Clean nothing up for those, and keep the user's platform-wide permissions.
    """

    topic = "pin.identity.access.v1"
    key_field = aggregate_field = "user_id"

    user_id: UUID
    status: Annotated[str, known("Active", "Blocked")]
    roles: tuple[HeldRole, ...]
    changed_at: Moment
    withheld_in: tuple[UUID, ...] = ()
    withheld_roles: Annotated[
        tuple[HeldRole, ...], msgspec.Meta(description="Those left out. They give no right.")
    ] = ()


class InvitationChanged(Event, frozen=True):
    """An invitation was sent, sent again (Pending with a higher Version) or closed."""

    topic = "pin.identity.company-invitation-changed.v1"
    key_field = aggregate_field = "invitation_id"

    invitation_id: UUID
    company_id: UUID
    role: Annotated[str, known("agent", "agency_head", "agency_admin", "office_head")]
    status: Annotated[str, known("Pending", "Accepted", "Declined", "Revoked", "Expired")]
    expires_at: Moment


class TerminationChanged(Event, frozen=True):
    """A deferred termination was scheduled, blocked, cancelled or carried out."""

    topic = "pin.identity.scheduled-termination-changed.v1"
    key_field = "agent_user_id"
    aggregate_field = "termination_id"

    termination_id: UUID
    membership_id: UUID
    agent_user_id: UUID
    company_id: UUID
    status: Annotated[str, known("Scheduled", "Blocked", "Cancelled", "Superseded", "Done")]
    effective_at: Moment
    by_agreement: Annotated[bool, msgspec.Meta(description="The agent wants it too.")] = False


class ResignationChanged(Event, frozen=True):
    """An agent gave notice or withdrew it, or it took effect, or another exit came first."""

    topic = "pin.identity.resignation-changed.v1"
    key_field = "agent_user_id"
    aggregate_field = "resignation_id"

    resignation_id: UUID
    membership_id: UUID
    agent_user_id: UUID
    company_id: UUID
    status: Annotated[str, known("Scheduled", "Cancelled", "Superseded", "Done")]
    effective_at: Moment


class PauseChanged(Event, frozen=True):
    """A person's access to an agency was paused, or the pause got another end, or it ended."""

    topic = "pin.identity.membership-pause-changed.v1"
    key_field = "agent_user_id"
    aggregate_field = "pause_id"

    pause_id: UUID
    agent_user_id: UUID
    company_id: UUID
    status: Annotated[str, known("Paused", "Resumed", "Expired", "EndedByExit")]
    since: Moment
    until: Moment | None
    ended_at: Moment | None
    cut_off: Annotated[bool, msgspec.Meta(description="The person is not to be told.")] = False


class PostingChanged(Event, frozen=True):
    """An agent's posting to an office began or ended, or its office was corrected or merged."""

    topic = "pin.identity.office-posting-changed.v1"
    key_field = "agent_user_id"
    aggregate_field = "posting_id"

    posting_id: UUID
    membership_id: UUID
    agent_user_id: UUID
    company_id: UUID
    office_id: UUID
    since: Moment
    until: Moment | None
    began_by: Annotated[str, known("Join", "Transfer")]
    ended_by: Annotated[str, known("Transfer", "Removal", "Exit")] | None


class CardExit(Event, frozen=True):
    """The period of work of someone who was added without an account ended, or its end was undone.

    No membership event reports this, unless they signed in meanwhile. `TakenBack` means that the
    membership belonged to the wrong person, and that the card continues without it.
    """

    topic = "pin.identity.card-exits.v1"
    key_field = "card_id"
    aggregate_field = "change_id"

    change_id: UUID
    card_id: UUID
    company_id: UUID
    status: Annotated[str, known("Ended", "Undone", "TakenBack")]
    at: Moment
    last_day: date | None = None
    membership_id: UUID | None = None


class CompanyChanged(Event, frozen=True):
    """A company was created, renamed, given an id, suspended, reactivated, closed or reopened."""

    topic = "pin.identity.companies.v1"
    key_field = aggregate_field = "company_id"
    unrecorded = "ExternalId"

    company_id: UUID
    name: str
    type: Annotated[str, known("Agency", "Broker", "Partner", "Developer")]
    status: Annotated[str, known("Active", "Suspended")]
    closed: Annotated[bool, msgspec.Meta(description="Its live work is lost.")] = False
    external_id: ExternalId = None


class DecisionMade(Event, frozen=True):
    """A person lost a place or a role in an agency, or was refused one.

    PIN uses this event to recover after its database is restored from a backup.
    """

    topic = "pin.identity.decisions.v1"
    key_field = "user_id"
    aggregate_field = "decision_id"

    decision_id: UUID
    user_id: UUID
    company_id: UUID
    kind: Annotated[str, known(*DecisionKind.values)]
    role: Annotated[str, known("agent", "agency_head", "agency_admin", "office_head")]
    made_at: Moment
    office_ids: Annotated[
        tuple[UUID, ...], msgspec.Meta(description="The offices that they ceased to head.")
    ] = ()
    agreed_exit_id: Annotated[
        UUID | None, msgspec.Meta(description="The membership, if it ended by agreement.")
    ] = None


Hash = Annotated[str | None, msgspec.Meta(description="Keyed, so that it names nobody.")]


class CredentialChanged(Event, frozen=True):
    """A credential, such as a password or a key, was created, replaced or revoked.

    PIN uses this event to recover after its database is restored from a backup.
    """

    topic = "pin.identity.credentials.v1"
    key_field = "subject_id"
    aggregate_field = "change_id"

    change_id: UUID
    subject_id: Annotated[UUID, msgspec.Meta(description="The user, agency, key, link or webhook.")]
    kind: Annotated[str, known(*Credential.values)]
    phone_hash: Hash = None
    external_id_hash: Hash = None

    @classmethod
    def of(cls, kind: Credential, subject_id: UUID, *hashes: str | None) -> "CredentialChanged":
        return cls(uuid4(), subject_id, kind.value, *hashes, version=1)


class NoticeRaised(Event, frozen=True):
    """A user must be notified of something that no other event would notify them of."""

    topic = "pin.identity.notices.v1"
    key_field = "user_id"
    aggregate_field = "notice_id"

    notice_id: UUID
    user_id: UUID
    company_id: UUID | None
    kind: Annotated[
        str,
        known(
            "FactorReset",
            "KeysStopped",
            "WebhooksStopped",
            "WebhookKeyRevoked",
            "WebhookOff",
            "WebhookGone",
            "WebhookEventRefused",
            "WebhookSecretLost",
            "Restored",
            "WorkHandedOver",
            "WorkFellToYou",
            "ItemsOverdue",
            "StaffItemsOverdue",
            "AgentBlocked",
            "AgencyClosed",
            "JoinRequested",
            "RequestApproved",
            "RequestDeclined",
            "AccountsToClose",
            "ManyAccountsToClose",
            "AccountsOverdue",
            "AccountsToMake",
            "AccountsToKeep",
            "SystemRejected",
            "SystemDoubted",
            "ClosingsHeld",
            "ClientsWaiting",
            "ClientsStuck",
            "ClientsHandedOver",
        ),
    ]
    moment: Annotated[Moment | None, msgspec.Meta(description="For Restored: the backup's.")] = None
    agent_user_id: Annotated[UUID | None, msgspec.Meta(description="Whom it is about.")] = None
    count: Annotated[int | None, msgspec.Meta(description="Of processes, things or accounts.")] = (
        None
    )
    card_id: Annotated[UUID | None, msgspec.Meta(description="Whose accounts it is about.")] = None

    @classmethod
    def to(
        cls,
        user_ids: Iterable[UUID],
        kind: str,
        company_id: UUID | None,
        moment: datetime | None = None,
        *,
        agent_user_id: UUID | None = None,
        count: int | None = None,
        card_id: UUID | None = None,
    ) -> "list[Event]":
        return [
            cls(
                uuid4(), user_id, company_id, kind, moment, agent_user_id, count, card_id, version=1
            )
            for user_id in user_ids
        ]
