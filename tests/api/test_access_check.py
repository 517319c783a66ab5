"""The shortcut gives what the view gives."""

import time
from itertools import product
from uuid import uuid4

import psycopg
import pytest
from django.test import Client

from memberships.auth import credentials
from memberships.operations import accounts
from outbox import db
from tests.factories import dismiss, hire, pause
from tests.support.api import Api
from tests.support.stack import Http

CHECK = "/api/v1/access/check"


def seen(response):
    headers = {name: value for name, value in response.items() if name != "X-Trace-Id"}
    return response.status_code, response.content, headers, response.resolver_match.route


def test_the_shortcut_and_the_view_answer_alike(agency, head, agent, operator, pipeline, settings):
    settings.CORS_ALLOWED_ORIGINS, settings.SECURE_HSTS_SECONDS = ["https://pin.example"], 60
    paused, gone = hire(agency), hire(agency)
    pipeline.drain()
    pause(agency, paused)
    dismiss(agency, gone)
    tokens = [Api(each).token for each in (head, agent, paused, gone, operator)]
    tokens += [credentials.issue_credential(name="a", can_write=True), "nonsense"]
    queries = [
        "permission=catalog.view",
        f"permission=chessboard.book&companyId={agency.id}",
        f"companyId={agency.id}&permission=identity.users.manage",
        f"permission=chessboard.book&companyId={uuid4()}",
        "permission=catalog.view&companyId=1",
    ]
    ways = [
        {},
        {"headers": {"Accept-Language": "ru", "Origin": "https://pin.example"}},
        {"headers": {"Origin": "https://other.example"}, "secure": True},
    ]

    def answers():
        client = Client()
        return [
            seen(client.get(f"{CHECK}?{query}", HTTP_AUTHORIZATION=f"Bearer {token}", **way))
            for token, query, way in product(tokens, queries, ways)
        ]

    quick = answers()
    settings.MIDDLEWARE = [each for each in settings.MIDDLEWARE if "shortcut" not in each]

    assert quick == answers()
    assert {each[0] for each in quick} == {204, 401, 403}


@pytest.mark.parametrize(("permission", "status"), [("chessboard.book", 204), ("other", 403)])
def test_it_takes_one_query(agency, agent, pipeline, django_assert_num_queries, permission, status):
    pipeline.drain()
    api, query = Api(agent), {"permission": permission, "companyId": agency.id}
    with django_assert_num_queries(1):
        assert api.get(CHECK, query).status_code == status


def test_a_block_counts_at_once(agent, operator, pipeline):
    pipeline.drain()
    api = Api(agent)
    assert api.get(CHECK, {"permission": "catalog.view"}).status_code == 204
    accounts.block_user(actor=operator, user_id=agent.id)
    assert api.get(CHECK, {"permission": "catalog.view"}).status_code == 401


def test_a_lost_connection_is_replaced_unnoticed(postgres, agent, pipeline):
    pipeline.drain()
    api, [(backend,)] = Api(agent), db.query("SELECT pg_backend_pid()")
    with psycopg.connect(postgres.url) as other:
        other.execute("SELECT pg_terminate_backend(%s, 10000)", [backend])
    assert api.get(CHECK, {"permission": "catalog.view"}).status_code == 204


def test_a_token_that_was_accepted_still_expires(agent, pipeline, monkeypatch):
    pipeline.drain()
    api, later = Api(agent), time.time() + 2 * 3600
    assert api.get(CHECK, {"permission": "catalog.view"}).status_code == 204

    monkeypatch.setattr(time, "time", lambda: later)

    assert api.get(CHECK, {"permission": "catalog.view"}).status_code == 401


def test_a_manager_without_a_second_factor_takes_one_query_too(
    agency, head, pipeline, django_assert_num_queries
):
    pipeline.drain()
    api, query = Api(head), {"permission": "identity.users.manage", "companyId": agency.id}
    with django_assert_num_queries(1):
        assert api.get(CHECK, query).status_code == 204


def test_granian_answers_as_gunicorn_does(processes, agency, agent, pipeline):
    pipeline.drain()
    token, asked = Api(agent).token, f"{CHECK}?companyId={agency.id}&permission="
    questions = [("chessboard.book", token), ("identity.users.view", token), ("other", "nonsense")]

    def answers(web):
        given = [Http(web.url).send("GET", asked + name, bearer) for name, bearer in questions]
        return [(each.status, each.data, each.headers.get("X-User-Id")) for each in given]

    usual = answers(processes.serve())

    assert answers(processes.serve_by_granian()) == usual
    assert [status for status, *_ in usual] == [204, 403, 401]
