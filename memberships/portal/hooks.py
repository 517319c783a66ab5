"""Where another context adds to the portal. It connects a receiver in its `portal` module."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.dispatch import Signal
from django_stubs_ext import StrOrPromise

from memberships.lib.formats import Amount


@dataclass(frozen=True)
class Link:
    text: StrOrPromise
    url: str
    count: int = 0
    icon: str = "list"
    """The icon of a link in the menu: `home`, `list`, `bell` or `person`."""


@dataclass(frozen=True)
class Table:
    title: StrOrPromise
    headings: Sequence[StrOrPromise]
    rows: Sequence[Sequence[object]]
    more: Link | None = None

    @property
    def has_amounts(self) -> bool:
        """Whether any cell is money. Rows are then stacked, as amounts do not fit side by side."""
        return any(isinstance(cell, Amount) for row in self.rows for cell in row)


menu_links = Signal()
"""Sent with `person`. A receiver returns `Link`s for the menu."""

record_tables = Signal()
"""Sent with `person`. A receiver returns `Table`s for "My record", which must name no client."""

proof_tables = Signal()
"""Sent with `person`. A receiver returns `Table`s of statistics for a proof of their record.

Anyone with the link can read them, so they must name no client and show no money.
"""

owed = Signal()
"""Sent with `person`. A receiver returns a `(Link, amount)` for each agency that owes them money.

The link's text is the agency's name. Home shows these first.
"""
