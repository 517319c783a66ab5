"""A webhook that works and takes the membership topic confirms an exit by answering 2xx."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from uuid import UUID

import msgspec
from django.db.models import Q

from consumers.webhooks.models import Delivery, Endpoint
from memberships import receipts
from memberships.contracts import MembershipChanged
from memberships.ports import System


class _Body(msgspec.Struct):
    data: MembershipChanged


def receivers(company_ids: Collection[UUID]) -> list[System]:
    found = Endpoint.objects.filter(
        Q(company_id=None) | Q(company_id__in=company_ids),
        topics__contains=[MembershipChanged.topic],
        is_stopped=False,
        switched_off_at=None,
    )
    named = found.only("company_id", "name", "url").order_by("created_at")
    return [System(_key(each), each.name or each.host, each.company_id) for each in named]


def confirm(endpoint: Endpoint, delivered: Iterable[Delivery]) -> None:
    ended = []
    for delivery in delivered:
        if delivery.topic == MembershipChanged.topic:
            with suppress(msgspec.ValidationError):  # Another producer's, and so no exit of ours.
                event = msgspec.json.decode(delivery.body, type=_Body).data
                ended += [event.membership_id] if event.ends_at else []
    receipts.confirm(_key(endpoint), ended)


def release(endpoint: Endpoint) -> None:
    receipts.release(_key(endpoint))


def _key(endpoint: Endpoint) -> str:
    return f"webhook:{endpoint.id}"
