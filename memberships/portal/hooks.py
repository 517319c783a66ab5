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
    """For the menu: `home`, `list`, `bell` or `person`."""


@dataclass(frozen=True)
class Table:
    title: StrOrPromise
    headings: Sequence[StrOrPromise]
    rows: Sequence[Sequence[object]]
    more: Link | None = None

    @property
    def has_amounts(self) -> bool:
        """Its rows are then shown one above another, since sums do not fit side by side."""
        return any(isinstance(cell, Amount) for row in self.rows for cell in row)


menu_links = Signal()
"""`(person)`, which returns `Link`s for the menu."""

record_tables = Signal()
"""`(person)`, which returns `Table`s for "My record". They must name no client."""

proof_tables = Signal()
"""`(person)`, which returns `Table`s of statistics, for a proof of their record that anyone with
its link can read. They must name no client, and hold no money."""

owed = Signal()
"""`(person)`, which returns a `Link` for each agency that owes them money, with its name, and the
amount. Home leads with them."""
