"""Sends what is queued, at least once.

Each endpoint's batch has a thread of its own, so a slow one delays no other. Only the worker's own
thread uses the database.
"""

import http.client
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone
from standardwebhooks import Webhook

from consumers.webhooks import operations, outcomes
from consumers.webhooks.models import Attempt, Delivery, Endpoint
from memberships.lib import encryption
from memberships.ports import calling
from outbox import installation

MOST_AT_ONCE = 200
BATCH, BATCH_SECONDS = 200, 2
LEASE = timedelta(seconds=BATCH_SECONDS + 4 * calling.SECONDS)


class Sender:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(MOST_AT_ONCE)
        self._running: dict[Endpoint, Future[list[Attempt]]] = {}

    def step(self) -> int:
        """Record the batches that have ended, start new ones, and return the total of both."""
        ended = [endpoint for endpoint, batch in self._running.items() if batch.done()]
        for endpoint in ended:
            outcomes.record(endpoint, self._running.pop(endpoint).result())
        claimed = self._claim()
        for endpoint in claimed:
            batch = list(due().filter(endpoint=endpoint).order_by("id")[:BATCH])
            self._running[endpoint] = self._pool.submit(_send, endpoint, batch)
        return len(ended) + len(claimed)

    @property
    def is_idle(self) -> bool:
        return not self._running

    def close(self) -> None:
        while self._running:
            endpoint, batch = self._running.popitem()
            outcomes.record(endpoint, batch.result())

    def _claim(self) -> list[Endpoint]:
        """Lease the endpoints that have deliveries due, and return them.

        The lease keeps other senders off an endpoint, and expires if this sender dies.
        """
        free = Endpoint.objects.filter(
            is_stopped=False, switched_off_at=None, leased_until__lte=Now(), rests_until__lte=Now()
        )
        waiting = free.filter(Exists(due().filter(endpoint=OuterRef("pk"))))
        found = [each for each in waiting.order_by("leased_until") if each not in self._running]
        if not found or installation.is_muted():
            return []
        stopped = operations.not_allowed(found)
        return [
            endpoint
            for endpoint in found[: MOST_AT_ONCE - len(self._running)]
            if endpoint.id not in stopped
            and free.filter(id=endpoint.id).update(leased_until=Now() + LEASE)
        ]


def owed() -> QuerySet[Delivery]:
    """Return the working endpoints' deliveries whose time has come.

    This is a cheaper query than `due`, since it includes those held up behind a failed delivery.
    """
    is_on = Q(endpoint__is_stopped=False, endpoint__switched_off_at=None)
    return Delivery.objects.filter(is_on, attempt_at__lte=Now())


def due() -> QuerySet[Delivery]:
    """Return the deliveries that are due, except any behind one in its lane that awaits a retry."""
    ahead = Delivery.objects.filter(
        endpoint=OuterRef("endpoint"),
        lane=OuterRef("lane"),
        id__lt=OuterRef("id"),
        failures__gt=0,
        attempt_at__gt=Now(),
    )
    return Delivery.objects.filter(~Exists(ahead), attempt_at__lte=Now())


def _send(endpoint: Endpoint, batch: list[Delivery]) -> list[Attempt]:
    attempts, failed, stop_at = [], set(), time.monotonic() + BATCH_SECONDS
    encrypted = [endpoint.sealed_secret]
    if endpoint.old_secret_until and endpoint.old_secret_until > timezone.now():
        encrypted.append(endpoint.sealed_old_secret)
    signers = [Webhook(secret) for secret in map(encryption.decrypt, encrypted) if secret]
    for delivery in batch:
        if time.monotonic() > stop_at:
            break
        if delivery.lane not in failed:
            attempts.append(attempt := _attempt(endpoint, delivery, signers))
            if attempt.is_gone or attempt.asks_for_rest:
                break
            if not attempt.succeeded:
                failed.add(delivery.lane)
    return attempts


def _attempt(endpoint: Endpoint, delivery: Delivery, signers: list[Webhook]) -> Attempt:
    attempt, id_ = Attempt(delivery=delivery, at=timezone.now()), str(delivery.message_id)
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "pin-identity",
        "webhook-id": id_,
        "webhook-timestamp": str(int(attempt.at.timestamp())),
        "webhook-signature": " ".join(
            each.sign(id_, attempt.at, delivery.body) for each in signers
        ),
    }
    try:
        if not signers:
            raise ValueError("Its secret cannot be read. Give it a new one.")
        answer = calling.send(
            "POST",
            endpoint.url,
            delivery.body.encode(),
            headers,
            is_operators=endpoint.company_id is None,
        )
        attempt.status, attempt.retry_after = answer.status, answer.retry_after
    except (OSError, ValueError) as error:
        attempt.error = f"{type(error).__name__}: {error}"[:200]
    except http.client.HTTPException as error:  # Its text would quote the answer.
        attempt.error = type(error).__name__
    attempt.milliseconds = (timezone.now() - attempt.at) // timedelta(milliseconds=1)
    return attempt
