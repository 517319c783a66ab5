import random
import time
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from memberships.models import Pause, ScheduledTermination
from tests.chaos import checker
from tests.chaos.clients import Clients
from tests.chaos.faults import Faults
from tests.support import stack
from tests.support.pipeline import is_drained
from tests.support.waiting import until

CLIENTS = 6


def run(seed, transitions, faults):
    """The seed fixes the faults and each client's choices, but not how the threads interleave."""
    started, chance = time.monotonic(), random.Random(seed)
    with stack.running() as servers, servers.processes() as processes:
        fleet = Faults(servers, processes, chance)
        clients = Clients(fleet.url)
        connection.close()
        with ThreadPoolExecutor(CLIENTS) as pool:
            working = [
                pool.submit(clients.work, random.Random(chance.random())) for _ in range(CLIENTS)
            ]

            def reach(count):
                def reached():
                    fleet.tend()
                    return any(w.done() for w in working) or clients.record.transitions >= count

                until(reached, seconds=300)

            try:
                for number in range(1, faults + 1):
                    reach(transitions * number // (faults + 1))
                    print(f"{clients.record.transitions:6}  {fleet.inject()}", flush=True)
                reach(transitions)
                until(lambda: fleet.tend() == 0)
            finally:
                clients.stop.set()
        for client in working:
            client.result()

        pending = ScheduledTermination.objects.filter(status="Pending")
        running_out = Pause.objects.filter(status="Paused", until__isnull=False)
        until(
            lambda: not (pending.exists() or running_out.exists()) and is_drained(),
            seconds=300,
            pause=0.5,
        )
        damage = checker.check(clients.record, servers.kafka.address)
        fleet.tend()
    print(f"Took {time.monotonic() - started:.0f} s")
    result = {"transitions": clients.record.transitions, "faults": faults}
    result |= {kind: len(found) for kind, found in damage.items()}
    problems = [f"{kind}: {each}" for kind, found in damage.items() for each in found]
    return result, problems + fleet.crashes + clients.record.server_errors
