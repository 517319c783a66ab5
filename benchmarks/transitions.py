"""Accept and leave over HTTP, beside the least SQL that does the same."""

import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import common
from outbox import db
from pin_identity.local import programs
from tests.factories import AgencyFactory, UserFactory, invited
from tests.support.stack import Http, with_token

PAIRS, CLIENTS, SECONDS = 200, 32, 5


def measure(servers):
    agency = AgencyFactory(open_enrollment=True)
    with servers.processes() as processes:
        url = processes.serve().url
        runs = {
            "accept and leave over HTTP": lambda: over_http(Http(url), agency),
            "the same in pgbench": lambda: _in_pgbench(servers, agency),
        }
        own, floor = common.medians_of_three("ms", runs).values()
        agents = [with_token(user) for user in UserFactory.create_batch(CLIENTS)]
        common.median_of_three(
            f"{CLIENTS} clients", "transitions/s", lambda: _crowd(url, agency, agents)
        )
    return {"transition_vs_sql": own / floor}


def over_http(http, agency):
    """The median time of a transition, as half of a new agent's accept and leave."""
    agents = [with_token(user) for user in UserFactory.create_batch(PAIRS, password=None)]
    invitations = [invited(agency, agent.phone) for agent in agents]
    times = []
    for agent, invitation in zip(agents, invitations, strict=True):
        started = time.perf_counter()
        for path in (f"agent-invitations/{invitation.id}/accept", "agency-membership/leave"):
            if (answer := http.send("POST", f"/api/v1/me/{path}", agent.token)).status != 200:
                raise AssertionError(answer.data)
        times.append((time.perf_counter() - started) * 500)
    return statistics.median(times)


def _in_pgbench(servers, agency):
    ids = [user.id for user in UserFactory.create_batch(PAIRS, password=None)]
    prefix = servers.folder / "pgbench"
    # pgbench has only numbers for variables, so it is given the agents as one array.
    variables = {"agents": db.as_array(ids), "company": agency.id, "n": 0}
    programs.run(
        servers.postgres.bin / "pgbench",
        *("--no-vacuum", "--protocol=prepared", f"--transactions={PAIRS}"),
        *(f"--define={name}={value}" for name, value in variables.items()),
        *(
            f"--file={Path(__file__).with_name('transition.sql')}",
            "--log",
            f"--log-prefix={prefix}",
        ),
        servers.postgres.url,
    )
    [log] = servers.folder.glob("pgbench.*")
    microseconds = [int(line.split()[2]) for line in log.read_text().splitlines()]
    log.unlink()
    return statistics.median(microseconds) / 2000


def _crowd(url, agency, agents):
    started = time.perf_counter()

    def client(agent):
        http, statuses = Http(url), []
        while time.perf_counter() < started + SECONDS:
            for path in ("become-agent", "agency-membership/leave"):
                statuses.append(
                    http.send(
                        "POST", f"/api/v1/me/{path}", agent.token, {"companyId": agency.id}
                    ).status
                )
        return statuses

    with ThreadPoolExecutor(CLIENTS) as pool:
        statuses = Counter(status for each in pool.map(client, agents) for status in each)
    if set(statuses) != {200}:
        raise AssertionError(f"Not every request succeeded: {statuses}")
    return statuses[200] / (time.perf_counter() - started)
