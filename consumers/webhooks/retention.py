"""How long deliveries are kept. Those still to be sent are kept longer than those delivered."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce, Now

from consumers.webhooks import topics
from consumers.webhooks.models import Delivery, Endpoint
from memberships import audit
from outbox import db

OWED_FOR = timedelta(days=90)
GIVEN_UP_KEPT_FOR = timedelta(days=30)


def is_expired(endpoint: Endpoint) -> bool:
    """Return whether the endpoint has been off for so long that it has lost events for good.

    The answer depends on the clock, so it is right even if `prune` runs late.
    """
    return bool(endpoint.expired_at) or _expiring().filter(id=endpoint.id).exists()


def prune() -> int:
    with db.worker_transaction():
        for endpoint in _expiring().select_for_update(no_key=True, skip_locked=True):
            Endpoint.objects.filter(id=endpoint.id).update(
                expired_at=Now(), switched_off_at=Coalesce("switched_off_at", Now())
            )
            audit.write(
                audit.entry(
                    audit.Action.WEBHOOK_EXPIRED,
                    at=db.now(),
                    actor_id=None,
                    company_id=endpoint.company_id,
                    name=endpoint.in_log,
                )
            )
    is_over = Q(given_up_at=None) | Q(given_up_at__lt=Now() - GIVEN_UP_KEPT_FOR)
    is_not_owed = Q(is_over, attempt_at=None) | Q(topic=topics.TEST)
    old = Delivery.objects.filter(is_not_owed, created_at__lt=Now() - settings.PIN_OUTBOX_RETENTION)
    return db.prune(old) + db.prune(Delivery.objects.exclude(endpoint__expired_at=None))


def _expiring() -> QuerySet[Endpoint]:
    owed = Delivery.objects.filter(
        endpoint=OuterRef("pk"), attempt_at__isnull=False, created_at__lt=Now() - OWED_FOR
    )
    is_off = Q(is_stopped=True) | Q(switched_off_at__isnull=False)
    return Endpoint.objects.filter(is_off, Exists(owed.exclude(topic=topics.TEST)), expired_at=None)
