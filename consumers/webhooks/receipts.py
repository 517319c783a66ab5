"""Webhooks' lines on the receipt of an exit.

A webhook that subscribes to the membership topic confirms an exit by answering with 2xx.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from uuid import UUID

import msgspec
from django.db.models import Q

from consumers.webhooks.models import Delivery, Endpoint
from memberships import access
from memberships.contracts import MembershipChanged
from memberships.events import receipts
from memberships.ports import System


class _Body(msgspec.Struct):
    data: MembershipChanged


def receivers(company_ids: Collection[UUID]) -> list[System]:
    """Return the platform's and these agencies' webhooks that are expected to confirm an exit.

    Those made by a source key that an operator has revoked are left out.
    """
    found = Endpoint.objects.filter(
        Q(company_id=None) | Q(company_id__in=company_ids),
        ~access.is_revoked_key("created_by"),
        topics__contains=[MembershipChanged.topic],
    )
    return [
        System(_key(each), each.name or each.host, each.company_id, each.works, each.closed_at)
        for each in found.order_by("created_at")
    ]


def confirm(endpoint: Endpoint, delivered: Iterable[Delivery]) -> None:
    receipts.confirm(_key(endpoint), _exits_in(delivered))


def mark_never_told(endpoint: Endpoint, given_up: Iterable[Delivery] | None = None) -> None:
    """Mark the endpoint as never told of the exits in `given_up`, or else of all that await it."""
    receipts.mark_never_told(_key(endpoint), None if given_up is None else _exits_in(given_up))


def is_awaited(endpoint: Endpoint) -> bool:
    return receipts.is_awaited(_key(endpoint))


def release(endpoint: Endpoint) -> None:
    receipts.release(_key(endpoint))


def _exits_in(deliveries: Iterable[Delivery]) -> list[UUID]:
    ended = []
    for delivery in deliveries:
        if delivery.topic == MembershipChanged.topic:
            with suppress(msgspec.ValidationError):  # Another producer's event is not a PIN exit.
                event = msgspec.json.decode(delivery.body, type=_Body).data
                ended += [event.membership_id] if event.ends_at else []
    return ended


def _key(endpoint: Endpoint) -> str:
    return f"webhook:{endpoint.id}"
