"""What a recovery does about connected systems."""

from django.db.models.functions import Now

from consumers.systems.models import System
from consumers.systems.operations import connections
from consumers.systems.queries import CONNECTED


def read_all_afresh() -> None:
    """Schedule every connected system's list to be read now, and clear the leases.

    The backup does not show which accounts have been closed or reopened since it was made.
    """
    System.objects.filter(CONNECTED).update(list_at=Now(), lease=None, leased_until=None)


def disconnect_all() -> None:
    """Disconnect every system, so that a copy of an installation does not call the original's."""
    for system in System.objects.filter(CONNECTED):
        connections.drop(system, None)
