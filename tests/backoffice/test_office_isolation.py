"""The head of one office, against another's people, on every page and route."""

import re
from functools import partial
from types import SimpleNamespace
from urllib.parse import urlencode
from uuid import uuid4

import pytest
from django.db import transaction

from consumers.crm import operations as crm
from consumers.systems.models import Handover as ClientHandover
from consumers.systems.models import System
from memberships import access
from memberships.backoffice.base.components import url
from memberships.backoffice.base.site import site
from memberships.errors import PermissionDenied
from memberships.models import Card, User
from memberships.operations.handover import Handover
from memberships.operations.items import add_item
from outbox import db
from tests.support.api import Api
from tests.support.factories import (
    add_office,
    asked,
    dismiss,
    employee,
    end_card,
    give_item,
    hire,
    invited,
    membership_of,
    office_head,
    open_deal,
    pause,
    schedule,
    sign_in_as,
    transfer,
    win_deal,
    write_card,
)
from tests.support.isolation import fingerprint, text_of
from tests.support.pages import every_url
from tests.support.route_calls import fill, tried
from tests.support.routes import ROUTES, C, success
from tests.support.sign_in import signed_in
from tests.support.systems import a_handover, add_account, add_system, bring, findings

NAME, SECRET, THEIR_SUM = "Southname", "Southsecret", "7654321"
"""A working colleague's name may be seen. Nothing else about them may."""

OPEN_PAGES = {
    *("home", "team", "card", "agent", "colleagues", "invitations", "invite", "audit_log"),
    *("pause", "change_pause", "resume", "reinstate", "terminate", "terminate_many", "transfer"),
    *("cancel_termination", "resend_invitation", "revoke_invitation", "export"),
    *("exits", "exit_list", "exit", "items", "successors", "terminations"),
    *("join_requests", "approve_request", "decline_request"),
    *("join_links", "new_join_link", "join_link", "revoke_join_link"),
    *("add_card", "invite_cards", "invite_everyone", "employee", "card_items", "card_exit"),
    *("end_card", "reopen_card", "match_card", "take_back", "confirm_exit"),
    *("access", "accounts", "outside_account", "add_account", "waiting", "cut_off", "mark_item"),
    *("accounts_closed", "accounts_asked", "accounts_reopened", "accounts_waived"),
    *("work", "reassign", "reassign_many", "commissions", "balances", "statement"),
    *("client_handover", "stop_handover", "resume_handover", "end_handover"),
    *("search", "leavers", "reports", "resend_many", "move_termination"),
}
OPEN_ROUTES = (
    r"GET .*/(agents|colleagues|offices|audit-log|commissions|agent-invitations)$|.*/agents/<"
    r"|.*/cards|.*/turnover|.*/join-|.*/memberships/<membership"
    r"|.*/accounts|.*/handovers|GET .*/systems"
    r"|POST .*/(agent-invitations|revoke|resend)$"
)
IDS = re.compile(
    r"<(former|\w+_card"
    r"|(agent_user|membership|card|invitation|process|item|request|link|account|handover)_id)>"
)


def staffed(agency, office, name, secret, amount, *, came_from=None):
    def person(name):
        card = {"office": (came_from or office).name, "note": secret, "personnel_number": secret}
        transfer(agency, hired := hire(agency, card=card, full_name=name), office)
        return hired

    agent, former = person(name), person(secret)
    open_deal(agency, former, secret)
    give_item(agency, former, secret)
    dismiss(agency, former, note=secret, handover=Handover(agent.id))
    schedule(agency, agent, note=secret, handover=Handover(agency.head.id))
    pause(agency, paused := person(secret), note=secret)
    deal = open_deal(agency, agent, secret)
    task = crm.add_task(
        actor=agent, seen=deal, task_type="Meeting", due_at=db.now(), assignee_id=agent.id
    )
    sent = invited(
        agency, f"+7997{agent.phone[-7:]}", full_name=secret, card={"office": office.name}
    )
    request = asked(agency, office=office, full_name=secret)
    paper = partial(employee, agency, full_name=secret, note=secret, office=office.name)
    unclaimed, taken = (paper(phone=f"+799{n}{agent.phone[-7:]}") for n in (5, 6))
    sign_in_as(agency, taken)
    write_card(agency, User.objects.get(phone=taken.phone), full_name=name)
    thing = add_item(actor=agency.head, company_id=agency.id, card_id=unclaimed.id, name=secret)
    system = System.objects.filter(kind="Manual").first() or add_system(agency, usual=True)
    add_account(agency, system, f"{secret} 2", membership_of(former, agency).card)
    ids = {
        "handover_id": a_handover(agency, membership_of(former, agency).card).id,
        "system_id": system.id,
        "account_id": add_account(agency, system, secret, unclaimed).id,
        "card_item": thing.id,
        "ended_card": end_card(agency, paper()).id,
        "taken_card": taken.id,
        "request_id": request.id,
        "link_id": office.join_links.get().id,
        **dict.fromkeys(["key_id", "endpoint_id", "job_id", "export_id", "batch_id"], uuid4()),
        **dict.fromkeys(["delivery_id", "letter_id", "line_id", "uidb64", "token"], 1),
        **dict.fromkeys(["user_id", "agent_user_id"], agent.id),
        "company_id": agency.id,
        "office_id": office.id,
        "former": former.id,
        "ended_id": membership_of(former, agency).id,
        "membership_id": membership_of(agent, agency).id,
        "card_id": unclaimed.id,
        "invitation_id": sent.id,
        "item_id": give_item(agency, agent, secret).id,
        "commission_id": win_deal(agency, agent, amount, secret).id,
        "process_id": deal.id,
        "task_id": task.id,
        "kind": "deals",
    }
    phones = [each.phone for each in (agent, former, paused, unclaimed, sent, request)]
    return SimpleNamespace(agent=agent, ids=ids, phones=phones)


@pytest.fixture
def offices(agency, pipeline, sms):
    """The south's people began in the north, whose head must have lost sight of them."""
    north, south = add_office(agency, "North"), add_office(agency, "South")
    ours = staffed(agency, north, "Northname", "Northsecret", "1000")
    theirs = staffed(agency, south, NAME, SECRET, THEIR_SUM, came_from=north)
    bring(
        agency,
        System.objects.get(kind="Manual"),
        "\n".join([*findings(agency), f"{SECRET} 3"]),
        "Login\n",
    )
    pipeline.drain()
    # Each leaver has a working namesake with their personnel number, and so seems to be back.
    ClientHandover.objects.update(stage="Moving")
    return office_head(agency, north), ours, theirs


def leaks(text, theirs):
    digits = re.sub(r"[ ,\xa0-]", "", text)
    found = [each for each in (THEIR_SUM, *(p[2:] for p in theirs.phones)) if each in digits]
    return found + [SECRET] * (SECRET in text)


def test_no_page_shows_another_offices_people(offices, agency):
    boss, ours, theirs = offices
    client, before = signed_in(boss), fingerprint()
    in_agency = {r.name for r in site.get_urls() if "company_id" in r.pattern.converters}
    ticked = [
        theirs.ids[f"{name}_id"]
        for name in ("membership", "card", "process", "commission", "account", "invitation")
    ]
    probes = [
        {},
        {"id": ticked, "office": theirs.ids["office_id"], "executor": theirs.agent.id},
        {"term": "a", "on": "01.01.2099", "export": "csv"},
        {"state": "open", "agent": theirs.agent.id, "again": theirs.ids["invitation_id"]},
    ]
    own, opened, seen, offered = dict(every_url(ours)), set(), "", set()
    for name, address in dict.fromkeys(every_url(ours, theirs)):
        if (status := client.get(address).status_code) == 403 or name not in in_agency:
            continue
        opened.add(name)
        assert status == 404 or address == own[name], address
        for probe in probes if status != 404 else probes[:1]:
            text = text_of(client.get(address, probe, follow=True))
            assert leaks(text, theirs) == [], (name, probe)
            seen += text
            offered |= set(re.findall(r'(?:href|formaction)="(/admin/agency/[^"?]+)', text))

    assert opened == OPEN_PAGES
    assert "Northsecret" in seen
    assert leaks(seen, ours) != []
    assert NAME in seen
    assert [each for each in offered if client.get(each).status_code > 302] == []
    assert fingerprint() == before


def test_no_search_finds_them(offices, agency):
    boss, _ours, theirs = offices
    client, api = signed_in(boss), Api(boss)
    for words in (NAME, SECRET, theirs.agent.phone, *theirs.phones[-2:]):
        for page in (
            "team",
            "leavers",
            "invitations",
            "join_requests",
            "work",
            "commissions",
            "balances",
            "audit_log",
        ):
            assert client.get(url(page, agency.id), {"q": words}).context["cl"].result_list == []
        assert client.get(url("search", agency.id), {"q": words}).context["groups"] == []
        assert api.results(f"companies/{agency.id}/agents", search=words) == []
        found = client.get(url("colleagues", agency.id), {"term": words}).json()["results"]
        assert [each["text"] for each in found] == [NAME] * 2 * (words == NAME)


def test_a_forged_form_changes_nothing(offices, agency):
    boss, ours, theirs = offices
    client, before, own = signed_in(boss), fingerprint(), dict(every_url(ours))
    form = {"when": "now", "user_id": ours.agent.id, "note": "x", "office": ours.ids["office_id"]}
    form |= {"phone": theirs.agent.phone, "name": "x", "role": "agency_head"}
    ticked = urlencode(
        {"id": [theirs.ids[n] for n in ("membership_id", "card_id", "process_id", "account_id")]},
        True,
    )
    by_tick = {"terminate_many", "reassign_many", "transfer", "invite", "add_card", "invite_cards"}

    for name, address in dict.fromkeys(every_url(ours, theirs)):
        if "/agency/" in address and (
            address != own[name] or name in by_tick or name not in OPEN_PAGES
        ):
            client.post(f"{address}?{ticked}", form)
            assert fingerprint() == before, address


def test_every_route_keeps_to_the_office(offices):
    boss, ours, theirs = offices
    api, wrong = Api(boss), []
    for method, path, _allowed, body in ROUTES:
        if not (path.startswith(C) or "<kind>" in path):
            continue
        is_open = "<kind>" in path or re.match(OPEN_ROUTES, f"{method} {path}")
        is_open = is_open and f"{method} {path}" != f"PUT {C}/agents/<agent_user_id>"
        if path.endswith("/card"):
            body = {"note": "x"}
        elif path.endswith(("/terminate", "/successors")):
            body = {"successorAgentUserId": str(theirs.agent.id)}
        cases = [(ours, success(method, path) if is_open else 403)]
        cases += [(theirs, 404)] * bool(is_open and IDS.search(path) and "handed" not in path)
        for office, right in cases:
            if (status := tried(api, method, path, body, office.ids)) != right:
                wrong.append((method, path, status, right))
        if method == "GET":
            assert leaks(api.get(f"/api/{fill(path, theirs.ids)}").text, theirs) == [], path
    assert wrong == []


def test_another_offices_number_gets_one_bare_409(offices, agency):
    boss, _ours, theirs = offices
    route = f"companies/{agency.id}/agent-invitations"
    phones = [*theirs.phones[:-1], hire(agency).phone, agency.head.phone]
    answers = [Api(boss).post(route, {"phone": phone}) for phone in phones]
    assert {(each.status_code, each.content) for each in answers} == {(409, answers[0].content)}


def test_a_query_that_gives_no_thought_to_offices_refuses(offices, agency):
    rights = access.rights_of(offices[0], agency.id)
    with pytest.raises(PermissionDenied), transaction.atomic():
        rights.limit(Card.objects.all())
    assert access.permissions(offices[0], agency.id) == access.permissions_of(
        "agent", in_agency=True
    )
