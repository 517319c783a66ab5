"""The one queue for work that is neither an event's effect nor a message's delivery.

A job is queued in its cause's transaction. `run_timers` gives each lane a thread, so a long job
never delays a due exit, and within a lane the agencies take turns. A job may run twice, as when its
worker is frozen, so each one reads its target again under the target's lock.
"""

import logging
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from django.db import connection
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from memberships.counters import contained
from memberships.errors import Refusal
from memberships.models import Job
from memberships.vocabulary import JobKind
from outbox import db
from outbox.db import NO_AGENCY

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    """How one kind of job is done."""

    run: Callable[[Job], bool | timedelta | None]
    """The function that does the job.

    If work remains, it returns True, or how long to wait before the next piece. If it raises a
    refusal, the job is retried later.
    """
    first_retry: timedelta
    """The delay before the first retry.

    It is also how long a worker has before another takes the job over, unless it calls `report`
    with a lease.
    """
    longest_retry: timedelta


def queue(
    kind: JobKind,
    target: object,
    *,
    company_id: UUID | None = None,
    at: datetime | None = None,
    lifetime: timedelta | None = None,
    total: int = 0,
) -> None:
    """Queue a job. If one of this kind is already queued for the target, reset it instead."""
    job = Job(
        kind=kind,
        target=str(target),
        company_id=company_id or NO_AGENCY,
        run_at=at or Now(),
        queued_at=Now(),
        total=total,
        expires_at=Now() + lifetime if lifetime else None,
    )
    afresh = ["run_at", "queued_at", "expires_at", "attempts", "error", "done", "total"]
    Job.objects.bulk_create(
        [job], update_conflicts=True, unique_fields=["kind", "target"], update_fields=afresh
    )


def of(kind: JobKind, target: object) -> QuerySet[Job]:
    return Job.objects.filter(kind=kind, target=str(target))


def run_at_once(kind: JobKind, target: object, run: Callable[[Job], object]) -> None:
    """Run a short job in this thread, before any worker can take it.

    If it is refused or has work left, it stays queued for a worker.
    """
    for job in of(kind, target):
        if not run(job):
            _same(job).delete()


def report(job: Job, done: int, *, lease: timedelta = timedelta(0)) -> None:
    """Record a job's progress. With a `lease`, no other worker takes it over for that long."""
    _same(job).update(done=done, **{"run_at": Now() + lease} if lease else {})


class Lane:
    """Does the jobs of some kinds, one at a time. Several processes may run the same lane."""

    def __init__(self, tasks: Mapping[JobKind, Task]) -> None:
        self._tasks = tasks
        self._last_turn = NO_AGENCY

    def due(self) -> QuerySet[Job]:
        is_live = Q(expires_at=None) | Q(expires_at__gt=Now())
        return Job.objects.filter(is_live, kind__in=self._tasks, run_at__lte=Now())

    def step(self) -> int:
        due = self._free()
        if not due.exists() or (job := db.next_in_turn(due, self._last_turn, "run_at")) is None:
            return 0
        self._last_turn, task = job.company_id, self._tasks[JobKind(job.kind)]
        wait = min(task.first_retry * 2 ** min(job.attempts, 10), task.longest_retry)
        if due.filter(id=job.id).update(run_at=Now() + wait, attempts=job.attempts + 1):
            self._start(job, task)
        return 1

    def close(self) -> None:
        """Wait for the jobs that have been started."""

    def _free(self) -> QuerySet[Job]:
        return self.due()

    def _start(self, job: Job, task: Task) -> None:
        contained(partial(_attempt, job, task), what=f"The job {job.kind} {job.target}")


class WideLane(Lane):
    """Gives each job a thread, for jobs that wait on someone else's server."""

    MOST, MOST_OF_AN_AGENCY = 64, 4

    def __init__(self, tasks: Mapping[JobKind, Task]) -> None:
        super().__init__(tasks)
        self._pool = ThreadPoolExecutor(self.MOST)
        self._running: dict[Future[None], Job] = {}

    def step(self) -> int:
        for future in (ended := [each for each in self._running if each.done()]):
            del self._running[future]
            future.result()
        return len(ended) + (super().step() if len(self._running) < self.MOST else 0)

    def close(self) -> None:
        self._pool.shutdown()

    def _free(self) -> QuerySet[Job]:
        counts = Counter(job.company_id for job in self._running.values())
        busy = [id_ for id_, count in counts.items() if count >= self.MOST_OF_AN_AGENCY]
        running = [job.id for job in self._running.values()]
        return self.due().exclude(id__in=running).exclude(company_id__in=busy)

    def _start(self, job: Job, task: Task) -> None:
        self._running[self._pool.submit(self._run_apart, job, task)] = job

    def _run_apart(self, job: Job, task: Task) -> None:
        with closing(connection), db.unprepared():
            super()._start(job, task)


def _attempt(job: Job, task: Task) -> int:
    """Run a job once, and then delete it, reschedule it or record its error.

    Its next attempt is already scheduled, so nothing is lost if the worker is killed.
    """
    try:
        has_more = task.run(job)
    except Exception as error:
        if not db.is_transient(error):  # Only the class is kept: a text may quote an address.
            _same(job).update(error=type(error).__name__)
        if not isinstance(error, Refusal):
            raise
        logger.warning("The job %s %s will be retried: %s", job.kind, job.target, error.code)
    else:
        if has_more or isinstance(has_more, timedelta):
            again = Now() + has_more if isinstance(has_more, timedelta) else Now()
            _same(job).update(run_at=again, attempts=0, error="")
        else:
            _same(job).delete()
    return 1


def _same(job: Job) -> QuerySet[Job]:
    """Return a queryset of this job, which is empty if it has been queued again meanwhile."""
    return Job.objects.filter(id=job.id, queued_at=job.queued_at)
