"""The same requests on a platform, and on one ten times its size. Both are served at once, from
two databases, so that their rounds can alternate."""

import statistics
import time
from datetime import timedelta
from functools import partial
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

from django.db import connection
from django.test import Client
from django.utils import timezone

from benchmarks import grown, transitions
from benchmarks.rounds import report, take_turns
from memberships.backoffice.base.components import url
from memberships.models import Card
from memberships.portal import session
from outbox import db, installation
from tests.support.factories import AgencyFactory, office_head
from tests.support.stack import Http, with_token

SMALL, LARGE, REQUESTS = 20_000, 200_000, 12


def measure(servers):
    agency = AgencyFactory()
    grown.grow(agency, 1, SMALL)
    boss = office_head(agency, agency.offices.get(name=grown.FIRST_OFFICE))
    cookies = {False: sign_in(agency, with_token(agency.head)), True: sign_in(agency, boss)}
    connection.close()
    db.query("CREATE DATABASE small TEMPLATE pin")
    _on("small", installation.adopt_database)  # Or it would be taken for a restore.
    _on("pin", connection.ensure_connection)
    grown.grow(agency, SMALL + 1, LARGE)
    ratios = compare(servers, agency, cookies)
    _on("pin", lambda: db.query("DROP DATABASE small WITH (FORCE)"))
    return ratios


def compare(servers, agency, cookies):
    with servers.processes() as processes:
        sizes = {}
        for name in ("small", "pin"):
            address = f"{servers.postgres.url.rpartition('/')[0]}/{name}"
            http = Http(processes.serve(DATABASE_URL=address).url)
            sizes[name] = _on(name, partial(_runs, http, agency, cookies))
        figures = {}
        for request in sizes["pin"]:
            runs = {
                f"{request}, {agents:,} agents": partial(_on, name, sizes[name][request])
                for name, agents in [("small", SMALL), ("pin", LARGE)]
            }
            for run in runs.values():
                run()
            figures[request] = list(take_turns("ms", runs, warm=False).values())
        pages = {name: partial(_on, "pin", sizes["pin"][name]) for name in ("Team", "first page")}
        team, api = take_turns("ms", pages, warm=False).values()
    ratios = {request: large / small for request, (small, large) in figures.items()}
    for request, ratio in ratios.items():
        report(f"growth of {request}", ratio)
    worst = max(ratios.values(), key=lambda ratio: ratio.median)
    return {"scale_10x": worst, "roster_vs_api": team / api}


def sign_in(agency, manager):
    """One session holds a manager in the back-office, and an agent in the portal."""
    client = Client()
    client.force_login(manager, "django.contrib.auth.backends.ModelBackend")
    request = SimpleNamespace(session=client.session)
    session.renew(request, _someone(agency).agent_user)
    request.session.save()
    return f"sessionid={request.session.session_key}"


def paths(agency):
    """By name: the address, and a text that the right answer has."""
    card, roster = _someone(agency), f"/api/v1/companies/{agency.id}/agents"
    team, absent = url("team", agency.id), quote(grown.ABSENT_NAME)
    office = agency.offices.get(name="Office 3")
    cards, today = f"/api/v1/companies/{agency.id}/cards", timezone.localdate()
    earlier = today - timedelta(days=30)
    turnover = f"/api/v1/companies/{agency.id}/turnover?from={earlier}&until={today}"
    return {
        "first page": (roster, "agentPhone"),
        "surname": (f"{roster}?search={quote(card.full_name.split()[0])}", card.phone),
        "common name": (f"{roster}?search={quote('мария')}", "Мария"),
        "absent common name": (f"{roster}?search={absent}", '"results":[]'),
        "phone": (f"{roster}?search=8{card.phone[2:]}", card.phone),
        "Team": (team, "field-tenure"),
        "Team, absent common name": (f"{team}?q={absent}", "Office 1"),
        "Team, one office": (f"{team}?office={office.id}", "field-tenure"),
        "Team, personnel number": (f"{team}?q={card.personnel_number}", card.full_name),
        "a card": (url("card", agency.id, card.id), card.personnel_number),
        "Team on a day": (f"{team}?on={earlier}", "field-stay"),
        "Left": (url("leavers", agency.id), "field-stay"),
        "search": (url("search", agency.id, q=card.full_name.split()[0]), card.full_name),
        "Reports": (url("reports", agency.id), "pin-chart"),
        "cards": (cards, "firstDay"),
        "cards on a day": (f"{cards}?on={earlier}", "firstDay"),
        "one card": (f"{cards}/{card.id}", card.phone),
        "turnover": (turnover, "meanHeadcount"),
        "Work": (url("work", agency.id), "Flat"),
        "commissions": (url("commissions", agency.id), "Flat"),
        "portal's Home": ("/me/", agency.name),
    }


def _someone(agency):
    return Card.objects.filter(company=agency, listed_until=None).order_by("phone")[500]


def _on(database, function):
    if connection.settings_dict["NAME"] != database:
        connection.close()
        connection.settings_dict["NAME"] = database
    return function()


def _runs(http, agency, cookies):
    def get(path, expected, is_office_head=False):
        answer = http.send("GET", path, agency.head.token, Cookie=cookies[is_office_head])
        if answer.status != 200 or expected.encode() not in answer.data:
            raise AssertionError(f"{path}: {answer.status} {answer.data[:200]}")
        return answer

    def timed(*page):
        times = []
        for _ in range(REQUESTS):
            started = time.perf_counter()
            get(*page)
            times.append(1000 * (time.perf_counter() - started))
        return statistics.median(times)

    pages = paths(agency)
    roster, expected = pages["first page"]
    deep = f"{roster}?limit=200"
    for _ in range(agency.cards.count() * 9 // 10 // 200):
        deep = f"{roster}?{urlsplit(get(deep, expected).json()['next']).query}"
    pages["deep page"] = deep.replace("limit=200", "limit=50"), expected
    for name, page in {
        "Team": pages["Team"],
        "Team on a day": pages["Team on a day"],
        "Work": pages["Work"],
        "Home": (url("home", agency.id), "People on"),
    }.items():
        pages[f"{name}, as the head of an office"] = (*page, True)
    first_office = agency.offices.get(name=grown.FIRST_OFFICE)
    for name in ("cards on a day", "turnover"):
        path, expected = pages[name]
        pages[f"{name}, in one office"] = f"{path}&officeId={first_office.id}", expected
    runs = {name: partial(timed, *page) for name, page in pages.items()}
    return runs | {"transition": partial(transitions.over_http, http, agency, REQUESTS * 2)}
