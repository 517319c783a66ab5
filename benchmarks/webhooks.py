"""Events a second to one endpoint that answers at once, while another hangs."""

import threading
import time

from benchmarks import common
from benchmarks.rounds import report
from consumers.webhooks import operations
from tests.support.factories import OperatorFactory
from tests.support.gateway import Gateway
from tests.support.pipeline import MEMBERSHIPS
from tests.support.waiting import until

EVENTS = 5000


def measure(servers):
    released, operator = threading.Event(), OperatorFactory()
    with Gateway() as fast, Gateway() as hanging, servers.processes() as processes:
        hanging.answer = lambda path, body: (released.wait(), (200, {}))[1]
        for each in (hanging, fast):
            address = f"http://{each.address}/"
            operations.add(actor=operator, company_id=None, url=address, wanted=[MEMBERSHIPS])
        common.fill_outbox(EVENTS)
        for worker in ("publish_outbox", "consume webhooks", "run_timers"):
            processes.start(*worker.split())
        until(lambda: fast.requests, seconds=120, pause=0.005)
        started = time.perf_counter()
        until(lambda: len(fast.requests) >= EVENTS, seconds=300)
        report("webhooks, events a second", f"{EVENTS / (time.perf_counter() - started):.0f}")
        released.set()
    return {}
