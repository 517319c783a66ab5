"""How soon a connected system's account is closed, and how many calls a handover takes."""

import time

from django.conf import settings

from benchmarks.rounds import percentile, report
from consumers.systems.models import Account, Handover, System
from pin_identity.local.scim import ScimServer
from tests.support.factories import AgencyFactory, hire
from tests.support.outside import bitrix24
from tests.support.stack import Http, with_token
from tests.support.systems import add_system
from tests.support.waiting import until

TERMINATIONS, IDLE_SECONDS, ITEMS = 20, 2.3, 5000


def measure(servers):
    settings.PIN_WEBHOOK_PRIVATE_HOSTS = [host := servers.own_address]
    with servers.processes() as processes:
        for command in ("publish_outbox", "consume all", "run_timers"):
            processes.start(*command.split(), PIN_WEBHOOK_PRIVATE_HOSTS=host)
        http = Http(processes.serve().url)
        _closings(servers, http)
        _handover(http)
    return {}


def _terminate(http, agency, agent, body):
    path = f"/api/v1/companies/{agency.id}/agents/{agent.id}/terminate"
    if (answer := http.send("POST", path, agency.head.token, body)).status != 200:
        raise AssertionError(answer.data)


def _connected(agency, connection):
    with_token(agency.head)
    system = add_system(agency, **connection, closes=True)
    until(
        lambda: (
            System.objects.get(id=system.id).checked_at and system.accounts.filter(is_watched=True)
        )
    )


def _closings(servers, http):
    """On `scim2-server`. The pauses let the workers slow down, as they do between real exits."""
    agency, server, seconds = AgencyFactory(), ScimServer(servers.folder / "scim.log"), []
    agents = [hire(agency) for _ in range(TERMINATIONS)]
    server.start()
    try:
        ids = [
            server.add_user("b", f"u{a.id}", "", phoneNumbers=[{"value": a.phone}]) for a in agents
        ]
        _connected(agency, {"kind": "Scim", "url": server.url("b"), "secret": server.token})
        for number, (agent, id_) in enumerate(zip(agents, ids, strict=True)):
            System.objects.update(closed_lately=[])  # or the eleventh would wait for a head
            time.sleep(IDLE_SECONDS * (1 + number % 4))
            read_back = Account.objects.filter(remote_id=id_, confirmed_at__isnull=False)
            started = time.perf_counter()
            _terminate(http, agency, agent, {})
            until(read_back.exists, pause=0.01)
            seconds.append(time.perf_counter() - started)
            if server.call("b", "GET", f"Users/{id_}")["active"]:
                raise AssertionError(id_)
    finally:
        server.stop()
    report(
        "request to an account read back",
        f"p50 {percentile(seconds, 0.5):.2f} s, most {max(seconds):.2f} s",
    )


def _handover(http):
    """On the stand-in, which keeps a portal's limits. Each deal has a contact."""
    agency = AgencyFactory()
    leaver, *successors = people = [hire(agency) for _ in range(4)]
    with bitrix24.Bitrix24() as portal:
        ids = [portal.add(f"{each.id}@example.com", phone=each.phone) for each in people]
        for _ in range(ITEMS * 3 // 10):
            contact = portal.add_item(bitrix24.CONTACT, ids[0])
            portal.add_item(bitrix24.DEAL, ids[0], contactId=contact["id"])
            portal.add_item(bitrix24.LEAD, ids[0])
        for _ in range(ITEMS // 10):
            portal.add_item(bitrix24.COMPANY, ids[0])
        _connected(agency, portal.connection)
        portal.requests.clear()
        started = time.perf_counter()
        _terminate(http, agency, leaver, {"successorAgentUserIds": [s.id for s in successors]})
        until(Handover.objects.filter(stage="Done").exists, seconds=300, pause=0.2)
        shares = [sum(portal.held_by(id_)) for id_ in ids]
        if shares[0] or max(shares) - min(shares[1:]) > 1 or portal.updates.total() != ITEMS:
            raise AssertionError(shares)
        calls = sum("/batch" in request.path for request in portal.requests)
        fewest = ITEMS // bitrix24.BATCH + ITEMS // (bitrix24.BATCH * bitrix24.PAGE)
        report(f"handing over {ITEMS:,} items", f"{time.perf_counter() - started:.0f} s")
        report("  its calls, against the fewest possible", f"{calls} against {fewest}")
        report("  other calls, to close and to read accounts", len(portal.requests) - calls)
        report("  calls refused for their rate", portal.times_limited)
