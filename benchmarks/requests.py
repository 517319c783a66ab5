"""The access check and a transition, each beside its counterpart in Keycloak."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg

from benchmarks import grown, transitions, wrk
from benchmarks.peers import keycloak
from benchmarks.rounds import percentile, report, take_turns
from memberships.access import MEMBER
from memberships.models import User
from outbox import db
from pin_identity.local import programs
from tests.support.factories import AgencyFactory, UserFactory, hire
from tests.support.pipeline import is_drained
from tests.support.stack import Http, with_token
from tests.support.waiting import until

USERS, MANY_USERS, CROWD, MOVES_A_SECOND = 1000, 20_000, 32, 10
WARM_SECONDS = 300
"""Keycloak goes on gaining for minutes."""


def measure(servers):
    agency = AgencyFactory(open_enrollment=True)
    checks = _checks(servers, agency)
    with servers.processes() as processes, keycloak.running(servers, USERS) as peer:
        url = processes.serve(PIN_PREPARED_STATEMENTS="false").url
        own = partial(wrk.rate, url, checks, servers.folder, status=204)
        theirs = partial(peer.introspections, servers.folder)
        theirs()  # A wrong answer should stop the run now, and not after the warming.
        runs = {"access check": own, "Keycloak's introspection": theirs}
        few = list(take_turns("answers/s", runs, least_seconds=WARM_SECONDS).values())
        runs = {
            f"{name}, {wrk.CROWD}": partial(run, clients=wrk.CROWD) for name, run in runs.items()
        }
        many = list(take_turns("answers/s", runs, least_seconds=wrk.SECONDS).values())
        ratios = {
            "check_vs_keycloak": few[0] / few[1],
            "crowd_check_vs_keycloak": many[0] / many[1],
        }
        _beside_busy_pages(processes, servers, checks)
        url = processes.serve().url
        runs = {
            "accept and leave": lambda: transitions.over_http(Http(url), agency),
            "Keycloak's add and remove": peer.transitions,
            "the same in pgbench": partial(transitions.in_pgbench, servers, agency),
        }
        own, theirs, floor = take_turns("ms", runs, peer="Keycloak's add and remove").values()
        agents = [with_token(user) for user in UserFactory.create_batch(CROWD)]
        crowd = {f"{CROWD} clients": partial(transitions.in_a_crowd, url, agency, agents)}
        take_turns("transitions/s", crowd, rounds=3, warm=False)
        ratios |= {"transition_vs_keycloak": own / theirs, "transition_vs_sql": own / floor}
        ratios["busy_check_vs_keycloak"] = _while_busy(processes, servers, agency, peer)
        peer.record_admin_events()
        name = "Keycloak, with the role and the session"
        runs = {
            "accept and leave": runs["accept and leave"],
            name: partial(peer.transitions, whole=True),
        }
        own, theirs = take_turns("ms", runs, peer=name).values()
    return ratios | {"whole_transition_vs_keycloak": own / theirs}


def _while_busy(processes, servers, agency, peer):
    peer.sign_in_more(MANY_USERS - USERS)
    grown.grow(agency, 1, MANY_USERS)
    path = f"/api/v1/access/check?permission={MEMBER}&companyId="
    checks = [
        ("GET", f"{path}{user.company_id}", f"Bearer {with_token(user).token}", "")
        for user in User.objects.filter(phone__startswith="+7995")
    ]
    url = processes.serve(PIN_PREPARED_STATEMENTS="false").url
    movers = [with_token(user) for user in UserFactory.create_batch(CROWD)]
    runs = {
        "access check, busy": partial(
            _beside,
            partial(transitions.moves, url, agency, movers),
            partial(wrk.rate, url, checks, servers.folder, status=204),
        ),
        "Keycloak's introspection, busy": partial(
            _beside, peer.moves, partial(peer.introspections, servers.folder)
        ),
    }
    own, theirs = take_turns("answers/s", runs, least_seconds=5 * wrk.SECONDS).values()
    return own / theirs


def _beside(make_moves, run):
    """`run`, while joins and exits go on at a steady pace. It ends after an exit."""
    moves, started, count = make_moves(), time.perf_counter(), 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        while count % 2 or not running.done():
            next(moves)
            count += 1
            time.sleep(max(0, started + count / MOVES_A_SECOND - time.perf_counter()))
    if (pace := count / (time.perf_counter() - started)) < 0.9 * MOVES_A_SECOND:
        report("  joins and exits fell behind", f"{pace:.1f} a second")
    return running.result()


def _beside_busy_pages(processes, servers, checks):
    """The process has one thread, and that is waiting for a locked row."""
    web = processes.serve("--workers=1", "--threads=1", PIN_LOCK_WAIT_SECONDS="25")
    blocked, http, times = with_token(UserFactory()), Http(web.url), []
    with ThreadPoolExecutor(1) as pool, psycopg.connect(servers.postgres.url) as holder:
        holder.execute("SELECT FROM users WHERE id = %s FOR UPDATE", [blocked.id])
        page = pool.submit(Http(web.url).send, "PATCH", "/api/v1/me", blocked.token, {})
        until(lambda: db.query("SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'"))
        for method, path, authorization, _form in checks[:1] + checks:
            started = time.perf_counter()
            status = http.send(method, path, authorization.split()[1]).status
            times.append((time.perf_counter() - started) * 1000)
            if status != 204 or page.done():
                raise AssertionError("The check failed, or the page was not waiting.")
        holder.rollback()
    programs.stop(web)
    first, *rest = times
    shares = " ".join(f"{percentile(rest, share):.1f}" for share in (0.5, 0.99, 1))
    report("a check beside busy pages: p50, p99, most", f"{shares} ms; the first, {first:.0f} ms")


def _checks(servers, agency):
    agents = [with_token(hire(agency, password=None)) for _ in range(USERS)]
    with servers.processes() as processes:
        processes.start("publish_outbox")
        processes.start("consume", "all")
        until(is_drained, seconds=120, pause=0.5)
    db.query("VACUUM ANALYZE")
    path = f"/api/v1/access/check?permission={MEMBER}&companyId={agency.id}"
    return [("GET", path, f"Bearer {agent.token}", "") for agent in agents]
