"""Which message goes next.

A dismissal or a pause goes before other news, and news before invitations. Within a rank the
agencies take turns, and one person's messages keep their order.
"""

from datetime import UTC, date, datetime, time, timedelta
from uuid import UUID
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import Case, Exists, Min, OuterRef, Q, QuerySet, When
from django.db.models.functions import Now

from consumers.notifications.models import Channel, Delivery, Notification, Rank, Turn
from memberships import queries as identity
from memberships.vocabulary import DeliveryStatus
from outbox import db

_NEVER = datetime.min.replace(tzinfo=UTC)
_EXITS = ("excluded", "parted", "left", "ended")
_SCHEDULED, _CANCELLED = ("scheduled", "parting"), ("cancelled", "not_parting")
_OUTDATED_BY = {
    **dict.fromkeys([*_SCHEDULED, "blocked"], (*_CANCELLED, *_EXITS)),
    **dict.fromkeys(_CANCELLED, (*_SCHEDULED, *_EXITS)),
    "resigning": ("staying", *_EXITS),
    "staying": ("resigning", *_EXITS),
    "paused": ("resumed", "paused_until", *_EXITS),
    "paused_until": ("resumed", "paused", "paused_until", *_EXITS),
    "resumed": ("paused", "paused_until", *_EXITS),
    "excluded": ("joined",),
    "parted": ("joined",),
}


def claim(lease: timedelta) -> Delivery | None:
    """The lease keeps other senders off it, and runs out if this one dies."""
    if not _queued().filter(attempt_at__lte=Now()).exists():
        return None
    with db.worker_transaction():
        db.lock("notifications.claim")
        now = db.now()
        heads = list(_due(now).values_list("rank", "company_id").annotate(Min("id")))
        turns = Turn.objects.in_bulk([company_id for _rank, company_id, _id in heads])
        heads.sort(key=lambda head: (head[0], turns[head[1]].at if head[1] in turns else _NEVER))
        for _rank, company_id, id_ in heads:
            delivery = Delivery.objects.select_related("notification").filter(id=id_).first()
            turn = turns.get(company_id) or Turn(company_id, now, date.min, 0)
            if delivery and _take_turn(turn, delivery, now):
                delivery.attempts, delivery.attempt_at = delivery.attempts + 1, now + lease
                claimed = {"attempts": delivery.attempts, "attempt_at": delivery.attempt_at}
                if Delivery.objects.filter(id=id_).update(**claimed):  # Else it has been erased.
                    return delivery
    return None


def is_outdated(delivery: Delivery) -> bool:
    """Whether later news for the same reader, about the same person and agency, has undone it."""
    notice = delivery.notification
    reader, _dot, news = notice.template.partition(".")
    if news not in _OUTDATED_BY:
        return False
    is_later = Q(created_at__gt=notice.created_at)
    is_later |= Q(created_at=notice.created_at, deliveries__id__gt=delivery.id)
    return Notification.objects.filter(
        is_later,
        ~Q(id=notice.id),
        recipient_id=notice.recipient_id,
        company_id=notice.company_id,
        agent_user_id=notice.agent_user_id,
        created_at__lte=Now(),
        template__in=[f"{reader}.{later}" for later in _OUTDATED_BY[news]],
    ).exists()


def oldest_waiting() -> datetime | None:
    """Not counting what waits for its own moment, or for the next day."""
    waiting = _queued().filter(Q(attempt_at__lte=Now()) | Q(attempts__gt=0))
    since = Case(When(attempts=0, then="attempt_at"), default="notification__created_at")
    return waiting.aggregate(since=Min(since))["since"]


def _queued() -> QuerySet[Delivery]:
    return Delivery.objects.filter(status=DeliveryStatus.QUEUED)


def _due(now: datetime) -> QuerySet[Delivery]:
    ahead = _queued().filter(
        Q(attempt_at__lte=now) | Q(attempts__gt=0),
        lane=OuterRef("lane"),
        channel=OuterRef("channel"),
        id__lt=OuterRef("id"),
    )
    return _queued().filter(~Exists(ahead), attempt_at__lte=now)


def _take_turn(turn: Turn, delivery: Delivery, now: datetime) -> bool:
    """False if the agency has sent its day's invitations. The rest then wait for the next day."""
    if (delivery.rank, delivery.channel, delivery.attempts) == (Rank.INVITATION, Channel.SMS, 0):
        zone = _zone(turn.company_id)
        if turn.day != (today := now.astimezone(zone).date()):
            turn.day, turn.invitations = today, 0
        if turn.invitations >= settings.PIN_AGENCY_SMS_PER_DAY:
            tomorrow = datetime.combine(today + timedelta(days=1), time(), zone)
            alike = {"rank": Rank.INVITATION, "channel": Channel.SMS, "attempts": 0}
            _queued().filter(**alike, company_id=turn.company_id).update(attempt_at=tomorrow)
            return False
        turn.invitations += 1
    turn.at = now
    turn.save()
    return True


def _zone(company_id: UUID) -> ZoneInfo:
    agency = identity.agencies([company_id]).get(company_id)
    return ZoneInfo(agency.time_zone if agency else "UTC")
