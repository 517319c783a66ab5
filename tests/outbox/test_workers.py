import threading
from concurrent.futures import ThreadPoolExecutor

from django.db.models.functions import Now

from memberships import jobs
from memberships.models import Job
from outbox import db, workers
from outbox.polling import Poll
from tests.support.waiting import until


def due(kind):
    return lambda: Job.objects.filter(kind=kind, run_at__lte=Now())


def test_a_poll_answers_for_each_query_in_one_statement(django_assert_num_queries):
    poll = Poll([due("Export"), due("Closing")])
    assert poll() == (False, False)
    jobs.queue("Closing", "one")
    with django_assert_num_queries(1):
        assert poll() == (False, True)


def test_a_sleeping_worker_is_woken_only_for_its_own_work(monkeypatch):
    monkeypatch.setattr(workers, "HEARTBEAT_SECONDS", 3600)
    stop, steps = threading.Event(), []

    def worker(kind):
        def step():
            steps.append(kind)
            return due(kind)().delete()[0]

        return workers.Worker(kind, step, 0.01, 0.01, due=due(kind))

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(workers.run_until, stop, worker("Export"), worker("Closing"))
        try:
            until(lambda: len(steps) == 2)
            jobs.queue("Closing", "one", at=db.now())
            until(lambda: not Job.objects.exists())
        finally:
            stop.set()
    running.result()

    assert steps.count("Export") == 1
