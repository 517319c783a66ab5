"""How the bundled consumers confirm an exit: by applying the event that tells them of it."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any
from uuid import UUID

from consumers.definition import Consumer, Subscription, enabled
from memberships.contracts import AccessChanged, MembershipChanged
from memberships.events import receipts
from memberships.ports import System


def systems(company_ids: Collection[UUID]) -> Iterator[System]:
    """Yield the systems that must confirm these agencies' exits.

    This implements identity's port `confirming_systems`.
    """
    for consumer in enabled().values():
        if _hears_by(consumer):
            yield System(_key(consumer), consumer.name)
        yield from consumer.receivers(company_ids)


def confirm(consumer: Consumer, subscription: Subscription[Any], held: Sequence[Any]) -> None:
    """Confirm, for the consumer, the exits that the states in `held` show.

    Call it in the transaction that leaves the consumer holding these states, or later ones.
    """
    if subscription is not _hears_by(consumer) or not held:
        return
    if subscription.event is MembershipChanged:
        ended = [event.membership_id for event in held if event.ends_at]
    else:
        in_order = sorted(held, key=lambda event: event.changed_at)
        ended = receipts.awaited_of(_key(consumer), {e.user_id: e.changed_at for e in in_order})
    receipts.confirm(_key(consumer), ended)


def release_if_stateless(consumer: Consumer) -> None:
    """Stop waiting for a consumer to confirm exits, if it keeps no copy of the state.

    A resync calls this. Such a consumer has nothing to repair, and no leaver to shut out.
    """
    if (subscription := _hears_by(consumer)) and subscription.drifted is None:
        receipts.release(_key(consumer))


def _hears_by(consumer: Consumer) -> Subscription[Any] | None:
    by_event = {subscription.event: subscription for subscription in consumer.subscriptions}
    return by_event.get(MembershipChanged) or by_event.get(AccessChanged)


def _key(consumer: Consumer) -> str:
    return f"consumer:{consumer.name}"
