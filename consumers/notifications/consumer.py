from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID, uuid5

from django.db.models.functions import Now

from consumers.contracts import LedgerEntryMade, ReassignmentNeeded
from consumers.definition import Consumer, Subscription
from consumers.notifications import pacing
from consumers.notifications.models import Channel, Delivery, Notification, Rank
from consumers.notifications.queue import oldest_waiting
from consumers.notifications.texts import INVITATION, TEXTS
from memberships import queries as identity
from memberships.contracts import (
    InvitationChanged,
    MembershipChanged,
    NoticeRaised,
    PauseChanged,
    PostingChanged,
    ResignationChanged,
    TerminationChanged,
)
from memberships.vocabulary import (
    WHOLE_AGENCY_ROLES,
    DeliveryStatus,
    InvitationStatus,
    LeaveReason,
    MembershipStatus,
    PauseStatus,
    PostingCause,
    Role,
)
from outbox import db
from outbox.db import NO_AGENCY

Notice = dict[str, Any]
AboutAgent = MembershipChanged | TerminationChanged | ResignationChanged | PauseChanged

_EXITS: dict[str | None, str] = {LeaveReason.SELF_LEAVE: "left", LeaveReason.EXCLUDED: "excluded"}
_IF_AGREED = {"scheduled": "parting", "cancelled": "not_parting"}
_OF_RESIGNATIONS = {"Scheduled": "resigning", "Cancelled": "staying"}
_OF_PAYMENTS = {"Payment": "agent.paid", "CancelledPayment": "agent.not_paid"}
_NEWS_FOR = timedelta(days=1)
_LOST_ACCESS = (
    "agent.excluded",
    "agent.parted",
    "agent.paused",
    "agent.paused_until",
    "notice.AccountsToClose",
)


def tell_of_memberships(events: list[MembershipChanged]) -> None:
    now = db.now()
    heads = _readers(events)
    # Another producer may move or withdraw an exit that it dated in the future.
    latest = {event.membership_id: event for event in events}
    if revised := [event.membership_id for event in events if event.version > 2]:
        Notification.objects.filter(created_at__gt=Now(), membership_id__in=revised).delete()
    agreed = identity.agreed_exits([e.membership_id for e in events if e.ends_at])
    by_choice = [e.membership_id for e in events if e.reason == LeaveReason.SELF_LEAVE]
    foreseen = identity.termination_moments(by_choice) if by_choice else {}
    notices: list[Notice] = []
    for event in events:
        at = max(now, event.ends_at or now)
        if event.status == MembershipStatus.ACTIVE:
            news = "joined"
        elif event.ends_at and (at == now or latest[event.membership_id] is event):
            news = "parted" if event.membership_id in agreed else _EXITS.get(event.reason, "ended")
        else:
            continue
        is_sudden = news == "left" and at == now and event.membership_id not in foreseen
        to_heads = "quit" if is_sudden else news
        notices += _to_agent_and(heads(event), news, event.membership_id, event, at, to_heads)
    _send(notices)


def tell_of_terminations(events: list[TerminationChanged]) -> None:
    now, heads, managers = db.now(), _readers(events), _readers(events, WHOLE_AGENCY_ROLES)
    on_notice = identity.notice_moments(
        [e.membership_id for e in events if e.status == "Cancelled"]
    )
    notices: list[Notice] = []
    for event in events:
        news, about = event.status.lower(), uuid5(event.termination_id, str(event.version))
        if news == "cancelled" and (leaves_at := on_notice.get(event.membership_id)):
            told = _to_agent_and(heads(event), "still_resigning", about, event, now)
            notices += [notice | {"effective_at": leaves_at} for notice in told]
        elif news in _IF_AGREED:
            news = _IF_AGREED[news] if event.by_agreement else news
            notices += _to_agent_and(heads(event), news, about, event, now)
        elif news == "blocked":
            notices += _to_agent_and(managers(event), news, about, event, now)
    _send(notices)


def tell_of_resignations(events: list[ResignationChanged]) -> None:
    now, managers = db.now(), _readers(events, WHOLE_AGENCY_ROLES)
    notices: list[Notice] = []
    for event in events:
        if news := _OF_RESIGNATIONS.get(event.status):
            about = uuid5(event.resignation_id, str(event.version))
            to_managers = "resigning_anew" if news == "resigning" and event.version > 1 else news
            notices += _to_agent_and(managers(event), news, about, event, now, to_managers)
    _send(notices)


def tell_of_pauses(events: list[PauseChanged]) -> None:
    now, heads = db.now(), _readers(events)
    notices: list[Notice] = []
    for event in events:
        if event.status == PauseStatus.PAUSED:
            news = "paused_until" if event.until else "paused"
        elif event.status in (PauseStatus.RESUMED, PauseStatus.EXPIRED):
            news = "resumed"
        else:
            continue
        about = uuid5(event.pause_id, str(event.version))
        told = _to_agent_and(heads(event), news, about, event, now)
        unaware = event.agent_user_id if event.cut_off else None
        notices += [notice for notice in told if notice["recipient_id"] != unaware]
    _send(notices)


def tell_of_transfers(events: list[PostingChanged]) -> None:
    """Notify the agent and the office's heads of a transfer, or of a removal from an office.

    A posting that a join began, or an exit ended, is covered by the notice of that join or exit.
    """
    now, heads = db.now(), identity.office_heads(event.company_id for event in events)
    notices: list[Notice] = []
    for event in events:
        if event.until is None and event.began_by == PostingCause.TRANSFER:
            to_agent, to_heads = "agent.transferred", "manager.transferred_in"
        elif (
            event.ended_by in (PostingCause.TRANSFER, PostingCause.REMOVAL)
            and event.until != event.since
        ):
            is_removal = event.ended_by == PostingCause.REMOVAL
            to_agent, to_heads = "agent.unposted" * is_removal, "manager.transferred_out"
        else:
            continue
        readers = dict.fromkeys(heads.get(event.office_id, []), to_heads) | {
            event.agent_user_id: to_agent
        }
        about = {
            "agent_user_id": event.agent_user_id,
            "office_id": event.office_id,
            "membership_id": None if event.until else event.membership_id,
        }
        notices += [
            _notice(template, event.posting_id, reader_id, event.company_id, now, **about)
            for reader_id, template in readers.items()
            if template
        ]
    _send(notices)


def tell_of_invitations(events: list[InvitationChanged]) -> None:
    now = db.now()
    sent = [event for event in events if event.status == InvitationStatus.PENDING]
    invitees = identity.invitees([event.invitation_id for event in sent])
    agreed = identity.agreed_exits(
        [
            each.reinstated_membership_id
            for each in invitees.values()
            if each.reinstated_membership_id
        ]
    )
    _send(
        _notice(
            _kind_of_invitation(event, invitees[event.invitation_id], agreed),
            uuid5(event.invitation_id, str(event.version)),
            invitees[event.invitation_id].user_id,
            event.company_id,
            now,
            invitation_id=event.invitation_id,
        )
        for event in sent
        if event.invitation_id in invitees
    )
    declined = [event for event in events if event.status == InvitationStatus.DECLINED]
    if not declined:
        return
    heads = identity.manager_ids({event.company_id for event in declined})
    of_offices = identity.office_heads(heads)
    offices = identity.invited_offices([event.invitation_id for event in declined])
    _send(
        _notice(
            "manager.declined",
            event.invitation_id,
            head_id,
            event.company_id,
            now,
            invitation_id=event.invitation_id,
        )
        for event in declined
        for head_id in heads[event.company_id]
        + of_offices.get(offices.get(event.invitation_id), [])
    )


def tell_of_reassignments(events: list[ReassignmentNeeded]) -> None:
    now = db.now()
    _send(
        _notice(
            "manager.reassign",
            event.request_id,
            event.head_user_id,
            event.company_id,
            now,
            agent_user_id=event.agent_user_id,
            count=event.process_count,
        )
        for event in events
    )


def tell_of_payments(events: list[LedgerEntryMade]) -> None:
    """Notify agents of payments and cancelled payments.

    Entries over a day old are skipped. The topic holds such entries when this context first reads
    it.
    """
    now = db.now()
    _send(
        _notice(
            _OF_PAYMENTS[event.kind],
            event.entry_id,
            event.agent_user_id,
            event.company_id,
            now,
            amount=abs(event.amount),
        )
        for event in events
        if event.kind in _OF_PAYMENTS and event.at > now - _NEWS_FOR
    )


def tell_of_notices(events: list[NoticeRaised]) -> None:
    now = db.now()
    notices = [
        _notice(
            f"notice.{event.kind}",
            event.notice_id,
            event.user_id,
            event.company_id or NO_AGENCY,
            now,
            effective_at=event.moment,
            agent_user_id=event.agent_user_id,
            count=event.count,
            card_id=event.card_id,
        )
        for event in events
        if f"notice.{event.kind}" in TEXTS
    ]
    _send(pacing.spread_out(notices, now))


def _readers(
    events: Sequence[AboutAgent], roles: Collection[str] = (Role.HEAD,)
) -> Callable[[AboutAgent], list[UUID]]:
    """Return a function that gives the ids of the managers to notify of an event.

    They are the agency's managers with these roles, and the heads of the agent's office.
    """
    managers = identity.manager_ids({event.company_id for event in events}, roles)
    own = identity.heads_over((event.company_id, event.agent_user_id) for event in events)
    return lambda e: managers[e.company_id] + own.get((e.company_id, e.agent_user_id), [])


def _kind_of_invitation(
    event: InvitationChanged, invitee: identity.Invitee, agreed: set[UUID]
) -> str:
    if invitee.reinstated_membership_id not in (None, *agreed):
        return "agent.reinstated"
    if invitee.is_on_team:
        return "agent.asked_to_sign_in"
    return "agent.invited" if event.role == Role.AGENT else "manager.invited"


def _to_agent_and(
    manager_ids: list[UUID],
    news: str,
    about: UUID,
    event: AboutAgent,
    at: datetime,
    to_managers: str = "",
) -> list[Notice]:
    readers = dict.fromkeys(manager_ids, f"manager.{to_managers or news}")
    readers[event.agent_user_id] = f"agent.{news}"
    return [
        _notice(
            template,
            about,
            reader_id,
            event.company_id,
            at,
            agent_user_id=event.agent_user_id,
            membership_id=None if isinstance(event, PauseChanged) else event.membership_id,
            effective_at=event.until if isinstance(event, PauseChanged) else event.effective_at,
        )
        for reader_id, template in readers.items()
        if template in TEXTS
    ]


def _notice(
    template: str,
    about: UUID,
    reader_id: UUID | None,
    company_id: UUID,
    at: datetime,
    **more: Any,
) -> Notice:
    return {
        "id": uuid5(about, f"{template} {reader_id}"),
        "recipient_id": reader_id,
        "kind": TEXTS[template].kind,
        "template": template,
        "company_id": company_id,
        "created_at": at,
        **more,
    }


def _send(notices: Iterable[Notice]) -> None:
    """Store the notices and queue their deliveries. Nothing is sent inside this transaction."""
    by_id = {notice["id"]: notice for notice in notices}
    stored = db.insert(Notification, list(by_id.values()), "ON CONFLICT DO NOTHING RETURNING id")
    new = [by_id[row[0]] for row in stored]
    readers = identity.contacts({notice["recipient_id"] for notice in new} - {None})
    deliveries = []
    with_email = {id_ for id_, reader in readers.items() if reader.email}
    quiet = pacing.lately_mailed([each for each in new if each["recipient_id"] in with_email])
    for notice in new:
        reader, is_invitation = readers.get(notice["recipient_id"]), notice["kind"] == INVITATION
        wanted = {
            Channel.SMS: TEXTS[notice["template"]].by_sms and (reader or is_invitation),
            Channel.EMAIL: reader and reader.email and notice["id"] not in quiet,
        }
        deliveries += [
            {
                "notification_id": notice["id"],
                "channel": channel,
                "status": DeliveryStatus.QUEUED,
                "attempt_at": notice["created_at"],
                "company_id": notice["company_id"],
                "rank": _rank(notice),
                "lane": notice["invitation_id" if is_invitation else "recipient_id"],
            }
            for channel, is_wanted in wanted.items()
            if is_wanted
        ]
    db.insert(Delivery, deliveries)


def _rank(notice: Notice) -> int:
    if notice["kind"] == INVITATION:
        return Rank.INVITATION
    return Rank.LOST_ACCESS if notice["template"] in _LOST_ACCESS else Rank.NEWS


CONSUMER = Consumer(
    "notifications",
    [
        Subscription(MembershipChanged, tell_of_memberships, skips_backfill=True),
        Subscription(TerminationChanged, tell_of_terminations, skips_backfill=True),
        Subscription(ResignationChanged, tell_of_resignations, skips_backfill=True),
        Subscription(PauseChanged, tell_of_pauses, skips_backfill=True),
        Subscription(PostingChanged, tell_of_transfers, skips_backfill=True),
        Subscription(InvitationChanged, tell_of_invitations, skips_backfill=True),
        Subscription(ReassignmentNeeded, tell_of_reassignments),
        Subscription(LedgerEntryMade, tell_of_payments, skips_backfill=True),
        Subscription(NoticeRaised, tell_of_notices),
    ],
    sender=("delivery", oldest_waiting),
)
