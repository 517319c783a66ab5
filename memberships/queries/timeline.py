"""Who was where on a day. Every list, figure and export that is about days asks here.

A card counts on each day from its first through its last, in the agency's zone, and a scheduled
exit gives it a last day. On each day it is in the office that it has at the end of that day.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

from django.db.models import Case, CharField, Count, DateField, F, Q, QuerySet, Sum, Value, When
from django.db.models.functions import Concat, Greatest, Least, TruncDate, TruncMonth
from django.utils import timezone
from django.utils.translation import gettext as _

from memberships import access
from memberships.access import Rights
from memberships.lib.periods import shared_days
from memberships.models import Card, Posting, ScheduledExit
from memberships.queries.schedules import scheduled_exits
from memberships.queries.searching import matching_card, matching_name, matching_phone
from memberships.queries.team import MOVED_OUT, card_rows, is_on_team, office_at
from memberships.schema import folded
from memberships.vocabulary import PostingCause
from outbox import db

EARLY = timedelta(days=90)
_DAY = timedelta(days=1)
_COUNTED = Q(is_mistake=False, is_withdrawn=False)
_NEVER_SEEN_TO_BEGIN = Q(membership=None, started_on=None, listed_until__lt=F("created_at"))
"""They left before their card was made, and their first day is not known."""


class Tally(NamedTuple):
    """How many first days, or last days, have these things in common."""

    number: int
    month: date
    office_id: UUID | None
    ground: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Turnover:
    joined: int
    left: int
    mean_headcount: float
    old_enough: int
    """Of the first days, those that are at least 90 days past."""
    lost_early: int
    """Of those, the ones whose last day came less than 90 days later."""
    reasons: list[tuple[str, int]]

    @property
    def turnover(self) -> float:
        return self.left / self.mean_headcount if self.mean_headcount else 0.0


class Timeline:
    """An agency's or, if the rights are limited to some offices, theirs.

    An office's has those who were in it then, wherever they are now. Pass its cards through
    `keep_as_seen` before showing them.
    """

    def __init__(self, rights: Rights, zone: ZoneInfo, cards: QuerySet[Any] | None = None) -> None:
        """`cards` are those to choose among. By default they are all that count."""
        self._rights, self._zone = rights, zone
        self._cards = Card.objects.filter(_COUNTED) if cards is None else cards

    def on(self, day: date) -> QuerySet[Any]:
        """Like the next two, it gives each card its `office_then` and `office_name_then`."""
        start, end = self._start(day), self._end(day)
        gone = [id_ for id_, each in self._leaving.items() if each.effective_at < start]
        lasted = Q(listed_until=None) | Q(listed_until__gte=start)
        found = self._at(Value(end)).filter(lasted, listed_from__lte=end)
        return found.exclude(db.among("id", gone)) if gone else found

    def joined(self, first: date | None, last: date | None) -> QuerySet[Any]:
        began = self._at(F("listed_from")).filter(self._within("listed_from", first, last))
        return began.exclude(_NEVER_SEEN_TO_BEGIN)

    def left(self, first: date | None, last: date | None) -> QuerySet[Any]:
        ended = self._within("listed_until", first, last)
        leaving = list(self._leaving_within(first, last))
        return self._at(F("listed_until")).filter(
            ended | Q(db.among("id", leaving)) if leaving else ended
        )

    def sizes(self) -> Counter[UUID | None]:
        """By office, those who work there now. Unlike today's list, it has nobody who has left."""
        working = self._rights.limit(self._cards, in_office=access.of_office("office"))
        return Counter(
            dict(working.filter(is_on_team()).values_list("office").annotate(n=Count("*")))
        )

    def joins(self, first: date, last: date) -> list[Tally]:
        rows = self.joined(first, last).values_list(self._month("listed_from"), "office_then")
        return [Tally(n, month, office) for month, office, n in rows.annotate(Count("id"))]

    def exits(self, first: date, last: date) -> list[Tally]:
        ended = self._at(F("listed_until")).filter(self._within("listed_until", first, last))
        rows = ended.values_list(
            self._month("listed_until"), "office_then", "listed_reason", "left_because"
        )
        return [Tally(n, *alike) for *alike, n in rows.annotate(Count("id"))] + [
            Tally(
                1,
                self._day(each.effective_at).replace(day=1),
                each.membership.card.office_id,
                each.ground,
                each.left_because,
            )
            for each in self._leaving_within(first, last).values()
        ]

    def turnover(self, first: date, last: date) -> Turnover:
        exits, reasons = self.exits(first, last), Counter[str]()
        for each in exits:
            reasons[each.reason] += each.number
        old_enough = Q(listed_from__lte=self._end(self._day(timezone.now()) - EARLY))
        held_up = [
            id_
            for id_, each in self._leaving.items()
            if self._day(each.effective_at) - self._day(each.membership.card.listed_from) < EARLY
        ]
        joins = self.joined(first, last).alias(
            stay=self._date("listed_until") - self._date("listed_from")
        )
        counts = joins.aggregate(
            joined=Count("id"),
            old_enough=Count("id", filter=old_enough),
            lost_early=Count("id", filter=old_enough & (Q(stay__lt=EARLY) | Q(id__in=held_up))),
        )
        return Turnover(
            left=reasons.total(),
            mean_headcount=self._person_days(first, last) / ((last - first).days + 1),
            reasons=sorted(
                (pair for pair in reasons.items() if pair[0]), key=lambda pair: (-pair[1], pair[0])
            ),
            **counts,
        )

    def _person_days(self, first: date, last: date) -> int:
        """The sum of the daily headcounts, counted by card and not by day."""
        start, office_ids = self._start(first), self._rights.office_ids
        lasted = Q(listed_until=None) | Q(listed_until__gte=start)
        cards = self._rights.limit(self._cards, in_office=lambda _rights: Q())
        cards = cards.filter(lasted, listed_from__lte=self._end(last))
        if office_ids is None:
            days = self._days(cards, "", [Value(first)], [Value(last)])
        else:
            moved = Q(transferred_at__gte=start)
            stayed = cards.filter(office__in=office_ids).exclude(moved)
            stays = Posting.objects.filter(office__in=office_ids, card__in=cards.filter(moved))
            arrived = Case(When(began_by=PostingCause.TRANSFER, then=self._date("since")))
            went = Case(When(MOVED_OUT, then=self._date(F("until") - _DAY)))
            days = self._days(stayed, "", [Value(first)], [Value(last)])
            days += self._days(stays, "card__", [Value(first), arrived], [Value(last), went])
        for each in self._leaving.values():
            card = each.membership.card
            if self._rights.covers(card.office_id):
                after = max(self._day(each.effective_at) + _DAY, self._day(card.listed_from))
                days -= shared_days((after, None), (first, last))
        return days

    def _days(self, rows: QuerySet[Any], card: str, starts: list[Any], ends: list[Any]) -> int:
        """How many days the rows' cards have within all these bounds. A null is no bound."""
        first = Greatest(self._date(f"{card}listed_from"), *starts)
        last = Least(self._date(f"{card}listed_until"), *ends)
        spans = Greatest(last - first + _DAY, Value(timedelta()))
        return rows.aggregate(total=Sum(spans, default=timedelta()))["total"].days

    @cached_property
    def _leaving(self) -> dict[UUID, ScheduledExit]:
        """By card, the scheduled exit that will take effect. Each reader limits them by office."""
        self._rights.require(access.VIEW_OFFICE)
        whole = Rights.over_agency(self._rights.company_id, frozenset([access.VIEW_USERS]))
        return {each.membership.card.id: each for each in reversed(scheduled_exits(whole))}

    def _leaving_within(self, first: date | None, last: date | None) -> dict[UUID, ScheduledExit]:
        return {
            id_: each
            for id_, each in self._leaving.items()
            if (first or date.min) <= self._day(each.effective_at) <= (last or date.max)
            and self._rights.covers(each.membership.card.office_id)
        }

    def _at(self, moment: Any) -> QuerySet[Any]:
        def in_offices(rights: Rights) -> Q:
            return _ever_in(rights.office_ids or ()) & Q(office_then__in=rights.office_ids)

        placed = self._cards.annotate(
            office_then=office_at(moment), office_name_then=office_at(moment, by_name=True)
        )
        return self._rights.limit(placed, in_office=in_offices)

    def _within(self, field: str, first: date | None, last: date | None) -> Q:
        since = Q((f"{field}__gte", self._start(first))) if first else Q()
        return since & (Q((f"{field}__lte", self._end(last))) if last else Q())

    def _start(self, day: date) -> datetime:
        return datetime.combine(day, time.min, self._zone)

    def _end(self, day: date) -> datetime:
        return datetime.combine(day, time.max, self._zone)

    def _day(self, moment: datetime) -> date:
        return timezone.localdate(moment, self._zone)

    def _date(self, moment: Any) -> TruncDate:
        return TruncDate(moment, tzinfo=self._zone)

    def _month(self, field: str) -> TruncMonth:
        return TruncMonth(field, DateField(), tzinfo=self._zone)


def _ever_in(office_ids: Collection[UUID]) -> Q:
    went = Posting.objects.filter(MOVED_OUT, office__in=office_ids).values("card")
    return Q(office__in=office_ids) | Q(db.among_few("id", went))


def cards_ever_seen(rights: Rights) -> QuerySet[Any]:
    """`cards`, and for the head of an office also those that have moved away from it."""

    def in_offices(rights: Rights) -> Q:
        return Q(latest_office__in=rights.office_ids) | _ever_in(rights.office_ids or ())

    return rights.limit(card_rows(), in_office=in_offices)


def search_then(rights: Rights, cards: QuerySet[Any], text: str) -> QuerySet[Any]:
    """`matching_card` for a timeline's cards: by the office that each had then, and by no more
    than the caller may see of it."""
    if not text.strip():
        return cards
    is_own = Q() if rights.office_ids is None else Q(latest_office__in=rights.office_ids)
    details: Any = Concat("personnel_number", Value(" "), "other_name")
    details = Case(When(is_own, then=details), default=Value("")) if is_own else details
    parts = "full_name", Value(" "), "office_name_then", Value(" "), details
    words = folded(Concat(*parts, output_field=CharField()))
    as_then = matching_name(text, field="words_then")
    if by_phone := matching_phone(text):
        as_then |= by_phone & is_own
    is_as_now = is_own & Q(transferred_at=None)  # These are nearly all, and have an index.
    as_now = matching_card(rights.company_id, text)
    return cards.alias(words_then=words).filter(is_as_now & as_now | ~is_as_now & as_then)


def as_seen(card: Any, *, in_full: bool) -> Any:
    """It in the office that it had then or, for someone who may see no more, a card that
    `is_by_name_only`."""
    office = None, ""
    if hasattr(card, "office_then"):
        office = card.office_id, card.office_name = card.office_then, card.office_name_then
    if in_full:
        return card
    name = card.full_name or (card.phone and _("A colleague"))
    bare = Card(id=card.id, company_id=card.company_id, full_name=name)
    bare.office_id, bare.office_name, bare.is_by_name_only = *office, True
    return bare


def keep_as_seen(rights: Rights, cards: list[Any]) -> None:
    """Replace each of the list by what the caller may see of it."""
    cards[:] = [as_seen(card, in_full=rights.covers(card.latest_office_id)) for card in cards]
