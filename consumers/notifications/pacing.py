"""Anyone can ask to join, so a manager hears of requests at most once an hour."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from consumers.notifications.models import Notification

GAP = timedelta(hours=1)
_PACED = "notice.JoinRequested"


def spread_out(notices: list[dict[str, Any]], now: datetime) -> Iterator[dict[str, Any]]:
    """One that comes too soon waits for its hour, and then stands for the agency's later ones too.

    The topic is keyed by the reader, so no other worker has notices for them meanwhile.
    """
    readers = {notice["recipient_id"] for notice in notices if notice["template"] == _PACED}
    recent = Notification.objects.filter(
        recipient_id__in=readers, template=_PACED, created_at__gt=now - GAP
    )
    told: dict[UUID | None, list[tuple[datetime, UUID]]] = defaultdict(list)
    for each in recent:
        told[each.recipient_id].append((each.created_at, each.company_id))
    for notice in notices:
        if notice["template"] != _PACED:
            yield notice
            continue
        earlier, company_id = told[notice["recipient_id"]], notice["company_id"]
        if not any(at >= now and about == company_id for at, about in earlier):
            moment = max([now, *(at + GAP for at, _about in earlier)])
            earlier.append((moment, company_id))
            yield notice | {"created_at": moment}
