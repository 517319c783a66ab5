"""The signals by which each context exports and erases what it holds about a person.

A context connects its receivers in a `personal_data` module. A context that is switched off keeps
its tables, so its receivers are called too.
"""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.dispatch import Signal
from django.utils.module_loading import autodiscover_modules

from memberships.identifiers import found_in


@dataclass(frozen=True)
class Traces:
    """The values that identify a person, as they were before the erasure."""

    user_id: UUID
    names: frozenset[str]
    addresses: frozenset[str]
    """Their phones, less any that is now someone else's, and their confirmed e-mail address."""
    invitation_ids: frozenset[UUID]
    membership_ids: frozenset[UUID]
    request_ids: frozenset[UUID]
    card_ids: frozenset[UUID]
    company_ids: frozenset[UUID]
    """The agencies where they have worked, or are on a card."""

    @property
    def identifiers(self) -> list[str]:
        """Their ids and addresses, in the form in which a row's `about` column holds them."""
        ids = [self.user_id, *self.invitation_ids, *self.membership_ids, *self.request_ids]
        return found_in(" ".join([*map(str, ids), *self.addresses]))


exporting = Signal()
"""Sent with `user_id`. A receiver returns lists of rows, by name.

The rows must hold no title of any work, and nothing about anyone else.
"""

erasure_asked = Signal()
"""Sent with `user_id`. A receiver raises a refusal if its context still needs the person."""

history_asked = Signal()
"""Sent with `user_id`. A receiver returns whether its context ever had work or money of theirs."""

erasing = Signal()
"""Sent with `traces`, inside the erasure's transaction."""


def send(signal: Signal, **arguments: Any) -> list[Any]:
    autodiscover_modules("personal_data")
    return [answer for _receiver, answer in signal.send(None, **arguments)]
