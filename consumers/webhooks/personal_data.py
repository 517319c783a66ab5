"""Erasing a user's external id from the deliveries that are stored to be sent or resent."""

from typing import Any

import msgspec
from django.dispatch import receiver

from consumers.webhooks.models import Delivery
from memberships.contracts import UserChanged
from memberships.ports.personal_data import Traces, erasing
from outbox import db


@receiver(erasing)
def blank_deliveries(traces: Traces, **kwargs: Any) -> None:
    lane = Delivery.lane_of(UserChanged.topic, str(traces.user_id).encode())
    for delivery in Delivery.objects.filter(topic=UserChanged.topic, lane=lane):
        body = msgspec.json.decode(delivery.body)
        body["data"][UserChanged.unrecorded] = None
        Delivery.objects.filter(id=delivery.id).update(body=db.as_json(body))
