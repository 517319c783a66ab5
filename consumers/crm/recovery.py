"""Builds the events that correct the CRM's events which a restore has undone."""

import msgspec

from consumers.contracts import DealClosed, ParticipantsChanged
from consumers.crm import teams
from consumers.crm.models import Process, ReportedDeal


def team(undone: ParticipantsChanged) -> ParticipantsChanged | None:
    stored = Process.objects.filter(id=undone.process_id)
    if stored.filter(version__lte=undone.version).update(version=undone.version + 1):
        return teams.snapshot(stored)[0]
    if stored.exists():
        return None
    return msgspec.structs.replace(undone, participants=(), version=undone.version + 1)


def reopened(undone: DealClosed) -> DealClosed | None:
    """Return an Undone event for a closing that a restore lost, or None if the deal is closed.

    This covers reported deals too. The deal's real closing will have a higher version.
    """
    version, own = undone.version + 1, Process.objects.filter(id=undone.deal_id)
    if (
        own.exclude(closed_at=None).exists()
        or ReportedDeal.objects.filter(id=undone.deal_id).exists()
    ):
        return None
    own.filter(closing_version__lte=version).update(closing_version=version + 1)
    return msgspec.structs.replace(undone, outcome="Undone", commission=None, version=version)
