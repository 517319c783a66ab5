"""The ways in which SCIM servers differ, each put in front of a real one."""

import json
import re

import pytest

from consumers.systems import queries
from consumers.systems.models import System
from tests.support import factories as make
from tests.support.outside.server import Request
from tests.support.systems import connect, findings, settle

ZOYA = "zoya@example.com"


@pytest.mark.parametrize("takes", ["no path", "PUT"])
@pytest.mark.parametrize("otherwise", [(400, {}), (405, {}), (204, b"")])
def test_each_form_of_closing_is_tried(scim, agency, zoya, pipeline, takes, otherwise):
    hers = scim.add(ZOYA, "Ветлугина Зоя", title="Агент")
    connect(agency, scim)
    is_taken = {"no path": lambda r: b'"path"' not in r.body, "PUT": lambda r: r.method == "PUT"}
    scim.on_changes(lambda request: None if is_taken[takes](request) else otherwise)
    make.dismiss(agency, zoya), settle(pipeline)
    user = scim.user(hers)
    assert (user["active"], user["title"], findings(agency)) == (False, "Агент", {ZOYA: "Closed"})


def test_a_server_that_deletes_leaves_a_task_to_make_it_again(scim, agency, zoya, pipeline):
    hers = scim.add(ZOYA)
    connect(agency, scim), scim.on_changes(lambda request: scim.delete(hers) or scim.success)
    make.dismiss(agency, zoya), settle(pipeline)
    assert findings(agency) == {ZOYA: "Closed"}
    make.bring_back(agency, zoya), settle(pipeline)
    assert queries.open_needs(agency.id).count() == 1


@pytest.mark.parametrize(("query", "found"), [("", 3), ("?count=2", 0)])
def test_a_server_that_ignores_paging(scim, agency, query, found):
    scim.add_all(f"{n}@example.com" for n in range(3))
    scim.interfere = lambda r: scim.answer(
        Request(r.method, re.sub(r"\?.*", query, r.path), r.headers, r.body)
    )
    system = connect(agency, scim)
    assert (len(findings(agency)), system.list_fault) == (found, "" if found else "Incomplete")


def test_keys_in_any_case_and_a_flag_in_words(scim, agency):
    user = {"ID": 7, "USERNAME": "a", "Active": "False", "Roles": [{"VALUE": "Admin"}]}
    page = json.dumps({"TotalResults": "1", "resources": [user]}).encode()
    scim.interfere = lambda request: "startIndex" in request.path and (200, page)
    connect(agency, scim)
    stored = System.objects.get().accounts.get()
    assert (stored.remote_id, stored.is_admin, findings(agency)) == ("7", True, {"a": "Closed"})


def test_an_id_cannot_lead_to_another_address(scim, agency):
    page = {"totalResults": 1, "Resources": [{"id": "..", "userName": "a"}]}
    scim.interfere = lambda request: (200, page)
    assert connect(agency, scim).list_fault == "Odd"


def test_the_connections_own_account_is_known_by_a_redirect_from_me(scim, agency):
    own, _other = scim.add_all(["pin@example.com", ZOYA])
    redirect = 308, b"", ("Location", f"https://scim.invalid/v2/Users/{own}")
    scim.interfere = lambda request: request.path.endswith("/Me") and redirect
    found = connect(agency, scim).accounts.values_list("login", "is_admin")
    assert dict(found) == {"pin@example.com": True, ZOYA: False}
