from dataclasses import replace
from datetime import datetime
from typing import Any

import msgspec
from django.db.models import Min, Q
from django.db.models.functions import Greatest, Now

from consumers.definition import Consumer
from consumers.webhooks import operations, receipts, topics
from consumers.webhooks.models import Delivery, Endpoint
from consumers.webhooks.sender import due
from memberships import identifiers
from memberships import queries as identity
from memberships.contracts import UserChanged
from memberships.events.agency_events import agency_of
from outbox import db
from outbox.contract import without_unrecorded
from outbox.envelopes import Envelope
from outbox.polling import Timer


def queue(messages: list[Envelope]) -> None:
    """Queue a delivery of each message for every endpoint that subscribes to it.

    Nothing is sent inside this transaction. Deliveries are queued for a stopped endpoint too.
    """
    if not Endpoint.objects.exists():
        return
    messages = _without_erased_ids(messages)
    agencies = [agency_of(message.value) for message in messages]
    theirs = Q(company_id=None) | Q(company_id__in=set(agencies) - {None})
    endpoints, now = list(Endpoint.objects.filter(theirs, expired_at=None)), db.now()
    rows: list[dict[str, Any]] = []
    for message, agency in zip(messages, agencies, strict=True):
        at = msgspec.convert(message.headers.get("OccurredAt", now), datetime)
        is_backfill = message.headers.get("Backfill") == "true"
        rows += [
            {
                "endpoint_id": endpoint.id,
                "message_id": message.message_id,
                "topic": message.topic,
                "lane": Delivery.lane_of(message.topic, message.key),
                "body": operations.body(message.topic, at, message.value, backfill=is_backfill),
            }
            for endpoint in endpoints
            if message.topic in endpoint.topics
            and endpoint.company_id in (None, agency)
            and endpoint.created_at <= at <= (endpoint.closed_at or at)
        ]
    db.insert(Delivery, rows)


def _without_erased_ids(messages: list[Envelope]) -> list[Envelope]:
    """Return the messages with the external ids of erased users blanked.

    Kafka still has the events from before an erasure, and this consumer may be behind.
    """
    about = {m.key for m in messages if m.topic == UserChanged.topic}
    ids = identifiers.ids_in(b" ".join(about).decode(errors="replace"))
    erased = {str(id_).encode() for id_ in identity.erased_among(ids)} if ids else ()
    return [
        replace(m, value=without_unrecorded(m.topic, m.value.decode()).encode())
        if m.key in erased
        else m
        for m in messages
    ]


def oldest_waiting() -> datetime | None:
    """Return when the longest-waiting delivery that could be sent now fell due.

    Delays caused by an endpoint's own failures are left out, since its owners must fix those.
    """
    works = {"endpoint__is_stopped": False, "endpoint__switched_off_at": None}
    waiting = due().filter(**works, endpoint__rests_until__lte=Now())
    return waiting.aggregate(since=Min(Greatest("attempt_at", "endpoint__rests_until")))["since"]


CONSUMER = Consumer(
    "webhooks",
    [],
    timers=[
        Timer(operations.follow_makers, Endpoint.objects.all),
        Timer(operations.delete_wound_up, operations.wound_up),
    ],
    relayed=topics.offered(to_agency=False),
    relay=queue,
    sender=("webhook_sender", oldest_waiting),
    receivers=receipts.receivers,
)
