import json

import pytest
import urllib3

from tests.support.api import Api, refused
from tests.support.factories import AgencyFactory, hire

ID = "00000000-0000-4000-8000-000000000000"


@pytest.mark.parametrize(
    ("body", "field", "cause"),
    [
        (b"{", "body", "not valid JSON"),
        (b'{"note": "\xff"}', "body", "not valid JSON"),
        (b'{"note": "\\ud800"}', "body", "not valid JSON"),
        (b'{"note": NaN}', "body", "not valid JSON"),
        (b"[" * 100_000, "body", "nested too deeply"),
        (b"[]", "body", "Expected a dictionary"),
        (b"null", "body", "No data"),
        ({"note": "a\0b"}, "note", "Null characters"),
        ({"note": 5}, "note", "Not a valid string"),
        ({"note": "x" * 1001}, "note", "1000"),
        ({"notes": "x"}, "notes", "no such field"),
        ({"successorAgentUserId": "abc"}, "successorAgentUserId", "UUID"),
        ({"successorAgentUserId": 7}, "successorAgentUserId", "UUID"),
        ({"effectiveAt": "2099-01-01T10:00:00"}, "effectiveAt", "offset"),
        ({"effectiveAt": "9999-12-31T23:59:59-10:00"}, "effectiveAt", "year"),
        ({"effectiveAt": 1}, "effectiveAt", "offset"),
        ({"handover": [{"processId": ID}]}, "handover.0.agentUserId", "required"),
        ({"handover": [{}] * 5001}, "handover", "at most 5000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_body_is_400_and_names_the_cause(agency, head, agent, body, field, cause):
    answer = Api(head).post(f"companies/{agency.id}/agents/{agent.id}/terminate", body)

    assert refused(answer) == (400, "VALIDATION_FAILED")
    assert cause in answer.json()["errors"][field][0]


@pytest.mark.parametrize(
    "query", ["limit=201", "cursor=abc", "search=%00", "asOf=2025-01-01", "asof=x", "status=Gone"]
)
def test_a_bad_query_is_400_and_names_the_parameter(agency, head, query):
    answer = Api(head).get(f"companies/{agency.id}/agents?{query}")
    assert refused(answer) == (400, "VALIDATION_FAILED")
    assert list(answer.json()["errors"]) == [query.partition("=")[0]]


@pytest.mark.parametrize(
    ("method", "path", "problem"),
    [
        ("GET", "nothing", (404, "NOT_FOUND")),
        ("GET", "me/", (404, "NOT_FOUND")),
        ("POST", "companies/abc/suspend", (404, "NOT_FOUND")),
        ("DELETE", "me", (405, "METHOD_NOT_ALLOWED")),
        ("OPTIONS", "me", (405, "METHOD_NOT_ALLOWED")),
    ],
)
def test_unknown_routes_and_methods(agent, method, path, problem):
    assert refused(Api(agent).call(method, path)) == problem


def test_a_form_or_an_oversized_body_is_refused(client):
    assert refused(client.post("/api/v1/auth/token", {"phone": "1"})) == (
        415,
        "UNSUPPORTED_MEDIA_TYPE",
    )
    assert refused(Api().post("auth/token", {"phone": "1" * 2**20})) == (413, "PAYLOAD_TOO_LARGE")


@pytest.mark.parametrize("token", ["", "abc", "pin_svc_abc", "a.b.c", "ÿ"])
def test_a_bad_token_is_401(token):
    assert refused(Api().get("me", Authorization=f"Bearer {token}")) == (401, "NOT_AUTHENTICATED")


def test_messages_follow_accept_language():
    answer = Api().post("auth/code", {"phone": "12"}, Accept_Language="ru-RU,ru;q=0.9").json()
    assert answer["title"] == "В запросе есть ошибки."
    assert answer["errors"]["phone"][0].startswith("Это не мобильный номер")


def test_a_chunked_body_is_read(processes, agent):
    hire(other := AgencyFactory(), agent)
    headers = {"Authorization": f"Bearer {Api(agent).token}", "Content-Type": "application/json"}
    chunks = iter([json.dumps({"companyId": str(other.id)}).encode()])

    url = f"{processes.serve().url}/api/v1/me/agency-membership/leave"
    answer = urllib3.request("POST", url, body=chunks, headers=headers)

    assert answer.json()["companyId"] == str(other.id)
