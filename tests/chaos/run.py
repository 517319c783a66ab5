import random
import time
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from consumers.webhooks.models import Delivery
from memberships.models import Pause, Resignation, ScheduledTermination
from tests.chaos import checker, cluster
from tests.chaos.clients import Clients
from tests.chaos.faults import ClusterFaults, Faults
from tests.support import stack
from tests.support.gateway import Gateway
from tests.support.pipeline import is_drained
from tests.support.waiting import until

CLIENTS = 6
PROFILES = {"single": (stack.running, Faults), "cluster": (cluster.running, ClusterFaults)}


def run(seed, transitions, faults, profile="single"):
    """The seed fixes the faults and each client's choices, but not how the threads interleave."""
    started, chance = time.monotonic(), random.Random(seed)
    running, faulty = PROFILES[profile]
    with running() as servers, Gateway() as endpoint, servers.processes() as processes:
        fleet = faulty(servers, processes, chance)
        clients = Clients(fleet.url, endpoint, spare=transitions // 50)
        _work(clients, fleet, chance, transitions, faults)
        until(lambda: fleet.tend() == 0 and _is_settled(), seconds=600, pause=0.5)
        damage = checker.check(clients.record, servers.kafka.address)
        fleet.tend()
    record = clients.record
    print(
        f"Took {time.monotonic() - started:.0f} s: {len(record.won)} deals won,"
        f" {len(record.paid)} paid, {len(record.erased)} people erased"
    )
    result = {"transitions": record.transitions, "faults": faults, "failovers": fleet.failovers}
    result |= {kind: len(found) for kind, found in damage.items()}
    result["longest_outage_seconds"] = round(record.longest_outage, 1)
    problems = [f"{kind}: {each}" for kind, found in damage.items() for each in found]
    return result, problems + fleet.crashes + record.server_errors


def _work(clients, fleet, chance, transitions, faults):
    with ThreadPoolExecutor(CLIENTS) as pool:
        working = [
            pool.submit(clients.work, random.Random(chance.random())) for _ in range(CLIENTS)
        ]

        def reach(count):
            def reached():
                fleet.tend()
                return any(w.done() for w in working) or clients.record.transitions >= count

            until(reached, seconds=300, pause=0.1)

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
    connection.close()


def _is_settled():
    owed = [
        ScheduledTermination.objects.filter(status="Pending"),
        Resignation.objects.filter(status="Pending"),
        Pause.objects.filter(status="Paused", until__isnull=False),
        Delivery.objects.exclude(attempt_at=None),
    ]
    return not any(each.exists() for each in owed) and is_drained() and not owed[-1].exists()
