"""Domain events, and the one place that turns them into audit rows and integration events."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID, uuid4

from django.utils.crypto import salted_hmac

from memberships import audit
from memberships.audit import Action
from memberships.contracts import (
    AccessChanged,
    CardExit,
    CompanyChanged,
    CredentialChanged,
    HeldRole,
    InvitationChanged,
    MembershipChanged,
    PauseChanged,
    PostingChanged,
    ResignationChanged,
    TerminationChanged,
    UserChanged,
)
from memberships.events import receipts
from memberships.models import (
    AuditEntry,
    Card,
    Company,
    Invitation,
    Membership,
    Pause,
    Posting,
    Resignation,
    ScheduledExit,
    User,
)
from memberships.vocabulary import Credential, InvitationStatus, LeaveReason, PauseStatus, Scope
from outbox.contract import Event
from outbox.enqueue import enqueue

Grant = tuple[str, UUID | None]
"""A role, and the company that it is held in."""
Headships = Mapping[Grant, Sequence[UUID]]
"""The offices of each role that has any."""


@dataclass(frozen=True)
class AgentJoinedAgencyEvent:
    membership: Membership


@dataclass(frozen=True)
class AgentLeftAgencyEvent:
    membership: Membership
    note: str = ""
    actor_id: UUID | None = None
    """The user who carried out the exit, if that is not the one who decided it."""
    by_agreement: bool = False


@dataclass(frozen=True)
class MembershipImportedEvent:
    membership: Membership


@dataclass(frozen=True)
class InvitationChangedEvent:
    invitation: Invitation


@dataclass(frozen=True)
class ScheduleChangedEvent:
    schedule: ScheduledExit
    status: str
    actor_id: UUID | None


@dataclass(frozen=True)
class PauseChangedEvent:
    pause: Pause
    actor_id: UUID | None


DomainEvent = (
    AgentJoinedAgencyEvent
    | AgentLeftAgencyEvent
    | MembershipImportedEvent
    | InvitationChangedEvent
    | ScheduleChangedEvent
    | PauseChangedEvent
)
Fact = DomainEvent | Event | AuditEntry
"""Anything that `record` accepts: a domain event, an integration event or an audit entry."""


def record(*facts: Fact, at: datetime, backfill: bool = False) -> None:
    """Write the audit entries and outbox events for these facts, and a receipt for each exit.

    It takes the same few statements however many facts there are.
    """
    halves = [half for fact in facts for half in _expand(fact, at)]
    audit.write(*(half for half in halves if not isinstance(half, Event)))
    enqueue((half for half in halves if isinstance(half, Event)), at=at, backfill=backfill)
    receipts.expect([f.membership for f in facts if isinstance(f, AgentLeftAgencyEvent)], at)


_INVITATION_ACTIONS: dict[str, Action] = {
    InvitationStatus.PENDING: Action.RESENT,
    InvitationStatus.ACCEPTED: Action.ACCEPTED,
    InvitationStatus.DECLINED: Action.DECLINED,
    InvitationStatus.REVOKED: Action.REVOKED,
    InvitationStatus.EXPIRED: Action.EXPIRED,
}
# "Superseded" and "Done" have no action, since the exit has an audit entry of its own.
_TERMINATION_ACTIONS = {
    "Scheduled": Action.SCHEDULED,
    "Blocked": Action.SCHEDULE_BLOCKED,
    "Cancelled": Action.SCHEDULE_CANCELLED,
}
_RESIGNATION_ACTIONS = {"Scheduled": Action.NOTICE_GIVEN, "Cancelled": Action.NOTICE_WITHDRAWN}


def _expand(fact: Fact, at: datetime) -> list[Event | AuditEntry]:
    def about(
        membership: Membership, action: Action, actor_id: UUID | None, **data: Any
    ) -> AuditEntry:
        return audit.entry(
            action,
            at=at,
            actor_id=actor_id,
            subject_id=membership.agent_user_id,
            company_id=membership.company_id,
            membershipId=membership.id,
            **data,
        )

    match fact:
        case AgentJoinedAgencyEvent(joined):
            return [about(joined, Action.JOINED, joined.created_by_user_id), snapshot(joined)]
        case AgentLeftAgencyEvent(left, note, actor_id, by_agreement):
            action = Action.AGREED if by_agreement else Action.TERMINATED
            action = Action.LEFT if left.leave_reason == LeaveReason.SELF_LEAVE else action
            why = why_left(left.card)
            entry = about(left, action, actor_id or left.updated_by_user_id, note=note, **why)
            return [entry, snapshot(left)]
        case MembershipImportedEvent(imported):
            return [about(imported, Action.IMPORTED, None), snapshot(imported)]
        case InvitationChangedEvent(invitation):
            return _invitation_changed(invitation, at)
        case ScheduleChangedEvent(schedule, status, actor_id):
            event = schedule_snapshot(schedule, status)
            if (told := _schedule_action(schedule, status)) is None:
                return [event]
            data: dict[str, Any] = {"effectiveAt": schedule.effective_at}
            if not isinstance(schedule, Resignation):
                data["note"] = schedule.note if status == "Scheduled" else ""
            return [about(schedule.membership, told, actor_id, **data), event]
        case PauseChangedEvent(pause, actor_id):
            return _pause_changed(pause, actor_id, at)
    return [fact]


def _schedule_action(schedule: ScheduledExit, status: str) -> Action | None:
    if isinstance(schedule, Resignation):
        return _RESIGNATION_ACTIONS.get(status)
    is_agreed = schedule.by_agreement and status == "Scheduled"
    return Action.AGREED_FOR_LATER if is_agreed else _TERMINATION_ACTIONS.get(status)


def _pause_changed(pause: Pause, actor_id: UUID | None, at: datetime) -> list[Event | AuditEntry]:
    if pause.status == PauseStatus.ENDED_BY_EXIT:  # The exit's own entry tells of it.
        return [pause_snapshot(pause)]
    action, data = Action.PAUSE_EXPIRED, dict[str, Any]()
    if pause.status == PauseStatus.PAUSED:
        action = Action.PAUSED_UNTIL if pause.until else Action.PAUSED
        if pause.version > 1:
            action = Action.PAUSE_MOVED if pause.until else Action.PAUSE_UNBOUNDED
        action = Action.CUT_OFF if pause.is_cut_off else action
        data = {"until": pause.until, "note": pause.note}
    elif pause.status == PauseStatus.RESUMED:
        action = Action.RESUMED
    entry = audit.entry(
        action,
        at=at,
        actor_id=actor_id,
        subject_id=pause.user_id,
        company_id=pause.company_id,
        **data,
    )
    return [entry, pause_snapshot(pause)]


def _invitation_changed(invitation: Invitation, at: datetime) -> list[Event | AuditEntry]:
    action = Action.INVITED if invitation.version == 1 else _INVITATION_ACTIONS[invitation.status]
    return [
        audit.entry(
            action,
            at=at,
            # Managers read this log, and must not learn whose account declined.
            actor_id=None if action == Action.DECLINED else invitation.updated_by_user_id,
            company_id=invitation.company_id,
            invitationId=invitation.id,
            phone=invitation.phone,
            role=invitation.role,
        ),
        invitation_snapshot(invitation),
    ]


def invitation_snapshot(sent: Invitation) -> InvitationChanged:
    return InvitationChanged(
        sent.id, sent.company_id, sent.role, sent.status, sent.expires_at, version=sent.version
    )


def snapshot(membership: Membership) -> MembershipChanged:
    return MembershipChanged(
        membership_id=membership.id,
        agent_user_id=membership.agent_user_id,
        company_id=membership.company_id,
        status=membership.status,
        joined_at=membership.joined_at,
        left_at=membership.left_at,
        reason=membership.leave_reason,
        effective_at=membership.left_at,
        invitation_id=membership.invitation_id,
        version=membership.version,
    )


def schedule_snapshot(schedule: ScheduledExit, status: str) -> Event:
    period = schedule.membership
    ids = schedule.id, period.id, period.agent_user_id, period.company_id
    if isinstance(schedule, Resignation):
        return ResignationChanged(*ids, status, schedule.effective_at, version=schedule.version)
    return TerminationChanged(
        *ids, status, schedule.effective_at, schedule.by_agreement, version=schedule.version
    )


def user_snapshot(user: User) -> UserChanged:
    erased = user.erased_at is not None
    return UserChanged(
        user.id,
        user.type,
        user.status,
        user.company_id,
        erased,
        user.external_id,
        version=user.version,
    )


def account_known(kind: Credential, user: User) -> CredentialChanged:
    """Return an event with the hashes that identify the account, in case a restore loses it."""
    return CredentialChanged.of(kind, user.id, *hashes_of(user))


def company_known(company: Company) -> CredentialChanged:
    """Return an event with the hash that identifies the agency, in case a restore loses it."""
    known = _hashed("agency's id", company.external_id)
    return CredentialChanged.of(Credential.ACCOUNT, company.id, None, known)


def hashes_of(user: User) -> tuple[str | None, str | None]:
    """Return keyed hashes of the user's phone and external id."""
    return _hashed("account's phone", user.phone), _hashed("account's id", user.external_id)


def _hashed(kind: str, value: str | None) -> str | None:
    return salted_hmac(kind, value, algorithm="sha256").hexdigest() if value else None


def company_changed(company: Company) -> CompanyChanged:
    """Raise the company's version, and return its event. Call this before saving the company."""
    company.version += 1
    return company_snapshot(company)


def company_snapshot(company: Company) -> CompanyChanged:
    is_closed = company.closed_at is not None
    return CompanyChanged(
        company.id,
        company.name,
        company.type,
        company.status,
        is_closed,
        company.external_id,
        version=company.version,
    )


def pause_snapshot(pause: Pause) -> PauseChanged:
    return PauseChanged(
        pause.id,
        pause.user_id,
        pause.company_id,
        pause.status,
        pause.since,
        pause.until,
        pause.ended_at,
        pause.is_cut_off,
        version=pause.version,
    )


def why_left(card: Card) -> dict[str, Any]:
    """Return the card's reason for leaving and do-not-rehire flag, for an exit's audit entry."""
    given = {"leftBecause": card.left_because, "doNotRehire": card.do_not_rehire}
    return {key: value for key, value in given.items() if value}


def card_exit(card: Card, at: datetime) -> CardExit:
    """Return the event that says that the card has ended or, if it is open, its end was undone."""
    status, (_first, last) = (
        "Ended" if card.listed_until else "Undone",
        card.days(card.company.zone),
    )
    ids = uuid4(), card.id, card.company_id
    return CardExit(*ids, status, at, last, card.membership_id, version=1)


def card_taken_back(card: Card, membership_id: UUID | None, at: datetime) -> CardExit:
    ids = uuid4(), card.id, card.company_id
    return CardExit(*ids, "TakenBack", at, None, membership_id, version=1)


def posting_snapshot(posting: Posting) -> PostingChanged:
    """Return the event for a posting, whose card must have an account."""
    card = posting.card
    assert card.membership_id
    assert card.agent_user_id
    return PostingChanged(
        posting.id,
        card.membership_id,
        card.agent_user_id,
        card.company_id,
        posting.office_id,
        posting.since,
        posting.until,
        posting.began_by,
        posting.ended_by or None,
        version=posting.version,
    )


def access_snapshot(user: User, roles: Iterable[Grant], offices: Headships) -> AccessChanged:
    held = tuple(
        HeldRole(role, scope_of(company_id), company_id, tuple(offices.get((role, company_id), ())))
        for role, company_id in sorted(roles, key=lambda grant: (grant[0], str(grant[1])))
    )
    return AccessChanged(
        user.id,
        user.status,
        tuple(each for each in held if each.company_id not in user.withheld_in),
        user.updated_at,
        tuple(user.withheld_in),
        tuple(each for each in held if each.company_id in user.withheld_in),
        version=user.access_version,
    )


def scope_of(company_id: UUID | None) -> str:
    return Scope.ORGANIZATION if company_id else Scope.PLATFORM
