"""A stranger cannot run up the SMS bill, nor learn from trying who has an account."""

import re
import time

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from memberships.auth import sms_budget
from memberships.auth.credentials import issue_credential
from memberships.lib import phones
from memberships.portal.pages import url
from outbox import waits
from tests.support.api import Api, ok
from tests.support.factories import UserFactory, invited
from tests.support.forms import Tab
from tests.support.sign_in import a_minute_passes, at_home, code_for, confirm

UZBEK, KAZAKH, BRITISH, GERMAN = "+998901234567", "+77011234567", "+447400123456", "+4915123456789"


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """Those that stand in for a withheld SMS."""
    taken = []
    monkeypatch.setattr("memberships.ports.sms.sleep", taken.append)
    return taken


def ask(phone, address="127.0.0.1"):
    body = {"phone": phone}
    return Client(REMOTE_ADDR=address).post("/api/v1/auth/code", body, "application/json")


def local(number):
    return f"+7999123{number:04}"


def texted(sms):
    return ["+" + path[1:] for path, _body, _headers in sms.requests]


def metric(name):
    page = Api(token=issue_credential(name=name)).get("/metrics").text
    return float(re.search(rf"^{name} (.+)$", page, re.M)[1])


def test_abroad_only_a_known_number_gets_a_code_and_all_get_one_answer(sms, agency, settings):
    UserFactory(phone=BRITISH)
    invited(agency, GERMAN)
    answers = [ask(phone) for phone in (UZBEK, KAZAKH, BRITISH, GERMAN)]

    assert [(each.status_code, each.content) for each in answers] == [(202, b"")] * 4
    assert texted(sms) == [BRITISH, GERMAN]
    assert metric("pin_codes_withheld_total") == 2
    settings.PIN_SMS_REGIONS = ["RU", "KZ"]
    a_minute_passes()
    ask(KAZAKH)
    ok(confirm(code_for(sms, KAZAKH), KAZAKH))


def test_no_guess_opens_a_code_that_was_withheld(sms, monkeypatch):
    monkeypatch.setattr("secrets.randbelow", lambda most: 123456)
    ask(UZBEK)
    assert confirm("123456", UZBEK).status_code == 401


def test_when_the_budget_is_spent_a_known_person_still_gets_their_code(sms, lower, agent):
    lower("CODES_TO_STRANGERS", 2)
    asked = [local(1), agent.phone, local(2), local(3), UserFactory().phone]

    assert [ask(phone).status_code for phone in asked] == [202] * 5

    assert texted(sms) == [phone for phone in asked if phone != local(3)]
    assert metric("pin_stranger_sms_spent") == 2
    assert metric("pin_stranger_sms_budget") == 2


def test_a_code_that_the_gateway_refused_costs_no_budget(sms):
    sms.answer = lambda path, body: (500, {})
    assert ask(local(1)).status_code == 503
    assert sms_budget.spent() == 0


def test_neither_a_failure_nor_the_time_tells_who_is_known(sms, pauses):
    sms.answer = lambda path, body: (500, {})
    UserFactory(phone=BRITISH)
    started = time.monotonic()
    known = ask(BRITISH)
    at_most = time.monotonic() - started

    assert known.status_code == 202
    assert ask(UZBEK).status_code == 202
    assert 0 < pauses[-1] < at_most * 1.1


def test_the_page_and_the_limits_are_the_same_for_a_withheld_code(sms):
    known = UserFactory(phone="+998901234568").phone

    def seen(phone):
        page = Tab(Client(), "/me/").press(phone=phone)
        statuses = [a_minute_passes() or ask(phone).status_code for _ in range(5)]
        return "(Uzbekistan) gets a code only if" in page, "data-wait" in page, statuses

    assert seen(known) == seen(UZBEK) == (True, True, [202] * 4 + [429])


def test_a_change_of_phone_is_no_way_round(sms, agent):
    page = Tab(at_home(agent), url("phone")).press(phone=UZBEK)
    assert texted(sms) == [agent.phone]
    assert "(Uzbekistan) gets a code only if" in page


def test_one_subscribers_networks_share_one_allowance(sms, lower):
    lower("CODES_PER_CLIENT", 2)
    networks = ["2001:db8:0:1::1", "2001:db8:0:2::1", "2001:db8:0:ff::1", "2001:db8:0:100::1"]
    statuses = [ask(local(n), address).status_code for n, address in enumerate(networks)]
    assert statuses == [202, 202, 429, 202]


def test_an_office_behind_one_address_signs_in_since_used_codes_count_apart(sms, lower):
    lower("CODES_PER_CLIENT", 1)
    lower("GUESSES_PER_CLIENT", 1)
    for number in range(11):
        assert ask(local(number)).status_code == 202
        ok(confirm(code_for(sms, local(number)), local(number)))
    assert ask(local(11)).status_code == 429


def test_a_misspelt_country_stops_the_start(settings):
    settings.PIN_SMS_REGIONS = ["RU", "UK"]
    with pytest.raises(ImproperlyConfigured, match="not UK"):
        phones.check_regions()


def test_a_busy_process_says_so_to_known_and_unknown_alike(sms, settings):
    settings.PIN_WEB_THREADS = 2
    UserFactory(phone=BRITISH)
    with waits.place():
        assert [ask(phone).status_code for phone in (BRITISH, UZBEK)] == [503, 503]
    assert ask(BRITISH).status_code == 202
    assert texted(sms) == [BRITISH]
