"""A date range's turnover figures, as links to the lists of the people whom they count."""

from dataclasses import dataclass
from datetime import date
from typing import Any
from uuid import UUID

from django.utils.formats import number_format
from django.utils.translation import gettext as _

from memberships.backoffice.base.components import Link, url
from memberships.backoffice.base.dates import PaperDateField
from memberships.lib.formats import NOTHING
from memberships.queries import Figures

DAYS_IN_A_MONTH = 365.25 / 12


def percent(share: float) -> str:
    return number_format(round(100 * share, 1), 1 if round(100 * share, 1) % 1 else 0) + "%"


def _typed(day: date) -> str:
    return day.strftime(PaperDateField.shown_as)


@dataclass(frozen=True)
class Linked:
    of: Figures
    company_id: UUID
    where: dict[str, Any]
    """The query parameters that narrow the linked lists to the same office."""

    def joined(self) -> Any:
        return self._joiners(str(self.of.joined)) if self.of.joined else 0

    def left(self) -> Any:
        return self.leavers(self.of.left)

    def headcount(self) -> Any:
        """Return the mean headcount, linked to the team as it was on the range's last day."""
        mean = number_format(round(self.of.mean_headcount, 1), 1)
        return Link(mean, url("team", self.company_id, on=_typed(self.of.last), **self.where))

    def turnover(self) -> Any:
        """Return the turnover, linked to the leavers.

        Return a dash if the mean headcount is under one, as in a new agency, since the ratio then
        means nothing.
        """
        if self.of.mean_headcount < 1:
            return NOTHING
        return self.leavers(self.of.left, text=percent(self.of.turnover))

    def early_loss(self) -> Any:
        if not self.of.old_enough:
            return NOTHING
        return self._lost(percent(self.of.lost_early / self.of.old_enough))

    def lost_early(self) -> Any:
        return self._lost(str(self.of.lost_early))

    def mean_stay(self) -> Any:
        if (days := self.of.mean_stay) is None:
            return NOTHING
        months = number_format(round(days / DAYS_IN_A_MONTH, 1), 1)
        return self.leavers(self.of.left, text=_("%s mo.") % months)

    def leavers(self, count: int, *, text: str = "", **which: str) -> Any:
        span = {"left_from": _typed(self.of.first), "left_to": _typed(self.of.last)}
        if not count:
            return text or 0
        return Link(
            text or str(count), url("leavers", self.company_id, **span, **self.where, **which)
        )

    def _lost(self, text: str) -> Any:
        return self._joiners(text, lost_early="on") if self.of.lost_early else text

    def _joiners(self, text: str, **which: str) -> Link:
        span = {"joined_from": _typed(self.of.first), "joined_to": _typed(self.of.last)}
        return Link(text, url("team", self.company_id, **span, **self.where, **which))


def in_office(office_id: UUID | None) -> dict[str, Any]:
    return {"office": office_id} if office_id else {"no_office": "on"}
