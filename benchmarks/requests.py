"""The access check and a transition, each beside its counterpart in Keycloak."""

from functools import partial

from benchmarks import transitions, wrk
from benchmarks.peers import keycloak
from benchmarks.rounds import take_turns
from memberships.access import MEMBER
from outbox import db
from tests.factories import AgencyFactory, UserFactory, hire
from tests.support.pipeline import is_drained
from tests.support.stack import Http, with_token
from tests.support.waiting import until

USERS, CROWD = 1000, 32


def measure(servers):
    agency = AgencyFactory(open_enrollment=True)
    checks = _checks(servers, agency)
    with servers.processes() as processes, keycloak.running(servers, USERS) as peer:
        url, granian = processes.serve().url, processes.serve_by_granian().url
        runs = {
            "access check": partial(wrk.rate, url, checks, servers.folder, status=204),
            "the same under Granian": partial(
                wrk.rate, granian, checks, servers.folder, status=204
            ),
            "Keycloak's introspection": partial(peer.introspections, servers.folder),
        }
        own, other, theirs = take_turns("answers/s", runs, peer="Keycloak's introspection").values()
        ratios = {"check_vs_keycloak": own / theirs, "granian_check_vs_keycloak": other / theirs}
        runs = {
            "accept and leave": lambda: transitions.over_http(Http(url), agency),
            "Keycloak's add and remove": partial(peer.transitions, USERS // 2),
            "the same in pgbench": partial(transitions.in_pgbench, servers, agency),
        }
        own, theirs, floor = take_turns("ms", runs, peer="Keycloak's add and remove").values()
        agents = [with_token(user) for user in UserFactory.create_batch(CROWD)]
        crowd = {f"{CROWD} clients": partial(transitions.in_a_crowd, url, agency, agents)}
        take_turns("transitions/s", crowd, rounds=3, warm=False)
    return ratios | {"transition_vs_keycloak": own / theirs, "transition_vs_sql": own / floor}


def _checks(servers, agency):
    agents = [with_token(hire(agency, password=None)) for _ in range(USERS)]
    with servers.processes() as processes:
        processes.start("publish_outbox")
        processes.start("consume", "all")
        until(is_drained, seconds=120, pause=0.5)
    db.query("VACUUM ANALYZE")
    path = f"/api/v1/access/check?permission={MEMBER}&companyId={agency.id}"
    return [("GET", path, f"Bearer {agent.token}", "") for agent in agents]
