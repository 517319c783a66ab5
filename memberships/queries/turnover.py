"""Headcount and turnover figures for a span of days: in total, by month and by office.

The database tallies the span's first days, last days and transfers by month and office. Each
changes a headcount from some day on, so the sum of the daily headcounts follows from them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import pairwise
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from django.db.models import Count, DateField, F, Q, QuerySet, Sum, Value
from django.db.models.functions import ExtractDay, TruncMonth

from memberships.access import Rights, of_office
from memberships.models import Posting
from memberships.models.card import NO_FIRST_DAY
from memberships.queries.team import MOVED_OUT
from memberships.queries.timeline import Stay, Timeline
from memberships.vocabulary import PostingCause

MOST_MONTHS = 36
_DAY = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class _Tally:
    """The totals for a group of similar joins, exits or transfers in one month and office."""

    month: date
    office_id: UUID | None
    change: int
    """The change in the headcount."""
    delay: int
    """The person-days to subtract because the changes came later than the start of the month."""
    joined: int = 0
    old_enough: int = 0
    lost_early: int = 0
    left: int = 0
    ground: str = ""
    reason: str = ""
    stay: str = ""
    days_stayed: int = 0


@dataclass
class Figures:
    first: date
    last: date
    closing_headcount: int
    """The headcount at the start of the day after `last`, before anyone joins."""
    person_days: int
    joined: int = 0
    old_enough: int = 0
    """The number of joins whose first day was at least 90 days ago."""
    lost_early: int = 0
    """The number of `old_enough` joins whose last day came less than 90 days after the first."""
    days_stayed: int = 0
    by_ground: Counter[str] = field(default_factory=Counter)
    by_reason: Counter[str] = field(default_factory=Counter)
    by_stay: Counter[str] = field(default_factory=Counter)

    @property
    def left(self) -> int:
        return self.by_ground.total()

    @property
    def mean_headcount(self) -> float:
        return self.person_days / ((self.last - self.first).days + 1)

    @property
    def turnover(self) -> float:
        return self.left / self.mean_headcount if self.person_days else 0.0

    @property
    def mean_stay(self) -> float | None:
        """The mean stay in days of the leavers whose first day is known, if there are any."""
        known = self.left - self.by_stay[Stay.UNKNOWN]
        return self.days_stayed / known if known else None

    @property
    def reasons(self) -> list[tuple[str, int]]:
        """The non-empty reasons for leaving, each with its count, commonest first."""
        named = (pair for pair in self.by_reason.items() if pair[0])
        return sorted(named, key=lambda pair: (-pair[1], pair[0]))


def _add_up(first: date, last: date, opening: int, tallies: Iterable[_Tally]) -> Figures:
    found = Figures(first, last, opening, person_days=opening * ((last - first).days + 1))
    for each in tallies:
        found.closing_headcount += each.change
        found.person_days += each.change * ((last - each.month).days + 1) - each.delay
        found.joined += each.joined
        found.old_enough += each.old_enough
        found.lost_early += each.lost_early
        if each.left:
            found.by_ground[each.ground] += each.left
            found.by_reason[each.reason] += each.left
            found.by_stay[each.stay] += each.left
            found.days_stayed += each.days_stayed
    return found


class Turnover(Timeline):
    """The figures of a timeline from the day `first` through the day `last`."""

    def __init__(self, rights: Rights, zone: ZoneInfo, first: date, last: date) -> None:
        super().__init__(rights, zone)
        self.first, self.last = first, last
        self.is_by_year = (last.year - first.year) * 12 + last.month - first.month >= MOST_MONTHS
        self._opening = self._headcounts_before()
        found = [*self._joins(), *self._exits(), *self._scheduled_exits(), *self._transfers()]
        self._tallies = [each for each in found if rights.covers(each.office_id)]

    def total(self) -> Figures:
        return _add_up(self.first, self.last, self._opening.total(), self._tallies)

    def by_office(self) -> dict[UUID | None, Figures]:
        """Return the figures of each office that had anybody in it, by office id."""
        theirs: dict[UUID | None, list[_Tally]] = defaultdict(list)
        for each in self._tallies:
            theirs[each.office_id].append(each)
        found = {
            id_: _add_up(self.first, self.last, self._opening[id_], theirs[id_])
            for id_ in [*self._opening, *theirs]
        }
        return {id_: each for id_, each in found.items() if each.person_days or each.left}

    def by_period(self) -> list[Figures]:
        """Return the figures of each month or, for a long span, of each year.

        The first and the last period may be partial.
        """
        starts = [
            start
            for year in range(self.first.year, self.last.year + 1)
            for month in ([1] if self.is_by_year else range(1, 13))
            if self.first < (start := date(year, month, 1)) <= self.last
        ]
        found, headcount = [], self._opening.total()
        for first, after in pairwise([self.first, *starts, self.last + _DAY]):
            month = first.replace(day=1)
            within = (each for each in self._tallies if month <= each.month < after)
            found.append(_add_up(first, after - _DAY, headcount, within))
            headcount = found[-1].closing_headcount
        return found

    def _headcounts_before(self) -> Counter[UUID | None]:
        eve = self._end(self.first - _DAY)
        gone = [id_ for id_, each in self._leaving.items() if each.effective_at <= eve]
        lasted = Q(listed_until=None) | Q(listed_until__gt=eve)
        there = self._at(Value(eve)).filter(lasted, listed_from__lte=eve).exclude(id__in=gone)
        return Counter(dict(there.values_list("office_then").annotate(number=Count("*"))))

    def _by_month(
        self, rows: QuerySet[Any], moment: str, *alike: Any, **more: Any
    ) -> QuerySet[Any]:
        """Group the span's rows by the month of the field `moment`, and by the values in `alike`.

        Each result has the month, those values, the number of rows, the sum of their days of the
        month, and the aggregates in `more`.
        """
        month = TruncMonth(moment, DateField(), tzinfo=self._zone)
        within = rows.filter(self._within(moment, self.first, self.last))
        days = Sum(ExtractDay(moment, tzinfo=self._zone))
        return within.values_list(month, *alike).annotate(number=Count("*"), days=days, **more)

    def _joins(self) -> Iterator[_Tally]:
        is_seen = ~NO_FIRST_DAY
        is_old = is_seen & self._is_old_enough()
        rows = self._by_month(
            self._at(F("listed_from")),
            "listed_from",
            "office_then",
            joined=Count("id", filter=is_seen),
            old_enough=Count("id", filter=is_old),
            lost_early=Count("id", filter=is_old & self._is_lost_early()),
        )
        for month, office_id, number, days, *counts in rows:
            yield _Tally(month, office_id, number, days - number, *counts)

    def _exits(self) -> Iterator[_Tally]:
        """Yield the tallies of the ended cards. A leaver still counts on their last day."""
        rows = self._by_month(
            self._at(F("listed_until")),
            "listed_until",
            *("office_then", "listed_reason", "left_because", self._stay()),
            stayed=Sum(self._length(), filter=~NO_FIRST_DAY, default=timedelta()),
        )
        for month, office_id, ground, reason, stay, number, days, stayed in rows:
            how = {"ground": ground, "reason": reason, "stay": stay, "days_stayed": stayed.days}
            yield _Tally(month, office_id, -number, -days, left=number, **how)

    def _scheduled_exits(self) -> Iterator[_Tally]:
        """Yield the tallies of the scheduled exits.

        An exit that is set for before its card's first day lowers the headcount only from that day.
        """
        for each in self._leaving.values():
            card, last_day = each.membership.card, self._day(each.effective_at)
            began = self._day(card.listed_from)
            if self.first <= last_day <= self.last:
                days = max((last_day - began).days, 0) if card.has_first_day else 0
                how: Any = {"ground": each.ground, "reason": each.left_because}
                how |= {"stay": self._stay_until(each), "days_stayed": days}
                yield _Tally(last_day.replace(day=1), card.office_id, 0, 0, left=1, **how)
            is_in_opening = last_day < self.first and began < self.first
            if not is_in_opening and (gone := max(last_day + _DAY, began)) <= self.last:
                yield _Tally(gone.replace(day=1), card.office_id, -1, 1 - gone.day)

    def _transfers(self) -> Iterator[_Tally]:
        """Yield the tallies of the transfers.

        Each is tallied as a move out to "no office", a move in from "no office", or both in turn.
        """
        stays = self._rights.limit(
            Posting.objects.filter(card__is_mistake=False, card__is_withdrawn=False),
            by="office__company",
            in_office=of_office("office"),
        )
        for sign, moment, is_move in [
            (1, "since", Q(began_by=PostingCause.TRANSFER)),
            (-1, "until", MOVED_OUT),
        ]:
            lasted = Q(card__listed_until=None) | Q(card__listed_until__gte=F(moment))
            moves = stays.filter(is_move, lasted, card__listed_from__lt=F(moment))
            for month, office_id, number, days in self._by_month(moves, moment, "office"):
                yield _Tally(month, office_id, sign * number, sign * (days - number))
                yield _Tally(month, None, -sign * number, -sign * (days - number))
