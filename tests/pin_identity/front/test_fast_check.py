"""The front's yes is never stale, and never waits for Django."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import jwt
import psycopg
import pytest

from memberships.auth import credentials
from outbox import db, installation
from pin_identity.local import programs
from tests.support.api import Api
from tests.support.factories import dismiss, hire
from tests.support.issuer import Issuer
from tests.support.link import Link
from tests.support.metrics import scrape
from tests.support.servers import end_other_connections
from tests.support.stack import ONE_PROCESS, Http, asker
from tests.support.waiting import until


def logged(web):
    return [json.loads(line) for line in web.log.read_text().splitlines()]


def test_no_check_begun_after_a_terminations_200_says_yes(processes, agency, head):
    web, token = processes.serve(), Api(head).token

    def keep_asking(ask, has_said_yes, is_done):
        while not is_done.is_set():
            if ask().status == 204:
                has_said_yes.set()
        return [ask().status for _ in range(2)]

    with ThreadPoolExecutor(8) as pool:
        for agent in [hire(agency) for _ in range(15)]:
            has_said_yes, is_done = threading.Event(), threading.Event()
            askers = [asker(web, agency, agent) for _ in range(8)]
            later = [pool.submit(keep_asking, ask, has_said_yes, is_done) for ask in askers]
            try:
                assert has_said_yes.wait(30)
                path = f"/api/v1/companies/{agency.id}/agents/{agent.id}/terminate"
                assert Http(web.url).send("POST", path, token, {}).status == 200
            finally:
                is_done.set()
            assert {status for each in later for status in each.result()} == {403}


def test_a_check_does_not_join_a_query_that_has_begun(processes, postgres, agency, agent):
    """The first query has its snapshot, and is held up. The second check comes after a block."""
    web = processes.serve(*ONE_PROCESS)
    first, second = asker(web, agency, agent), asker(web, agency, agent)
    assert first().status == second().status == 204
    is_held = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ 'access_n'"
    with ThreadPoolExecutor(2) as pool, psycopg.connect(postgres.url) as holder:
        holder.execute("LOCK TABLE outbox_life")
        early = pool.submit(first)
        until(lambda: db.query(is_held), pause=0.01)
        db.query("UPDATE users SET signed_out_at = now() WHERE id = %s", [agent.id])
        late = pool.submit(second)
        until(late.running)
        holder.rollback()

    assert early.result().status == 204
    assert late.result().status == 401


def test_a_yes_needs_none_of_djangos_threads(processes, postgres, agency, agent):
    web, token = processes.serve(*ONE_PROCESS, "--threads", "1"), Api(agent).token
    ask = asker(web, agency, agent)
    is_waiting = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    with ThreadPoolExecutor(1) as pool, psycopg.connect(postgres.url) as holder:
        holder.execute("SELECT FROM users WHERE id = %s FOR UPDATE", [agent.id])
        page = pool.submit(Http(web.url).send, "PATCH", "/api/v1/me", token, {"fullName": "x"})
        until(lambda: db.query(is_waiting))

        assert ask().status == 204
        assert page.done() is False

        holder.rollback()
    assert page.result().status == 200


def test_an_issuer_that_hangs_delays_none_of_our_own_tokens(processes, agency, agent):
    with Issuer() as issuer, ThreadPoolExecutor(1) as pool:
        web = processes.serve(*ONE_PROCESS, **issuer.settings)
        issuer.may_answer.clear()
        theirs = pool.submit(asker(web, agency, agent, issuer.token(agent)))
        assert issuer.was_asked.wait(30)

        assert asker(web, agency, agent)().status == 204
        assert theirs.result().status == 503


@pytest.mark.parametrize("fault", ["silence", "cut"])
def test_without_the_database_it_is_503_and_then_it_reconnects(
    processes, postgres, agency, agent, fault
):
    with Link(postgres.port) as link:
        url = postgres.url.replace(str(postgres.port), str(link.port))
        ask = asker(processes.serve(*ONE_PROCESS, DATABASE_URL=url), agency, agent)
        until(lambda: ask().status == 204)  # On a busy machine, connecting can miss the deadline.

        link.silence()
        if fault == "cut":
            link.cut()

        answer = ask()
        assert answer.status == 503
        assert answer.json()["code"] == "SERVICE_UNAVAILABLE"
        assert answer.headers["Retry-After"] == "5"
        link.restore(), link.cut()

        def answers_at_once_after_a_cut():
            until(lambda: ask().status == 204)
            link.cut()
            return ask().status == 204

        until(answers_at_once_after_a_cut)


def test_on_a_restored_database_it_says_no_yes(processes, agency, agent):
    ask = asker(processes.serve(*ONE_PROCESS), agency, agent)
    assert ask().status == 204
    installation.mark_restored()
    assert ask().status == 503


def test_a_yes_is_counted_over_the_processes_and_logged_only_at_debug(processes, agency, agent):
    quiet, talkative = processes.serve(), processes.serve(PIN_LOG_LEVEL="DEBUG")
    asks, trace = [asker(web, agency, agent) for web in (quiet, talkative)], "ab" * 16
    for ask in asks * 3:
        assert ask(traceparent=f"00-{trace}-{'1' * 16}-01").headers["X-Trace-Id"] == trace
    dismiss(agency, agent)
    assert asks[0]().status == 403

    programs.stop(talkative)  # A clean stop stores what is left.
    scraper = Api(token=credentials.issue_credential(name="prometheus"))
    until(lambda: scrape(scraper)["pin_access_checks_passed_total",] == 6)

    [no] = logged(quiet)
    yes = [line for line in logged(talkative) if "status" in line]
    assert (no["level"], no["message"], no["status"]) == ("INFO", "GET /api/v1/access/check", 403)
    assert [(e["level"], e["message"], e["trace_id"]) for e in yes] == [
        ("DEBUG", no["message"], trace)
    ] * 3
    assert yes[0].keys() == no.keys()
    assert talkative.returncode == 0


def test_a_page_that_may_call_the_api_gets_its_cors_headers(processes, agency, agent):
    origin = "https://app.example.com"
    answer = asker(processes.serve(PIN_CORS_ORIGINS=origin), agency, agent)(Origin=origin)
    assert answer.status == 204
    assert answer.headers["Access-Control-Allow-Origin"] == origin


def test_a_no_waits_for_a_thread_and_is_no_failure(processes, postgres, agency, agent):
    web = processes.serve(*ONE_PROCESS, "--threads", "1", PIN_LOCK_WAIT_SECONDS="3")
    token, ask = Api(agent).token, asker(web, agency, agent, "expired")
    with ThreadPoolExecutor(1) as pool, psycopg.connect(postgres.url) as holder:
        holder.execute("SELECT FROM users WHERE id = %s FOR UPDATE", [agent.id])
        pool.submit(Http(web.url).send, "PATCH", "/api/v1/me", token, {"fullName": "x"})
        until(lambda: db.query("SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'"))
        assert ask().status == 401


def test_a_key_read_that_hangs_holds_up_no_other_token(processes, postgres, agency, agent):
    unknown = jwt.encode({}, "k" * 32, headers={"kid": "unknown"})
    with Link(postgres.port) as link:
        url = postgres.url.replace(str(postgres.port), str(link.port))
        web = processes.serve(*ONE_PROCESS, DATABASE_URL=url)
        until(lambda: asker(web, agency, agent)().status == 204)
        link.silence()
        assert [asker(web, agency, agent, unknown)().status for _ in range(2)] == [503, 503]
        link.restore()

        until(lambda: asker(web, agency, agent)().status == 204, seconds=10)


def test_a_silent_first_host_is_passed_and_then_tried_last(processes, postgres, agency, agent):
    with Link(postgres.port) as link:
        hosts = f"127.0.0.1:{link.port},127.0.0.1:{postgres.port}"
        url = f"postgres://pin:{postgres.password}@{hosts}/pin?connect_timeout=3"
        web = processes.serve(*ONE_PROCESS, DATABASE_URL=url)
        ask = asker(web, agency, agent)
        until(lambda: ask().status == 204)
        link.silence(), link.cut()

        until(lambda: ask().status == 204, seconds=30)

        def answers_at_once_on_a_new_connection():
            end_other_connections()
            return asker(web, agency, agent)().status == 204

        until(answers_at_once_on_a_new_connection, seconds=30)
