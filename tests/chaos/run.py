import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import timedelta

from django.db import connection
from django.db.models.functions import Now

from consumers.webhooks.models import Delivery
from memberships.models import Job, JoinRequest, Pause, Posting, Resignation, ScheduledTermination
from tests.chaos import checker, cluster, upgrade
from tests.chaos.clients import Clients
from tests.chaos.faults import Faults
from tests.chaos.mailboxes import Mail, keep_tending
from tests.chaos.network_faults import NetworkFaults
from tests.chaos.record import Record
from tests.support import stack
from tests.support.gateway import Gateway
from tests.support.pipeline import is_drained
from tests.support.waiting import until

CLIENTS = 6
PROFILES = {  # The servers, what happens to them, and the usual numbers of transitions and faults.
    "single": (stack.running, Faults, 5000, 50),
    "network": (cluster.running, NetworkFaults, 5000, 100),
    "upgrade": (stack.running, upgrade.Upgrade, 700, upgrade.STEPS),
}


def run(seed, profile, transitions=None, faults=None):
    """The seed fixes the faults and each client's choices, but not how the threads interleave."""
    started, chance, record = time.monotonic(), random.Random(seed), Record(hooked=[])
    running, faulty, usual_transitions, usual_faults = PROFILES[profile]
    transitions = transitions or usual_transitions
    faults = usual_faults if faults is None else faults
    with (
        running() as servers,
        Gateway(host=servers.own_address) as endpoint,
        servers.processes() as processes,
        ExitStack() as outside,
    ):
        fleet = faulty(servers, processes, chance, record)
        clients = Clients(fleet.url, record, endpoint, spare=transitions // 50)
        # The release that an upgrade begins with has no connectors.
        for agency in clients.agencies if profile != "upgrade" else ():
            record.mails.append(
                outside.enter_context(Mail(agency, clients.people, servers.own_address))
            )
        with _tended(record.mails):
            _work(clients, fleet, chance, transitions, faults)
            until(lambda: fleet.tend() == 0 and _is_settled(record), seconds=600, pause=0.5)
        damage = checker.check(record, servers.kafka.address)
        fleet.tend()
        result = {"transitions": record.transitions, "faults": faults, **fleet.figures()}
        print(f"Took {time.monotonic() - started:.0f} s. {_tally(record)}")
    result |= {kind: len(found) for kind, found in damage.items()}
    result["longest_outage_seconds"] = round(record.longest_outage, 1)
    problems = [f"{kind}: {each}" for kind, found in damage.items() for each in found]
    if not (_agents_admitted(record) and record.refusals):
        problems.append("No agent was admitted, or none refused, so the checks prove nothing.")
    if record.mails and not any(mail.blocked for mail in record.mails):
        problems.append("No account was closed, so their counts prove nothing.")
    return result, problems + fleet.problems + record.server_errors


@contextmanager
def _tended(mails):
    with ThreadPoolExecutor(1) as pool:
        tending = pool.submit(keep_tending, mails, stop := threading.Event())
        try:
            yield
        finally:
            stop.set()
    tending.result()


def _agents_admitted(record):
    agents = {call.agent_id for call in record.joins}
    return sum(call.agent_id in agents for call in record.admitted)


def _tally(record):
    counts = {
        "checks answered": record.checks,
        "agents admitted": _agents_admitted(record),
        "refused just after an exit or a pause": record.refusals,
        "deals won": len(record.won),
        "paid": len(record.paid),
        "people erased": len(record.erased),
        "accounts closed": sum(len(mail.blocked) for mail in record.mails),
        "pauses": Pause.objects.count(),
        "notices": Resignation.objects.count(),
        "postings": Posting.objects.count(),
        "requests approved": JoinRequest.objects.filter(status="Approved").count(),
    }
    return ", ".join(f"{count} {what}" for what, count in counts.items())


def _work(clients, fleet, chance, transitions, faults):
    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        working = [
            pool.submit(clients.work, random.Random(chance.random())) for _ in range(CLIENTS)
        ]
        working.append(pool.submit(clients.keep_checking, random.Random(chance.random())))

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


def _is_settled(record):
    owed = [
        ScheduledTermination.objects.filter(status="Pending"),
        Resignation.objects.filter(status="Pending"),
        Pause.objects.filter(status="Paused", until__isnull=False),
        Delivery.objects.exclude(attempt_at=None),
    ]
    if any(each.exists() for each in owed) or not is_drained() or owed[-1].exists():
        return False
    is_awake = Job.objects.filter(
        kind="Accounts", run_at__lte=Now() + timedelta(minutes=1)
    ).exists()
    return not is_awake and all(mail.is_settled() for mail in record.mails)
