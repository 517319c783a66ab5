"""The operations on webhooks.

An agency's heads manage its endpoints. Operators and source keys manage the platform's.
"""

import base64
import secrets
from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import UUID, uuid4

import msgspec
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from consumers import progress
from consumers.webhooks import receipts, retention, topics
from consumers.webhooks.models import Endpoint
from memberships import access, audit, jobs
from memberships import queries as identity
from memberships.access import Actor
from memberships.contracts import CredentialChanged, NoticeRaised
from memberships.errors import ValidationFailed
from memberships.lib import encryption
from memberships.operations.shared.atomic import operation
from memberships.ports import calling
from memberships.vocabulary import Credential, JobKind
from outbox import db, waits
from outbox.enqueue import enqueue

MOST = 10
OVERLAP = timedelta(hours=24)


def endpoints(actor: Actor, company_id: UUID | None) -> QuerySet[Endpoint]:
    """Return the agency's endpoints, or the platform's if `company_id` is None.

    Refuse an actor who may not manage them. A source key gets only those that it made.
    """
    if company_id:
        access.require(actor, company_id, access.MANAGE_MANAGERS)
        access.require_person(actor)
    else:
        access.require_source(actor)
    found = Endpoint.objects.filter(company_id=company_id)
    return found.filter(created_by=actor.id) if actor.is_key else found


def body(topic: str, at: datetime, payload: bytes, *, backfill: bool = False) -> str:
    return db.as_json(
        {"type": topic, "timestamp": at, "backfill": backfill, "data": msgspec.Raw(payload)}
    )


@operation()
def add(
    *, actor: Actor, company_id: UUID | None, url: str, wanted: Collection[str], name: str = ""
) -> tuple[Endpoint, str]:
    """Add an endpoint, and return it with its secret."""
    held = _authorise(actor, company_id)
    if company_id:
        access.require_confirmed(company_id)
        access.require_open(company_id)
    calling.check_address(url, is_operators=company_id is None)
    offered = topics.offered(to_agency=company_id is not None)
    if not wanted or set(wanted) - set(offered):
        raise ValidationFailed.on("topics", _("Choose from: %s.") % ", ".join(offered))
    if company_id and held.count() >= MOST:
        raise ValidationFailed(_("An agency can have %d of these. Remove one first.") % MOST)
    if (
        actor.is_key and held.filter(url=url).exists()
    ):  # A repeated call must not double its events.
        raise ValidationFailed.on("url", _("This key already has a webhook to this address."))
    secret = _new_secret()
    endpoint = Endpoint.objects.create(
        company_id=company_id,
        name=name,
        url=url,
        topics=sorted(set(wanted)),
        sealed_secret=encryption.encrypt(secret),
        created_by=actor.id,
        created_at=db.now(),
    )
    write_entry(audit.Action.WEBHOOK_ADDED, actor.id, endpoint)
    return endpoint, secret


@operation()
def delete(*, actor: Actor, company_id: UUID | None, endpoint_id: UUID) -> None:
    remove(identity.one_locked(_authorise(actor, company_id).filter(id=endpoint_id)), actor.id)


def wind_up(company_id: UUID, at: datetime) -> None:
    """Mark a closing agency's endpoints for deletion, and switch off those that are stopped.

    The working ones still get the events of the closing before they are deleted. Call this in the
    transaction that closes the agency.
    """
    found = waits.lock_rows(Endpoint.objects.filter(company_id=company_id).order_by("id"))
    stopped = not_allowed(found)
    for endpoint in found:
        if endpoint.id in stopped or not endpoint.works:
            switch_off(endpoint)
    Endpoint.objects.filter(company_id=company_id, closed_at=None).update(closed_at=at)


def wound_up() -> QuerySet[Endpoint]:
    return Endpoint.objects.filter(closed_at__isnull=False)


def delete_wound_up() -> int:
    """Delete closed agencies' endpoints, and return how many were deleted. A timer calls this.

    An endpoint stays while it still has events to receive, or while a receipt awaits it.
    """
    deleted = 0
    for endpoint in wound_up():
        assert endpoint.closed_at
        assert endpoint.company_id
        if jobs.of(JobKind.CLOSING, endpoint.company_id).exists():
            continue
        is_queued = progress.has_handled("webhooks", endpoint.topics, until=endpoint.closed_at)
        is_owed = endpoint.works and endpoint.deliveries.filter(attempt_at__isnull=False).exists()
        if is_queued and not (is_owed or receipts.is_awaited(endpoint)):
            with db.worker_transaction():
                for locked in waits.lock_rows(Endpoint.objects.filter(id=endpoint.id)):
                    remove(locked, None)
                    deleted += 1
    return deleted


def remove(endpoint: Endpoint, actor_id: UUID | None) -> None:
    write_entry(audit.Action.WEBHOOK_DELETED, actor_id, endpoint)
    receipts.release(endpoint)
    enqueue([CredentialChanged.of(Credential.WEBHOOK, endpoint.id)], at=db.now())
    endpoint.delete()


@operation()
def renew_secret(*, actor: Actor, company_id: UUID | None, endpoint_id: UUID) -> str:
    """Give the endpoint a new secret, and return it.

    For the length of `OVERLAP`, each message is also signed with the old secret.
    """
    endpoint = _lock(actor, company_id, endpoint_id, audit.Action.WEBHOOK_SECRET)
    endpoint.sealed_old_secret, endpoint.old_secret_until = (
        endpoint.sealed_secret,
        db.now() + OVERLAP,
    )
    endpoint.sealed_secret = encryption.encrypt(secret := _new_secret())
    endpoint.save()
    enqueue([CredentialChanged.of(Credential.WEBHOOK_SECRET, endpoint.id)], at=db.now())
    return secret


@operation()
def switch_on(*, actor: Actor, company_id: UUID | None, endpoint_id: UUID) -> None:
    """Switch the endpoint on, so that its waiting events are sent. The actor becomes its maker."""
    endpoint = _lock(actor, company_id, endpoint_id, audit.Action.WEBHOOK_ON)
    if reason := obstacle_to_switching_on(endpoint):
        raise ValidationFailed(reason)
    if company_id:
        access.require_confirmed(company_id)
    endpoint.created_by, endpoint.is_stopped, endpoint.switched_off_at = actor.id, False, None
    endpoint.vouched_at = endpoint.rests_until = db.now()
    endpoint.save()
    endpoint.failing().update(attempt_at=Now(), failures=0, failing_since=None)


def obstacle_to_switching_on(endpoint: Endpoint) -> str | None:
    if not retention.is_expired(endpoint):
        is_lost = encryption.decrypt(endpoint.sealed_secret) is None
        return _("Its secret is lost. Make a new one, and then switch it on.") if is_lost else None
    message = _(
        "Its events waited for more than %(days)d days and are no longer kept, so it cannot be "
        "switched on. Add a new webhook, and have your program read the present state again."
    )
    return message % {"days": retention.OWED_FOR.days}


@operation()
def send_test(*, actor: Actor, company_id: UUID | None, endpoint_id: UUID) -> None:
    endpoint = _lock_to_send(actor, company_id, endpoint_id)
    test = body(topics.TEST, db.now(), b"{}")
    endpoint.deliveries.create(message_id=uuid4(), topic=topics.TEST, lane=uuid4().hex, body=test)


@operation()
def resend(*, actor: Actor, company_id: UUID | None, endpoint_id: UUID, delivery_id: int) -> None:
    """Send a delivery again, with the same message id.

    One that is still pending keeps its place in the order, and is due now. One that was delivered
    or given up is sent outside that order.
    """
    endpoint = _lock_to_send(actor, company_id, endpoint_id)
    sent = identity.one_locked(endpoint.deliveries.filter(id=delivery_id))
    if sent.attempt_at is None:
        sent.lane, sent.failures, sent.failing_since, sent.given_up_at = uuid4().hex, 0, None, None
    sent.attempt_at = db.now()
    sent.save()


@operation()
def retry_now(*, actor: Actor, company_id: UUID | None, endpoint_id: UUID) -> None:
    _lock_to_send(actor, company_id, endpoint_id).failing().update(attempt_at=Now())


def _lock_to_send(actor: Actor, company_id: UUID | None, endpoint_id: UUID) -> Endpoint:
    """Lock the endpoint for a manual send, and end any pause that its receiver asked for."""
    endpoint = _lock(actor, company_id, endpoint_id, audit.Action.WEBHOOK_SENT)
    Endpoint.objects.filter(id=endpoint.id).update(rests_until=Now())
    return endpoint


def give_up(endpoint: Endpoint, delivery_ids: list[int]) -> None:
    """Stop retrying these deliveries, so that the events behind them can be sent.

    The endpoint's owners are told at most once a day. Call this in a transaction.
    """
    if not endpoint.given_up().filter(given_up_at__gt=Now() - timedelta(days=1)).exists():
        _tell(endpoint.company_id, "WebhookEventRefused")
    refused = endpoint.deliveries.filter(id__in=delivery_ids)
    refused.update(attempt_at=None, given_up_at=Now())
    receipts.mark_never_told(endpoint, refused)
    write_entry(audit.Action.WEBHOOK_GAVE_UP, None, endpoint)


def switch_off(endpoint: Endpoint, notice: str = "WebhookOff") -> None:
    """Switch the endpoint off if it is on, and send its owners a notice of the kind `notice`.

    Call this in a transaction.
    """
    if Endpoint.objects.filter(id=endpoint.id, switched_off_at=None).update(switched_off_at=Now()):
        write_entry(audit.Action.WEBHOOK_OFF, None, endpoint)
        receipts.mark_never_told(endpoint)
        _tell(endpoint.company_id, notice)


def not_allowed(found: Collection[Endpoint]) -> set[UUID]:
    """Return the ids of the endpoints that may not be called now.

    That is when the maker has lost a head's rights or is a revoked key, or when the agency has yet
    to confirm a restore. Once an agency has closed, its endpoints' makers need no rights.
    """
    has_maker = access.has_heads_rights("created_by", "vouched_at") | Q(closed_at__isnull=False)
    of_agency = Q(company_id__isnull=False) & ~(has_maker & access.is_confirmed())
    stopped = Endpoint.objects.filter(of_agency | access.is_revoked_key("created_by"))
    return set(stopped.filter(id__in=[each.id for each in found]).values_list("id", flat=True))


def follow_makers() -> int:
    """Update each endpoint's `is_stopped` from `not_allowed`, and return how many changed.

    A timer calls this, so that the pages show the state and the owners are told. The sender makes
    its own check before each batch.
    """
    waits_for_operator = Q(company_id=None, is_stopped=True)
    watched = Endpoint.objects.exclude(waits_for_operator)
    found = list(watched.only("company_id", "created_by", "vouched_at", "is_stopped"))
    stopped = not_allowed(found)
    changed = [each for each in found if each.is_stopped != (each.id in stopped)]
    for endpoint in changed:
        with db.worker_transaction():
            as_read = {"is_stopped": endpoint.is_stopped, "vouched_at": endpoint.vouched_at}
            stored = Endpoint.objects.filter(id=endpoint.id, **as_read)
            if stored.update(is_stopped=~F("is_stopped")) and endpoint.id in stopped:
                receipts.mark_never_told(endpoint)
                _tell(
                    endpoint.company_id,
                    "WebhooksStopped" if endpoint.company_id else "WebhookKeyRevoked",
                )
    return len(changed)


def reencrypt() -> list[UUID]:
    """Re-encrypt the secrets, and return the ids of the endpoints whose secret cannot be read."""
    encryption.reencrypt(Endpoint.objects.all(), "sealed_old_secret")
    return encryption.reencrypt(Endpoint.objects.all(), "sealed_secret")


def _tell(company_id: UUID | None, kind: str) -> None:
    owners = (
        identity.manager_ids([company_id])[company_id] if company_id else identity.operator_ids()
    )
    enqueue(NoticeRaised.to(owners, kind, company_id), at=db.now())


def _authorise(actor: Actor, company_id: UUID | None) -> QuerySet[Endpoint]:
    if company_id:
        access.authorise(actor, company_id, access.MANAGE_MANAGERS)
    else:
        access.authorise_operator(actor)
    return endpoints(actor, company_id)


def _lock(actor: Actor, company_id: UUID | None, id_: UUID, action: audit.Action) -> Endpoint:
    held = _authorise(actor, company_id)
    endpoint = identity.one_locked(held.filter(id=id_))
    write_entry(action, actor.id, endpoint)
    return endpoint


def _new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(24)).decode()


def write_entry(action: audit.Action, actor_id: UUID | None, endpoint: Endpoint) -> None:
    audit.write(
        audit.entry(
            action,
            at=db.now(),
            actor_id=actor_id,
            company_id=endpoint.company_id,
            name=endpoint.in_log,
        )
    )
