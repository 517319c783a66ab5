"""A manager hears of requests to join, and is e-mailed routine news, at most once an hour."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models.functions import Now

from consumers.notifications.models import Notification
from consumers.notifications.texts import ROUTINE

GAP = timedelta(hours=1)
_PACED = "notice.JoinRequested"


def spread_out(notices: list[dict[str, Any]], now: datetime) -> Iterator[dict[str, Any]]:
    """Yield the notices, spacing each reader's notices of join requests at least an hour apart.

    One that comes too soon is postponed. Later ones for the same reader and agency are dropped
    while it waits, since it covers them. The topic is keyed by the reader, so no other worker has
    notices for them meanwhile.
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


def lately_mailed(notices: list[dict[str, Any]]) -> set[UUID]:
    """Return the ids of the routine notices that should not be e-mailed.

    Their readers were sent one with the same template and agency within the last hour, or will be
    sent one from this batch. The notices still appear in the app.
    """
    if not (routine := [notice for notice in notices if notice["template"] in ROUTINE]):
        return set()
    recent = Notification.objects.filter(
        recipient_id__in={notice["recipient_id"] for notice in routine},
        template__in=ROUTINE,
        created_at__gt=Now() - GAP,
        deliveries__isnull=False,
    )
    told, quiet = set(recent.values_list("recipient_id", "company_id", "template")), set()
    for notice in routine:
        if (alike := (notice["recipient_id"], notice["company_id"], notice["template"])) in told:
            quiet.add(notice["id"])
        told.add(alike)
    return quiet
