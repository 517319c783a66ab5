"""When two periods of work overlap."""

from collections.abc import Callable, Iterable, Iterator
from datetime import date
from typing import TypeVar

T = TypeVar("T")
Span = tuple[date, date | None]
"""A start and an end, both days or both moments. The end is None while it lasts."""


def overlap(one: Span, other: Span) -> bool:
    """One that begins when the other ends does not overlap it, unless the two are the same."""
    (start, end), (other_start, other_end) = one, other
    is_apart = (end and end <= other_start) or (other_end and other_end <= start)
    return one == other or not is_apart


def shared_days(one: Span, other: Span) -> int:
    """Of two spans of days, each of which includes its last."""
    (start, end), (other_start, other_end) = one, other
    return max((min(end or date.max, other_end or date.max) - max(start, other_start)).days + 1, 0)


def overlapping_pairs(periods: Iterable[T], span: Callable[[T], Span]) -> Iterator[tuple[T, T]]:
    """Each period that overlaps an earlier one, after the earlier one that lasts longest."""
    longest: list[T] = []
    for period in sorted(periods, key=lambda each: span(each)[0]):
        yield from ((each, period) for each in longest if overlap(span(each), span(period)))
        end, reached = span(period)[1], span(longest[0])[1] if longest else span(period)[0]
        if not longest or (reached and (end is None or end > reached)):
            longest = [period]
