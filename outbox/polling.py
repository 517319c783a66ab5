"""Looking for work cheaply, since an idle installation does little else."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import Exists, QuerySet

from outbox import db
from outbox.models import Installation

Due = Callable[[], QuerySet[Any]]
"""A function that returns a queryset which has a row whenever there is work.

The query is built only once, so it must take the time from `Now()`.
"""


class Poll:
    """Asks in one statement which of several queries have a row."""

    def __init__(self, queries: Sequence[Due]) -> None:
        self._queries = queries

    def __call__(self) -> tuple[bool, ...]:
        return db.query(*self._statement)[0] if self._queries else ()

    @cached_property
    def _statement(self) -> tuple[str, Any]:
        answers = (Exists(due()) for due in self._queries)
        return Installation.objects.values_list(*answers).query.sql_with_params()  # It has one row.


@dataclass(frozen=True)
class Timer:
    """A step that need be taken only while `due` has a row."""

    step: Callable[[], int]
    due: Due

    def __call__(self) -> int:
        return self.step()
