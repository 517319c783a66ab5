"""When two periods of work overlap."""

from collections.abc import Callable, Iterable, Iterator
from datetime import date
from typing import TypeVar

T = TypeVar("T")
Span = tuple[date, date | None]
"""A start and an end, both dates or both datetimes. The end is None for an open period."""


def overlap(one: Span, other: Span) -> bool:
    """Return whether two spans overlap.

    A span that begins when the other ends does not overlap it, unless the two are equal.
    """
    (start, end), (other_start, other_end) = one, other
    is_apart = (end and end <= other_start) or (other_end and other_end <= start)
    return one == other or not is_apart


def shared_days(one: Span, other: Span) -> int:
    """Count the days that two spans of dates share. Each span includes its last day."""
    (start, end), (other_start, other_end) = one, other
    return max((min(end or date.max, other_end or date.max) - max(start, other_start)).days + 1, 0)


def overlapping_pairs(periods: Iterable[T], span: Callable[[T], Span]) -> Iterator[tuple[T, T]]:
    """Yield a pair (earlier, period) for each period that overlaps an earlier one.

    Of the earlier periods, the one that ends last is given.
    """
    longest: list[T] = []
    for period in sorted(periods, key=lambda each: span(each)[0]):
        yield from ((each, period) for each in longest if overlap(span(each), span(period)))
        end, reached = span(period)[1], span(longest[0])[1] if longest else span(period)[0]
        if not longest or (reached and (end is None or end > reached)):
            longest = [period]
