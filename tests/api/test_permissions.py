"""Each route is called by each kind of caller. One that the table lacks fails the suite."""

import re

import pytest
from django.urls import get_resolver

from memberships.auth import agency_keys, credentials
from memberships.models import User
from memberships.operations import accounts
from memberships.operations.shared import oidc_links
from tests.support.api import Api, refused
from tests.support.factories import (
    AgencyFactory,
    OperatorFactory,
    hire,
)
from tests.support.route_calls import tried
from tests.support.route_world import route_world
from tests.support.routes import (
    EVERYONE,
    FOR_PEOPLE,
    FOR_THE_SOURCE,
    OPERATOR,
    READERS,
    ROUTES,
    STRANGERS,
    WEBHOOK,
    C,
    admitted,
    walk,
)


def test_every_route_is_in_the_table():
    def shape(path):
        return re.sub(r"<[\w:]+>|leads|deals|fixations", "<>", path.partition("?")[0])

    mounted = {
        (method.upper(), shape(path[4:]))
        for path, view in walk(get_resolver().url_patterns)
        for method in getattr(view, "actions", ())
        if method != "head"
    }
    assert mounted == {(method, shape(path)) for method, path, _, _ in ROUTES}


@pytest.fixture
def world(agency, agent, operator, pipeline, sms):
    return route_world(agency, agent, operator, pipeline, sms)


def test_each_key_may_do_what_its_kind_of_person_may_and_no_more(world, agency, head):
    values, other = world[1][0], AgencyFactory()

    def key(company, can_write):
        ids = {"actor": company.head, "company_id": company.id}
        return Api(token=agency_keys.issue(**ids, name="x", can_write=can_write)[1])

    platform = Api(token=credentials.issue_credential(name="writer", can_write=True))
    keys = {"platform": platform, "writer": key(agency, True), "reader": key(agency, False)}
    keys["foreign"] = key(other, True)
    keys["metrics"] = Api(token=credentials.issue_credential(name="metrics", only_metrics=True))
    keys["source"] = Api(token=credentials.issue_credential(name="source", is_source=True))
    its_own = keys["source"].post("webhooks", WEBHOOK | {"url": "https://example.com/own"})
    values = values | {"platform_endpoint": its_own.json()["id"]}
    wrong = []
    for method, path, allowed, body in (route for route in ROUTES if route[2] != EVERYONE):
        is_open = not re.search(FOR_PEOPLE, f"{method} {path}")
        is_sources = re.match(FOR_THE_SOURCE, f"{method} {path}")
        may = {
            "source": is_sources or (is_open and "operator" in allowed),
            "platform": is_open and not is_sources and "operator" in allowed,
            "writer": is_open and "admin" in allowed,
            "reader": is_open and "admin" in allowed and (method == "GET" or "comparison" in path),
            "foreign": False,
            "metrics": False,
        }
        for name, api in keys.items():
            is_elsewhere = (
                name == "foreign"
                and "head" in allowed
                and (path.startswith(C) or (is_open and "<kind>" in path))
            )
            expected = admitted(method, path, body) if may[name] else 404 if is_elsewhere else 403
            if (status := tried(api, method, path, body, values)) != expected:
                wrong.append((method, path, name, status))
    assert wrong == []


def test_each_caller_is_allowed_or_denied_as_the_table_says(world):
    callers, each_kind = world
    wrong = []
    for method, path, allowed, body in ROUTES:
        for values in each_kind if "<kind>" in path else each_kind[:1]:
            for name, api in callers.items():
                status = tried(api, method, path, body, values)
                if name in allowed:
                    expected = admitted(method, path, body)
                elif name in ("nobody", "blocked"):
                    expected = 401
                elif (
                    name == "service"
                    or (name == "operator" and re.search("<kind>|become|me/join-requests$", path))
                    or allowed in (OPERATOR, READERS, {"service"})
                    or "v1/access/" in path
                ):
                    expected = 403
                else:
                    expected = 403 if path.startswith(C) and name not in STRANGERS else 404
                if status != expected:
                    wrong.append((method, path, name, status))
    assert wrong == []


def test_no_key_becomes_or_changes_an_operator(agency, operator, settings):
    settings.PIN_OIDC_ISSUER = "https://issuer.example"
    oidc_links.set_link(user_id=operator.id, subject="operator")
    blocked = accounts.block_user(actor=operator, user_id=OperatorFactory().id)
    before, mine = list(User.objects.filter(is_superuser=True).values()), f"users/{agency.head.id}"
    about = [f"users/{operator.id}/{step}" for step in ("block", "erase")]
    calls = [("POST", path, None) for path in [*about, f"users/{blocked.id}/unblock"]]
    calls += [("POST", f"users/{operator.id}/phone", {"phone": "+79991234567"})]
    changes = {"phone": "+79991234567", "subject": "x", "email": "a@example.com", "fullName": "x"}
    calls += [("PATCH", f"users/{operator.id}", dict([each])) for each in changes.items()]
    calls += [("PUT", f"companies/{agency.id}/agents/{operator.id}", None)]
    calls += [("PUT", f"companies/{agency.id}/managers/{operator.id}", {"role": "agency_head"})]

    for kind in ("can_write", "is_source"):
        api = Api(token=credentials.issue_credential(name=kind, **{kind: True}))
        assert [api.call(*each).status_code for each in calls] == [403] * len(calls)
    assert api.patch(mine, {"subject": "operator"}).status_code == 400
    assert api.patch(mine, {"phone": operator.phone}).status_code == 400
    assert list(User.objects.filter(is_superuser=True, is_key=False).values()) == before


def test_a_manager_of_one_agency_is_only_an_agent_in_another(agency):
    both = hire(agency, AgencyFactory().head)
    assert Api(both).get(f"companies/{agency.id}/agents").status_code == 403


def test_another_agency_looks_exactly_like_a_missing_one(agency, agent):
    foreign, missing = (
        Api(agent).get(f"companies/{id_}/agents") for id_ in (AgencyFactory().id, agent.id)
    )
    assert refused(foreign) == refused(missing) == (404, "NOT_FOUND")
    assert foreign.content == missing.content
