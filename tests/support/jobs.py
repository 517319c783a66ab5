"""Running the jobs and the timers in the test's own thread."""

from django.db.models.functions import Now

from memberships.jobs import Lane
from memberships.models import Job
from pin_identity import timers

TASKS = {kind: task for lane in timers.LANES.values() for kind, task in lane.items()}


def run_next(kind):
    """One piece of one job, if any is due. Returns how many there were."""
    return Lane({kind: TASKS[kind]}).step()


def run_all(kind):
    lane, count = Lane({kind: TASKS[kind]}), 0
    while lane.step():
        count += 1
    return count


def run_due_exits():
    return run_all("DueExit")


def run_due():
    return run_due_exits() + timers.Timers().step()


def retries_fall_due():
    Job.objects.filter(attempts__gt=0).update(run_at=Now())
