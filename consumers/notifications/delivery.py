"""Sends the queued SMS and e-mails, outside any transaction, at least once."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import translation
from django.utils.translation import gettext as _

from consumers.notifications import queries, queue
from consumers.notifications.models import Channel, Delivery
from consumers.notifications.texts import INVITATION, TEXTS
from memberships import queries as identity
from memberships.errors import Unavailable
from memberships.ports import mail, sms
from memberships.ports.accounts import register
from memberships.vocabulary import DeliveryStatus
from outbox import db

logger = logging.getLogger(__name__)

AT_ONCE = 4
MAX_ATTEMPTS = 8
FIRST_RETRY = timedelta(seconds=30)
LEASE = timedelta(minutes=2)
WAIT_FOR_CLOSINGS, _LOOK_AGAIN = timedelta(minutes=2), timedelta(seconds=1)


class Senders:
    """A pool of threads that send the queued messages.

    The worker's own thread watches the queue. A sending thread holds a database connection only
    while there is work.
    """

    def __init__(self) -> None:
        self._pool, self._is_closing = ThreadPoolExecutor(AT_ONCE), False
        self._running: set[Future[None]] = set()

    def step(self) -> int:
        for ended in [each for each in self._running if each.done()]:
            self._running.remove(ended)
            ended.result()
        if len(self._running) < AT_ONCE and queue.due_now().exists():
            self._running.add(self._pool.submit(self._drain))
        return 0

    def close(self) -> None:
        self._is_closing = True
        self._pool.shutdown()

    def _drain(self) -> None:
        with closing(connection), db.unprepared():
            while not self._is_closing and deliver_next():
                pass


def deliver_next() -> int:
    if (delivery := queue.claim(LEASE)) is None:
        return 0
    stored = Delivery.objects.filter(id=delivery.id)
    if _waits_for_closings(delivery):
        return stored.update(attempts=delivery.attempts - 1, attempt_at=Now() + _LOOK_AGAIN)
    try:
        is_sent = not queue.is_outdated(delivery) and _send(delivery)
        stored.update(status=DeliveryStatus.SENT if is_sent else DeliveryStatus.DROPPED, error="")
    except Exception as error:
        if db.is_transient(error):
            raise
        logger.warning("Delivery %s failed: %s", delivery.id, type(error).__name__)
        gateway = settings.PIN_SMS_URL if delivery.channel == Channel.SMS else settings.EMAIL_URL
        is_final = sms.is_refused_for_good(error) or mail.is_refused_for_good(error)
        gives_up = delivery.attempts >= MAX_ATTEMPTS or is_final or not gateway
        stored.update(
            status=DeliveryStatus.FAILED if gives_up else DeliveryStatus.QUEUED,
            attempt_at=Now() + FIRST_RETRY * 2 ** (delivery.attempts - 1),
            error=str(error.__cause__ or error) or type(error).__name__,
        )
    return 1


def _waits_for_closings(delivery: Delivery) -> bool:
    """Return whether a notice of termination should wait until the leaver's accounts are closed.

    A leaver should not learn of it while they can still get in. It waits for `WAIT_FOR_CLOSINGS` at
    most.
    """
    notice = delivery.notification
    return (
        notice.template in ("agent.excluded", "agent.parted")
        and notice.recipient_id is not None
        and db.now() < notice.created_at + WAIT_FOR_CLOSINGS
        and register().is_closing(notice.company_id, notice.recipient_id)
    )


def retry(deliveries: QuerySet[Delivery]) -> int:
    unsent = deliveries.exclude(status__in=[DeliveryStatus.SENT, DeliveryStatus.DROPPED])
    return unsent.update(status=DeliveryStatus.QUEUED, attempts=0, attempt_at=Now())


def _send(delivery: Delivery) -> bool:
    """Send the SMS or e-mail, and return whether it was sent.

    It is not sent if its invitation has been closed, or if its reader no longer has an address.
    """
    notice: Any = delivery.notification
    # During an upgrade, a newer release made this notice. That release makes the next attempt.
    if notice.template not in TEXTS:
        raise Unavailable("This release cannot word the message.")
    reader = identity.contacts({notice.recipient_id} - {None}).get(notice.recipient_id)
    phone = reader.phone if reader else ""
    if notice.kind == INVITATION:
        invitee = identity.invitees([notice.invitation_id]).get(notice.invitation_id)
        if invitee is None:
            return False
        phone = invitee.phone
    with translation.override(reader.language if reader else settings.PIN_DEFAULT_LANGUAGE):
        queries.add_texts([notice])
        subject = _("News from %s") % settings.PIN_SITE_NAME
    link = queries.link_of(notice)
    text = notice.text if link in notice.text else f"{notice.text} {link}"
    if not phone:  # Its reader has been erased.
        return False
    if delivery.channel == Channel.SMS:
        sms.send(phone, text)
    elif not settings.EMAIL_URL:
        raise Unavailable("EMAIL_URL is not set.")
    elif reader and reader.email:
        mail.send(reader.email, subject, text)
    else:
        return False
    return True


def drop_all() -> None:
    """Drop every unsent message, and keep the events now in the outbox from causing new ones."""
    Delivery.objects.filter(
        status__in=[DeliveryStatus.QUEUED, DeliveryStatus.DEFERRED, DeliveryStatus.FAILED]
    ).update(status=DeliveryStatus.DROPPED)
    db.query(
        "INSERT INTO consumer_inbox (consumer, message_id, received_at)"
        " SELECT 'notifications', message_id, now() FROM outbox_messages ON CONFLICT DO NOTHING"
    )
