"""Events that this installation has published and its database lacks, which a restore undid."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from django.core.exceptions import ImproperlyConfigured

from outbox import installation
from outbox.envelopes import Envelope
from outbox.models import Horizon

BATCH = 1000


class RestoredError(ImproperlyConfigured):
    def __init__(self, evidence: str = "This database has been restored or moved.") -> None:
        super().__init__(f"{evidence} Stop every process, and run `recover_after_restore`.")


class UnreadableError(Exception):
    """The second record may well exist, but cannot be read now."""


@dataclass
class Reading:
    """What a second record holds that the database does not."""

    undone: list[Envelope] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """Sentences that say where the record is missing or cut short, so `undone` may lack events."""
    ends_at: datetime | None = None
    """The time of the record's last event, if the record may be an out-of-date copy."""


def among(messages: Iterable[Envelope]) -> list[Envelope]:
    """Return those of this installation's messages that a restore removed from the outbox.

    An event that is absent only because retention deleted it was not undone, and is left out.
    """
    ours = [message for message in messages if installation.is_ours(message.headers)]
    if not (absent := installation.absent(message.message_id for message in ours)):
        return []
    pruned_until = Horizon.objects.values_list("occurred_at", flat=True).first()
    return [
        message
        for message in ours
        if message.message_id in absent and (not pruned_until or message.occurred_at > pruned_until)
    ]


def is_of_this_life(message: Envelope) -> bool:
    return message.headers.get("Life") == installation.headers()["Life"]


def stop_unless_recovered(undone: Iterable[Envelope]) -> None:
    """Mark the database as restored and raise, if any undone event is from its current life.

    Such an event proves that there has been a restore with no recovery.
    """
    for message in filter(is_of_this_life, undone):
        installation.mark_restored()
        raise RestoredError(
            f"Our event {message.message_id} was published, and the database lacks it, so it has "
            "been restored."
        )
