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


def lately_mailed(notices: list[dict[str, Any]]) -> set[UUID]:
    """The ids of the routine ones whose readers have had the like. The list still has them."""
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
