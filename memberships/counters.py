"""Counters for things that leave no row to count, such as lost races."""

import logging
from collections.abc import Callable

from django.db.models import F

from memberships.errors import ConcurrencyConflict, Refusal
from memberships.models import Counter
from outbox import db

logger = logging.getLogger(__name__)

_CONFLICTS, _TIMER_FAILURES = "conflicts", "timer failures"
_WITHHELD_CODES = "withheld codes"


def count_conflict(refusal: Refusal) -> None:
    if isinstance(refusal, ConcurrencyConflict):
        _count(_CONFLICTS)


def contained(work: Callable[[], int], *, what: str) -> int:
    """Do one piece of a timer's work. If it fails, log and count that, and return 0.

    An outage is raised, since the rest of the work would meet it too.
    """
    try:
        return work()
    except Exception as error:
        if db.is_transient(error):
            raise
        logger.exception("%s failed, and will be tried again", what)
        _count(_TIMER_FAILURES)
        return 0


def conflicts() -> int:
    return _total(_CONFLICTS)


def timer_failures() -> int:
    return _total(_TIMER_FAILURES)


def count_withheld_code() -> None:
    _count(_WITHHELD_CODES)


def withheld_codes() -> int:
    return _total(_WITHHELD_CODES)


def _count(name: str) -> None:
    Counter.objects.get_or_create(name=name, defaults={"value": 0})
    Counter.objects.filter(name=name).update(value=F("value") + 1)


def _total(name: str) -> int:
    return sum(Counter.objects.filter(name=name).values_list("value", flat=True))
