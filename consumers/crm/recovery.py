"""What CRM says of its events that a restore has undone."""

import msgspec

from consumers.contracts import DealClosed, ParticipantsChanged
from consumers.crm import teams
from consumers.crm.models import Process


def team(undone: ParticipantsChanged) -> ParticipantsChanged | None:
    stored = Process.objects.filter(id=undone.process_id)
    if stored.filter(version__lte=undone.version).update(version=undone.version + 1):
        return teams.snapshot(stored)[0]
    if stored.exists():
        return None
    return msgspec.structs.replace(undone, participants=(), version=undone.version + 1)


def reopened(undone: DealClosed) -> None:
    """The topic has no word for it. The deal's real closing will have a higher version."""
    still_open = Process.objects.filter(id=undone.deal_id, closed_at=None)
    still_open.filter(closing_version__lte=undone.version).update(
        closing_version=undone.version + 1
    )
