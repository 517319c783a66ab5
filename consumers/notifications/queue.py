"""Which message goes next.

A dismissal or a pause goes before other news, and news before invitations. Within a rank the
agencies take turns, and one person's messages keep their order.
"""

from datetime import datetime, time, timedelta
from uuid import UUID
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import Case, Exists, Min, OuterRef, Q, QuerySet, When
from django.db.models.functions import Now

from consumers.notifications.models import Channel, Delivery, Notification, Rank, Turn
from memberships import queries as identity
from memberships.vocabulary import DeliveryStatus
from outbox import db
from outbox.db import NO_AGENCY

_last_turns = dict.fromkeys(Rank, NO_AGENCY)
_EXITS = ("excluded", "parted", "left", "quit", "ended")
_SCHEDULED, _CANCELLED = ("scheduled", "parting"), ("cancelled", "not_parting", "still_resigning")
_RESIGNING = ("resigning", "resigning_anew")
_OUTDATED_BY = {
    **dict.fromkeys([*_SCHEDULED, "blocked"], (*_SCHEDULED, *_CANCELLED, *_EXITS)),
    **dict.fromkeys(_CANCELLED, (*_SCHEDULED, *_EXITS)),
    **dict.fromkeys(_RESIGNING, (*_RESIGNING, "staying", *_EXITS)),
    "staying": (*_RESIGNING, *_EXITS),
    "paused": ("resumed", "paused_until", *_EXITS),
    "paused_until": ("resumed", "paused", "paused_until", *_EXITS),
    "resumed": ("paused", "paused_until", *_EXITS),
    "excluded": ("joined",),
    "parted": ("joined",),
}


def due_now() -> QuerySet[Delivery]:
    return _due(Now())


def claim(lease: timedelta) -> Delivery | None:
    """Take the next due delivery and count an attempt at it, or return None if none is due.

    The lease keeps other senders from taking it, and runs out if this sender dies.
    """
    if not due_now().exists():
        return None
    with db.worker_transaction():
        db.lock("notifications.claim")
        now = db.now()
        for rank in Rank:
            due = _due(now).filter(rank=rank).select_related("notification")
            while delivery := db.next_in_turn(due, _last_turns[rank], "attempt_at", "id"):
                _last_turns[rank] = delivery.company_id
                if not _spend_daily_limit(delivery, now):
                    continue
                delivery.attempts, delivery.attempt_at = delivery.attempts + 1, now + lease
                stored = Delivery.objects.filter(id=delivery.id)  # It may have been erased.
                if stored.update(attempts=delivery.attempts, attempt_at=delivery.attempt_at):
                    return delivery
    return None


def is_outdated(delivery: Delivery) -> bool:
    """Return whether later news to the same reader, of the same agent and agency, supersedes it."""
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
    """Return the time since which the oldest queued message has waited, or None.

    A message that is not yet due for its first attempt, such as an invitation postponed to the next
    day, does not count.
    """
    waiting = _queued().filter(Q(attempt_at__lte=Now()) | Q(attempts__gt=0))
    since = Case(When(attempts=0, then="attempt_at"), default="notification__created_at")
    return waiting.aggregate(since=Min(since))["since"]


def _queued() -> QuerySet[Delivery]:
    return Delivery.objects.filter(status=DeliveryStatus.QUEUED)


def _due(now: datetime | Now) -> QuerySet[Delivery]:
    ahead = _queued().filter(
        Q(attempt_at__lte=now) | Q(attempts__gt=0),
        lane=OuterRef("lane"),
        channel=OuterRef("channel"),
        id__lt=OuterRef("id"),
    )
    return _queued().filter(~Exists(ahead), attempt_at__lte=now)


def _spend_daily_limit(delivery: Delivery, now: datetime) -> bool:
    """Count an invitation's SMS against the agency's daily limit, and return whether it may go.

    At the limit, all the agency's untried invitation SMS are postponed to the next day. Other
    messages and retries always may go.
    """
    alike = Q(rank=Rank.INVITATION, channel=Channel.SMS, attempts=0)
    if (delivery.rank, delivery.channel, delivery.attempts) != (Rank.INVITATION, Channel.SMS, 0):
        return True
    zone = _zone(company_id := delivery.company_id)
    today = now.astimezone(zone).date()
    sent = Turn.objects.filter(company_id=company_id, day=today).first()
    if (count := sent.invitations if sent else 0) >= settings.PIN_AGENCY_SMS_PER_DAY:
        tomorrow = datetime.combine(today + timedelta(days=1), time(), zone)
        _queued().filter(alike, company_id=company_id).update(attempt_at=tomorrow)
        return False
    Turn(company_id, now, today, count + 1).save()
    return True


def _zone(company_id: UUID) -> ZoneInfo:
    agency = identity.agencies([company_id]).get(company_id)
    return ZoneInfo(agency.time_zone if agency else "UTC")
