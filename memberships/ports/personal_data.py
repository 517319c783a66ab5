"""What each context holds about a person. It connects receivers in a `personal_data` module.

A context that is switched off keeps its tables, so its receivers are called too.
"""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.dispatch import Signal
from django.utils.module_loading import autodiscover_modules

from memberships.identifiers import found_in


@dataclass(frozen=True)
class Traces:
    """By what a person can be recognised, as it was before their erasure."""

    user_id: UUID
    names: frozenset[str]
    addresses: frozenset[str]
    """Their phones, less any that is now someone else's, and their confirmed e-mail address."""
    invitation_ids: frozenset[UUID]
    membership_ids: frozenset[UUID]
    request_ids: frozenset[UUID]
    card_ids: frozenset[UUID]
    company_ids: frozenset[UUID]
    """Where they have worked, or are on a card."""

    @property
    def identifiers(self) -> list[str]:
        """As a row's `about` holds them."""
        ids = [self.user_id, *self.invitation_ids, *self.membership_ids, *self.request_ids]
        return found_in(" ".join([*map(str, ids), *self.addresses]))


exporting = Signal()
"""`(user_id)`, which returns lists of rows by name: no title, and nothing about anyone else."""

erasure_asked = Signal()
"""`(user_id)`, which raises a refusal if the context needs the person yet."""

history_asked = Signal()
"""`(user_id)`, which returns whether the person has ever had work or money in the context."""

erasing = Signal()
"""`(traces)`, inside the erasure's transaction."""


def send(signal: Signal, **arguments: Any) -> list[Any]:
    autodiscover_modules("personal_data")
    return [answer for _receiver, answer in signal.send(None, **arguments)]
