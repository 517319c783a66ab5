"""What a recovery does about connected systems."""

from django.db.models.functions import Now

from consumers.systems.models import System
from consumers.systems.operations import connections
from consumers.systems.queries import CONNECTED


def read_all_afresh() -> None:
    """The backup does not know what has been closed or reopened since."""
    System.objects.filter(CONNECTED).update(list_at=Now(), lease=None, leased_until=None)


def disconnect_all() -> None:
    """For a copy, whose systems are the original's."""
    for system in System.objects.filter(CONNECTED):
        connections.drop(system, None)
