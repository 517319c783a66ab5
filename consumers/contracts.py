"""The payloads that the contexts publish. They live here since no context imports another."""

from decimal import Decimal
from typing import Annotated
from uuid import UUID

import msgspec

from memberships.contracts import Moment, known
from outbox.contract import Event


class Member(msgspec.Struct, frozen=True, rename="pascal"):
    agent_user_id: UUID
    role: Annotated[str, known("Executor", "Responsible", "CoAgent", "Assistant", "Lawyer")]
    membership_id: UUID | None


class ParticipantsChanged(Event, frozen=True):
    key_field = aggregate_field = "process_id"

    process_id: UUID
    company_id: UUID
    participants: tuple[Member, ...]
    changed_at: Moment


class DealMembersChanged(ParticipantsChanged, frozen=True):
    """Everyone who takes part in a deal, after a change."""

    topic = "pin.crm.deal-members-changed.v1"


class LeadParticipantsChanged(ParticipantsChanged, frozen=True):
    """Everyone who takes part in a lead, after a change."""

    topic = "pin.crm.lead-participants-changed.v1"


class FixationParticipantsChanged(ParticipantsChanged, frozen=True):
    """Everyone who takes part in a fixation, after a change."""

    topic = "pin.crm.fixation-participants-changed.v1"


PARTICIPANTS_CHANGED: dict[str, type[ParticipantsChanged]] = {
    "Deal": DealMembersChanged,
    "Lead": LeadParticipantsChanged,
    "Fixation": FixationParticipantsChanged,
}


class DealClosed(Event, frozen=True):
    """A deal was won or lost. MembershipId is null if its Executor had no membership then.

    Undone says that a restore has taken the closing back. The deal may be closed again.
    """

    topic = "pin.crm.deal-closed.v1"
    key_field = aggregate_field = "deal_id"

    deal_id: UUID
    origin_agency_company_id: UUID
    executor_agent_user_id: UUID
    membership_id: UUID | None
    outcome: Annotated[str, known("Won", "Lost", "Undone")]
    commission: Decimal | None
    closed_at: Moment


class ReassignmentNeeded(Event, frozen=True):
    """Someone left with live work still theirs. It was given to a head, to be reassigned."""

    topic = "pin.crm.reassignment-needed.v1"
    key_field = "company_id"
    aggregate_field = "request_id"

    request_id: UUID
    company_id: UUID
    agent_user_id: UUID
    head_user_id: UUID
    process_count: int


class LedgerEntryMade(Event, frozen=True):
    """A manager paid a commission, adjusted it, recorded a refund or cancelled either."""

    topic = "pin.rewards.ledger.v1"
    key_field = "agent_user_id"
    aggregate_field = "entry_id"

    entry_id: UUID
    deal_id: UUID
    agent_user_id: UUID
    company_id: UUID
    kind: Annotated[
        str, known("Payment", "Adjustment", "Refund", "CancelledPayment", "CancelledRefund")
    ]
    amount: Annotated[
        Decimal, msgspec.Meta(description="A refund or a cancelled payment is negative.")
    ]
    at: Moment
