"""Accept and leave over HTTP, beside the least SQL that does the same."""

import random
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from outbox import db
from pin_identity.local import programs
from tests.support.factories import UserFactory, invited
from tests.support.stack import Http, with_token

PAIRS, SECONDS = 100, 5


def over_http(http, agency, pairs=PAIRS):
    """The median time of a transition, as half of a new agent's accept and leave."""
    agents = [with_token(user) for user in UserFactory.create_batch(pairs, password=None)]
    invitations = [invited(agency, agent.phone) for agent in agents]
    times = []
    for agent, invitation in zip(agents, invitations, strict=True):
        started = time.perf_counter()
        for path in (f"agent-invitations/{invitation.id}/accept", "agency-membership/leave"):
            if (answer := http.send("POST", f"/api/v1/me/{path}", agent.token)).status != 200:
                raise AssertionError(answer.data)
        times.append((time.perf_counter() - started) * 500)
    return statistics.median(times)


def in_pgbench(servers, agency):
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


def moves(url, agency, agents):
    """Endless joins and exits, one for each `next`."""
    http = Http(url)
    while True:
        agent = random.choice(agents)
        for path in ("become-agent", "agency-membership/leave"):
            answer = http.send("POST", f"/api/v1/me/{path}", agent.token, {"companyId": agency.id})
            if answer.status != 200:
                raise AssertionError(answer.data)
            yield


def in_a_crowd(url, agency, agents):
    """Transitions a second, with a client for each agent."""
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

    with ThreadPoolExecutor(len(agents)) as pool:
        statuses = Counter(status for each in pool.map(client, agents) for status in each)
    if set(statuses) != {200}:
        raise AssertionError(f"Not every request succeeded: {statuses}")
    return statuses[200] / (time.perf_counter() - started)
