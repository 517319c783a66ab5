from urllib.parse import urlencode

import pytest
from django.test import Client

from memberships.operations.select_agency import select_agency
from tests.support.factories import hire, office_manager, open_deal
from tests.support.isolation import OPERATORS, POST_ONLY, PUBLIC, fingerprint, text_of
from tests.support.pages import every_url, furnished
from tests.support.sign_in import signed_in

OURS, THEIRS = "Ours<i>", "Theirs"


def status_for_our_head(name, url, own, theirs):
    if str(theirs.agency.id) in url:
        return 404
    if name in OPERATORS or name.startswith("platform_"):
        return 403
    if url != own[name]:
        return 404
    return 405 if name in POST_ONLY else 200


@pytest.fixture
def worlds(pipeline, sms):
    ours, theirs = furnished(OURS), furnished(THEIRS)
    # One agent works in both, and has selected theirs.
    select_agency(actor=hire(theirs.agency, ours.agent), company_id=theirs.agency.id)
    open_deal(theirs.agency, ours.agent, THEIRS)
    pipeline.drain()
    return ours, theirs


def their_values(theirs):
    ids = theirs.ids
    people = dict.fromkeys(["user_id", "successor", "agent", "but", "subject"], ids["user_id"])
    return {
        **people,
        "id": ids["membership_id"],
        "agency": ids["company_id"],
        "company": ids["company_id"],
    }


def test_no_page_shows_another_agency_and_no_get_changes_anything(worlds):
    ours, theirs = worlds
    client, before, seen = signed_in(ours.agency.head), fingerprint(), ""
    probes = [
        {},
        their_values(theirs),
        {"q": theirs.agent.phone, "term": theirs.agent.phone},
        {"export": "csv"},
        {"export": "xlsx", "company__id__exact": theirs.agency.id},
    ]

    own, wrong = dict(every_url(ours)), set()
    for name, url in every_url(ours, theirs):
        is_shut_out = str(theirs.agency.id) in url or name in OPERATORS  # before any page's code
        tried = probes if url == own[name] else probes[:1] + probes[-1:]
        for probe in probes[-1:] if is_shut_out else tried:
            response = client.get(url, probe, follow=True)
            text = text_of(response)
            right = status_for_our_head(name, url, own, theirs)
            if name == "invite" and "agent" in probe:  # It would be filled in from their agent.
                right = 404
            if response.status_code != right:
                wrong.add((name, response.status_code, right))
            assert THEIRS not in text, (url, probe)
            if response["Content-Type"].startswith("text/html"):
                assert OURS not in text, f"{url} does not escape"
                seen += text

    assert "Ours&lt;i&gt;" in seen
    assert fingerprint() == before
    assert wrong == set()


def test_a_look_up_in_the_query_string_reveals_nothing(worlds):
    ours, theirs = worlds
    client = signed_in(ours.agency.head)

    def rows(**lookup):
        page = client.get(f"/admin/agency/{ours.agency.id}/team/", {"status": "All", **lookup})
        return page.context["cl"].result_list

    assert (
        rows(agent_user__company=theirs.agency.id)
        == rows(agent_user__password__startswith="x")
        == rows()
    )
    assert [(row.company_id, row.full_name) for row in rows()] == [(ours.agency.id, OURS)] * 8


def test_posting_another_agencys_ids_changes_nothing(worlds):
    ours, theirs = worlds
    client, before = signed_in(ours.agency.head), fingerprint()
    form = {"when": "now", "role": "agency_head", "phone": "+79991234567", "time_zone": "UTC"}
    form |= {"seen": "1000.00", "total": "1", "note": "x", **their_values(theirs)}
    own = dict(every_url(ours))
    takes_an_id = {
        "terminate",
        "terminate_many",
        "appoint",
        "reassign",
        "reassign_many",
        "pay_many",
        "transfer",
    }

    for name, url in every_url(ours, theirs):
        if url != own[name] or name in takes_an_id:
            response = client.post(f"{url}?{urlencode({'id': form['id']})}", form, follow=True)
            assert THEIRS not in text_of(response), url
            assert fingerprint() == before, url


def test_no_page_opens_without_a_managers_role(worlds):
    ours, _ = worlds
    for client in (Client(), signed_in(ours.leaver)):
        for name, url in every_url(ours):
            if name not in PUBLIC:
                assert client.get(url).url.startswith("/admin/login/"), url


def test_an_office_manager_has_neither_a_heads_pages_nor_the_operators(worlds):
    ours, _ = worlds
    client = signed_in(office_manager(ours.agency))

    denied = {name for name, url in every_url(ours) if client.get(url).status_code == 403}

    assert denied == {
        *("appoint", "password_link", "remove_manager", "delete_card", "confirm_restore"),
        *("dismiss_line", "keys", "new_key", "revoke_key", "integrations", *OPERATORS),
        *("connect", "reconnect", "disconnect", "start_closing", "release_closings"),
        *(name for name, _url in every_url(ours) if "webhook" in name),
    }


def test_djangos_own_views_are_not_mounted(worlds, operator):
    client, one = signed_in(operator), f"memberships/membership/{worlds[0].ids['membership_id']}"
    paths = ["autocomplete", "search", "r/1/1", "memberships/membership/add"]
    paths += [f"{one}/{view}" for view in ("change", "delete", "history")]
    assert {client.get(f"/admin/{path}/").status_code for path in paths} == {404}
