"""Recording a batch of attempts, and then retrying, pausing, giving up or switching off."""

import random
from datetime import timedelta

from django.db.models.functions import Now

from consumers.webhooks import operations, receipts
from consumers.webhooks.models import Attempt, Delivery, Endpoint
from outbox import db

FIRST_RETRY, LONGEST_RETRY = timedelta(seconds=5), timedelta(hours=1)
JITTER = 0.2
LONGEST_UNASKED_REST = timedelta(minutes=1)
"""The longest pause in calls to an endpoint that sent no `Retry-After`.

It is short, so that one message that always gets a 502 does not hold the others back.
"""
GIVE_UP_AFTER = timedelta(days=3)


def record(called: Endpoint, attempts: list[Attempt]) -> None:
    with db.worker_transaction():
        stored = Endpoint.objects.filter(id=called.id)
        delivered = [each for each in attempts if each.succeeded]
        news = {"succeeded_at": delivered[-1].at} if delivered else {}
        if not stored.update(leased_until=Now(), **news):
            return  # The endpoint has been deleted.
        sent = Delivery.objects.filter(id__in=[each.delivery_id for each in attempts])
        kept = set(sent.select_for_update(no_key=True).values_list("id", flat=True))
        Attempt.objects.bulk_create(each for each in attempts if each.delivery_id in kept)
        sent.filter(id__in=[each.delivery_id for each in delivered]).update(attempt_at=None)
        receipts.confirm(called, (each.delivery for each in delivered))
        if failed := [each for each in attempts if not each.succeeded]:
            endpoint = stored.get()
            for attempt in failed:
                _retry_later(endpoint, attempt)
            _judge(endpoint, failed)


def _retry_later(endpoint: Endpoint, attempt: Attempt) -> None:
    delivery, asked = attempt.delivery, attempt.retry_after or timedelta()
    delivery.failing_since = delivery.failing_since or attempt.at
    backoff = min(FIRST_RETRY * 2 ** min(delivery.failures, 20), LONGEST_RETRY)
    backoff *= random.uniform(1, 1 + JITTER)
    Delivery.objects.filter(id=delivery.id).update(
        failures=delivery.failures + 1,
        failing_since=delivery.failing_since,
        attempt_at=Now() + max(backoff, asked),
    )
    if attempt.asks_for_rest:
        rest = asked or min(backoff, LONGEST_UNASKED_REST)
        Endpoint.objects.filter(id=endpoint.id).update(rests_until=Now() + rest)


def _judge(endpoint: Endpoint, failed: list[Attempt]) -> None:
    """Switch the endpoint off, or give up on its messages, if the failures call for it.

    A 410 switches it off at once. Otherwise nothing happens until a message has failed for
    `GIVE_UP_AFTER`. While it is unclear whether the endpoint or the message is at fault, both are
    kept.
    """
    starts = {
        each.delivery_id: since
        for each in failed
        if (since := each.delivery.failing_since) and each.at - since > GIVE_UP_AFTER
    }
    took_at = endpoint.succeeded_at
    if any(each.is_gone for each in failed):
        operations.switch_off(endpoint, "WebhookGone")
    elif not starts:
        return
    elif took_at and took_at > max(starts.values()):
        if not endpoint.is_down() or all(each.is_about_message for each in failed):
            operations.give_up(endpoint, list(starts))
    elif (
        took_at
        and len(failed) == 1
        and failed[0].is_about_message
        and not endpoint.given_up().filter(failing_since__gt=took_at).exists()
    ):
        # The endpoint gets few events. Skip this one, and the next will show which is at fault.
        operations.give_up(endpoint, list(starts))
    else:
        operations.switch_off(endpoint)
