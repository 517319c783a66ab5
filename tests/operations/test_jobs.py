"""The one queue of jobs."""

from collections import Counter
from datetime import timedelta
from uuid import UUID

import pytest
from django.db import transaction
from django.db.models.functions import Now

from memberships import counters, jobs, retention
from memberships.errors import Unavailable
from memberships.jobs import Lane, Task
from memberships.models import Job, Membership
from outbox import db
from pin_identity import timers
from tests.support import factories as make
from tests.support.jobs import retries_fall_due
from tests.support.races import race

A, B, MINUTE = UUID(int=1), UUID(int=2), timedelta(minutes=1)


def lane(run):
    return Lane({"Export": Task(run, MINUTE, 3 * MINUTE)})


def drain(running):
    while running.step():
        pass


def test_each_kind_has_one_lane():
    assert sorted(k for each in timers.LANES.values() for k in each) == sorted(jobs.JobKind.values)


def test_a_job_is_queued_only_if_its_cause_commits():
    with transaction.atomic():
        jobs.queue("Export", "lost")
        transaction.set_rollback(True)

    assert not Job.objects.exists()


def test_agencies_take_turns_also_between_the_pieces_of_one_job():
    done = []
    for target, agency in [("a1", A), ("a2", A), ("a3", A), ("b", B)]:
        jobs.queue("Export", target, company_id=agency)

    drain(lane(lambda job: done.append(job.target) or (job.target == "b" and len(done) < 3)))

    assert done == ["a1", "b", "a2", "b", "a3"]
    assert not Job.objects.exists()


@pytest.mark.parametrize(("error", "failures"), [(Unavailable, 0), (ZeroDivisionError, 3)])
def test_a_failure_is_shown_and_retried_with_back_off(error, failures):
    def fail(job):
        raise error("+79990001001")

    jobs.queue("Export", "x")
    waits = []
    for _ in range(3):
        drain(lane(fail))
        waits.append(round((Job.objects.get().run_at - db.now()) / MINUTE))
        retries_fall_due()

    assert waits == [1, 2, 3]
    assert Job.objects.get().error == error.__name__
    assert counters.timer_failures() == failures


def test_a_job_whose_worker_is_killed_is_taken_over():
    def die(job):
        raise SystemExit

    jobs.queue("Export", "x")
    with pytest.raises(SystemExit):
        lane(die).step()

    assert lane(lambda job: None).step() == 0
    retries_fall_due()
    assert lane(lambda job: None).step() == 1


def test_one_that_is_asked_for_while_it_runs_runs_again():
    runs = []
    jobs.queue("Export", "x")

    drain(lane(lambda job: runs.append(1) or (len(runs) == 1 and jobs.queue("Export", "x"))))

    assert len(runs) == 2


def test_one_that_has_expired_is_dropped():
    jobs.queue("Export", "x", lifetime=MINUTE)
    Job.objects.update(expires_at=Now())

    assert lane(lambda job: None).step() == 0
    retention.prune()
    assert not Job.objects.exists()


def test_workers_that_race_do_each_job_once():
    done = []
    for number in range(30):
        jobs.queue("Export", number)

    race(*[lambda: drain(lane(lambda job: done.append(job.target)))] * 3)

    assert Counter(done) == Counter(map(str, range(30)))


def test_another_agencys_exit_does_not_wait_behind_a_backlog(agency):
    for _ in range(4):
        make.schedule(agency, make.hire(agency))
    make.schedule(other := make.AgencyFactory(), make.hire(other))
    make.reach_the_moment()

    exits = Lane(timers.LANES["exits"])
    exits.step(), exits.step()

    ended = Membership.objects.filter(status="Left").values_list("company", flat=True)
    assert sorted(ended) == sorted([agency.id, other.id])
