"""The check answers from identity's own tables. No worker runs here unless a test runs it."""

import time
from datetime import timedelta
from uuid import uuid4

import psycopg
import pytest
from django.db import connection

from memberships.models import Pause
from memberships.operations import leave, managers
from outbox import db
from tests.support.api import Api
from tests.support.factories import (
    dismiss,
    office_manager,
    open_deal,
    pause,
    reach_the_moment,
    resume,
    schedule,
)
from tests.support.jobs import run_due_exits
from tests.support.stack import Http

CHECK = "/api/v1/access/check"


def ask(api, permission="chessboard.book", agency=None):
    query = {"permission": permission} | ({"companyId": agency.id} if agency else {})
    return api.get(CHECK, query).status_code


def test_a_yes_names_the_caller(agent):
    answer = Api(agent).get(CHECK, {"permission": "catalog.view"})
    assert (answer.status_code, answer["X-User-Id"]) == (204, str(agent.id))


@pytest.mark.parametrize(
    "query",
    [
        "",
        "permission=nonsense",
        "permission=chessboard.book",
        "permission=catalog.view&companyId=x",
        f"permission=catalog.view&companyId={uuid4()}",
    ],
    ids=range(5),
)
def test_whatever_it_does_not_know_is_denied(agent, query):
    assert Api(agent).get(f"{CHECK}?{query}").status_code == 403


@pytest.mark.parametrize(
    "go",
    [
        dismiss,
        lambda agency, agent: leave.leave_agency(actor=agent),
        lambda agency, agent: leave.become_investor(actor=agent),
    ],
    ids=["terminated", "left", "became an investor"],
)
def test_an_exit_counts_from_the_next_check(agency, agent, pipeline, go):
    pipeline.drain()
    assert ask(api := Api(agent), agency=agency) == 204
    go(agency, agent)
    assert ask(api, agency=agency) == 403


def test_a_removed_manager_is_refused_from_the_next_check(agency, head, pipeline):
    manager = office_manager(agency)
    pipeline.drain()
    managers.remove_manager(actor=head, company_id=agency.id, user_id=manager.id)
    assert ask(Api(manager), "identity.users.view", agency) == 403


def test_a_termination_after_a_pause_does_not_let_them_back_in(agency, agent, pipeline):
    pipeline.drain()
    pause(agency, agent)
    assert ask(Api(agent), agency=agency) == 403
    dismiss(agency, agent)
    assert ask(Api(agent), agency=agency) == 403


@pytest.mark.parametrize("is_held_up", [False, True])
def test_a_scheduled_termination_counts_from_its_moment_on(agency, agent, pipeline, is_held_up):
    schedule(agency, agent)
    if is_held_up:
        open_deal(agency, agent)
    pipeline.drain()
    assert ask(api := Api(agent), agency=agency) == 204
    reach_the_moment()
    assert ask(api, agency=agency) == 403
    run_due_exits()
    assert ask(api, agency=agency) == 403


def test_access_comes_back_with_a_resume_or_at_the_pauses_end(agency, agent):
    pause(agency, agent)
    resume(agency, agent)
    assert ask(api := Api(agent), agency=agency) == 204
    pause(agency, agent, until=db.now() + timedelta(days=1))
    assert ask(api, agency=agency) == 403
    Pause.objects.filter(status="Paused").update(until=db.now())
    assert ask(api, agency=agency) == 204


def test_it_reads_the_caller_their_roles_and_their_office_and_no_more(
    agency, head, django_assert_num_queries
):
    api = Api(head)
    with django_assert_num_queries(3):
        assert ask(api, "identity.users.manage", agency) == 204


def test_the_rule_is_planned_with_the_query_that_uses_it(agent):
    [([plan],)] = db.query(
        "EXPLAIN (FORMAT JSON) SELECT role FROM live_roles() WHERE user_id = %s", [agent.id]
    )
    assert "Function Scan" not in str(plan)


def test_a_lost_connection_is_replaced_unnoticed(postgres, agent):
    api, [(backend,)] = Api(agent), db.query("SELECT pg_backend_pid()")
    with psycopg.connect(postgres.url) as other:
        other.execute("SELECT pg_terminate_backend(%s, 10000)", [backend])
    connection.close_if_unusable_or_obsolete()  # A server does this before each request.
    assert ask(api, "catalog.view") == 204


def test_a_token_that_was_accepted_still_expires(agent, monkeypatch):
    api, later = Api(agent), time.time() + 2 * 3600
    assert ask(api, "catalog.view") == 204
    monkeypatch.setattr(time, "time", lambda: later)
    assert ask(api, "catalog.view") == 401


def test_it_works_with_the_access_consumer_off(processes, agency, agent, monkeypatch):
    monkeypatch.setenv("PIN_CONSUMERS", "crm")
    http, token = Http(processes.serve().url), Api(agent).token
    asked = f"{CHECK}?companyId={agency.id}&permission=chessboard.book"

    assert http.send("GET", asked, token).status == 204
    dismiss(agency, agent)
    assert http.send("GET", asked, token).status == 403
