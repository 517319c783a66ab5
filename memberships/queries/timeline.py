"""Who was in which office on a given day. Every list, figure and export about days uses this.

A card counts on each day from its first through its last, in the agency's zone, and a scheduled
exit gives it a last day. On each day it is in the office that it has at the end of that day.
"""

from collections import Counter
from collections.abc import Collection
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from django.db.models import Case, CharField, Count, F, Q, QuerySet, TextChoices, Value, When
from django.db.models.functions import Concat, TruncDate
from django.db.models.lookups import Exact, LessThan
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from memberships import access
from memberships.access import Rights
from memberships.models import Card, Posting, ScheduledExit
from memberships.models.card import COUNTED, NO_FIRST_DAY
from memberships.queries.schedules import scheduled_exits
from memberships.queries.searching import matching_card, matching_name, matching_phone
from memberships.queries.team import MOVED_OUT, card_rows, is_on_team, office_at
from memberships.schema import folded
from outbox import db

EARLY = timedelta(days=90)


class Stay(TextChoices):
    """How long after their first day someone's last day came."""

    BRIEF = "Brief", gettext_lazy("Under 90 days")
    MONTHS = "Months", gettext_lazy("90 days to a year")
    YEARS = "Years", gettext_lazy("One to three years")
    LONG = "Long", gettext_lazy("Three years or more")
    UNKNOWN = "Unknown", gettext_lazy("First day not known")


_SHORTER_THAN = {
    Stay.BRIEF: EARLY,
    Stay.MONTHS: timedelta(days=365),
    Stay.YEARS: timedelta(days=3 * 365),
}


def stay_of(length: timedelta) -> Stay:
    return next((stay for stay, limit in _SHORTER_THAN.items() if length < limit), Stay.LONG)


class Timeline:
    """The timeline of an agency or, if the rights are limited to some offices, of those offices.

    An office's timeline includes those who were in it at the time, wherever they are now. So pass
    the cards through `keep_as_seen` before showing them.

    `on`, `joined`, `lost_early` and `left` annotate each card with the office that it had at the
    time, as `office_then` and `office_name_then`.
    """

    def __init__(self, rights: Rights, zone: ZoneInfo, cards: QuerySet[Any] | None = None) -> None:
        """Build the timeline from `cards`, or by default from all the cards that are counted."""
        self._rights, self._zone = rights, zone
        self._cards = Card.objects.filter(COUNTED) if cards is None else cards

    def on(self, day: date) -> QuerySet[Any]:
        """Return the cards of the people who were on the team on this day."""
        start, end = self._start(day), self._end(day)
        gone = [id_ for id_, each in self._leaving.items() if each.effective_at < start]
        lasted = Q(listed_until=None) | Q(listed_until__gte=start)
        found = self._at(Value(end)).filter(lasted, listed_from__lte=end)
        return found.exclude(db.among("id", gone)) if gone else found

    def joined(self, first: date | None, last: date | None) -> QuerySet[Any]:
        began = self._at(F("listed_from")).filter(self._within("listed_from", first, last))
        return began.exclude(NO_FIRST_DAY)

    def lost_early(self, first: date | None, last: date | None) -> QuerySet[Any]:
        """Return the `joined` cards that began at least 90 days ago and lasted under 90 days."""
        return self.joined(first, last).filter(self._is_old_enough(), self._is_lost_early())

    def left(
        self,
        first: date | None,
        last: date | None,
        *,
        ground: str | None = None,
        reason: str | None = None,
        stay: str = "",
    ) -> QuerySet[Any]:
        """Return the cards whose last day, actual or scheduled, is from `first` through `last`.

        For `ground` and `reason`, None means any, and "" selects the cards that have none.
        """
        ended = Q(listed_until__isnull=False) & self._within("listed_until", first, last)
        ended &= Q() if ground is None else Q(listed_reason=ground)
        ended &= Q() if reason is None else Q(left_because=reason)
        ended &= Q(Exact(self._stay(), stay)) if stay else Q()
        leaving = [
            id_
            for id_, each in self._leaving_within(first, last).items()
            if ground in (None, each.ground)
            and reason in (None, each.left_because)
            and stay in ("", self._stay_until(each))
        ]
        return self._at(F("listed_until")).filter(
            ended | Q(db.among("id", leaving)) if leaving else ended
        )

    def sizes(self) -> Counter[UUID | None]:
        """Count the people who work in each office now.

        Unlike `on`, this leaves out someone who has left today.
        """
        working = self._rights.limit(self._cards, in_office=access.of_office("office"))
        return Counter(
            dict(working.filter(is_on_team()).values_list("office").annotate(n=Count("*")))
        )

    def _is_old_enough(self) -> Q:
        return Q(listed_from__lte=self._end(self._day(timezone.now()) - EARLY))

    def _is_lost_early(self) -> Q:
        held_up = [id_ for id_, each in self._leaving.items() if self._length_until(each) < EARLY]
        return Q(LessThan(self._length(), EARLY), listed_until__isnull=False) | Q(id__in=held_up)

    def _length(self) -> Any:
        return self._date("listed_until") - self._date("listed_from")

    def _length_until(self, schedule: ScheduledExit) -> timedelta:
        return self._day(schedule.effective_at) - self._day(schedule.membership.card.listed_from)

    def _stay_until(self, schedule: ScheduledExit) -> Stay:
        card = schedule.membership.card
        return stay_of(self._length_until(schedule)) if card.has_first_day else Stay.UNKNOWN

    def _stay(self) -> Case:
        """Return `stay_of` as an expression, for a card that has ended."""
        return Case(
            When(NO_FIRST_DAY, then=Value(Stay.UNKNOWN.value)),
            *(
                When(LessThan(self._length(), limit), then=Value(stay.value))
                for stay, limit in _SHORTER_THAN.items()
            ),
            default=Value(Stay.LONG.value),
        )

    @cached_property
    def _leaving(self) -> dict[UUID, ScheduledExit]:
        """The scheduled exit that will take effect for each card, by card id.

        It covers the whole agency, so each method that reads it must limit the result by office.
        """
        whole = self._rights.over_all_offices()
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


def _ever_in(office_ids: Collection[UUID]) -> Q:
    went = Posting.objects.filter(MOVED_OUT, office__in=office_ids).values("card")
    return Q(office__in=office_ids) | Q(db.among_few("id", went))


def cards_ever_seen(rights: Rights) -> QuerySet[Any]:
    """Return `cards` and, for the head of an office, also the cards that have moved out of it."""

    def in_offices(rights: Rights) -> Q:
        return Q(latest_office__in=rights.office_ids) | _ever_in(rights.office_ids or ())

    return rights.limit(card_rows(), in_office=in_offices)


def search_then(rights: Rights, cards: QuerySet[Any], text: str) -> QuerySet[Any]:
    """Filter a timeline's cards by a search, as `matching_card` does.

    It matches the office that each card had at the time, and only what the caller may see.
    """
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
    is_as_now = is_own & Q(transferred_at=None)  # Nearly all cards, and they are indexed.
    as_now = matching_card(rights.company_id, text)
    return cards.alias(words_then=words).filter(is_as_now & as_now | ~is_as_now & as_then)


def as_seen(card: Any, *, in_full: bool) -> Any:
    """Return a card as it should be shown, with its office set to `office_then` if it has one.

    Without `in_full`, return a stripped copy that has only the name and that office, and is marked
    `is_by_name_only`.
    """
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
    """Replace each card in the list, in place, with what the caller may see of it."""
    cards[:] = [as_seen(card, in_full=rights.covers(card.latest_office_id)) for card in cards]
