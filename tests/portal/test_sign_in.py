import re

import pytest
from django.test import Client

from memberships.models import Invitation
from outbox import db
from tests.support.api import Api
from tests.support.factories import UserFactory, invited
from tests.support.forms import Tab
from tests.support.races import race
from tests.support.sign_in import a_minute_passes, at_home, code_for

NUMBER = "+79991234567"


def ask(phone=NUMBER):
    return Api().post("auth/code", {"phone": phone})


def confirm(code, phone=NUMBER):
    return Api().post("auth/code/confirm", {"phone": phone, "code": code}).status_code


def test_a_code_with_spaces_opens_the_wanted_page_and_never_the_back_office(head, sms):
    tab = Tab(Client(), "/me/record/")
    assert "new code in <span>60</span>" in tab.press(phone=head.phone)
    code = code_for(sms, head.phone)

    tab.press(code=f" {code[:3]} {code[3:]}")

    assert tab.address == "/me/record/"
    assert tab.client.get("/admin/").url.startswith("/admin/login/")


def test_a_number_with_an_account_looks_like_one_without(head, operator, sms):
    def pages(phone):
        tab = Tab(Client(), "/me/")
        texts = [tab.press(phone=phone), tab.press(code="000000")]
        assert "new code in" in texts[0]
        assert "The code is wrong" in texts[1]
        return [re.sub(r'value="[^"]*"|\+7[\d -]+|\d+', "", text) for text in texts]

    assert pages(head.phone) == pages(operator.phone) == pages(NUMBER)


def test_taps_that_race_send_one_sms_and_the_last_two_codes_are_valid(sms):
    assert [answer.status_code for answer in race(ask, ask, ask)] == [202] * 3
    for _ in range(2):
        a_minute_passes()
        ask()

    oldest, previous, _latest = (text[:6] for text in sms.to(NUMBER))
    assert [confirm(oldest), confirm(previous), confirm(previous)] == [401, 200, 401]


def test_a_code_that_was_not_sent_neither_holds_back_nor_kills_another(sms):
    ask()
    a_minute_passes()
    sms.answer = lambda path, body: (500, {})
    assert [ask().status_code for _ in range(2)] == [503, 503]
    assert confirm(code_for(sms, NUMBER)) == 200


def test_each_sms_restores_five_attempts_and_a_held_back_one_does_not(sms):
    ask()
    assert [confirm("x") for _ in range(5)] == [401] * 5
    ask()
    assert confirm(code_for(sms, NUMBER)) == 401
    a_minute_passes()
    ask()
    assert [*(confirm("x") for _ in range(4)), confirm(code_for(sms, NUMBER))] == [401] * 4 + [200]


def test_a_used_code_serves_only_the_form_that_used_it(agent, sms):
    tab, other = Tab(Client(), "/me/"), Tab(Client(), "/me/")
    for each in (tab, other):
        each.press(phone=agent.phone)
    code, session = code_for(sms, agent.phone), tab.client.cookies["sessionid"].value

    tab.send(code=code)
    tab.client.cookies["sessionid"] = session  # The first answer never came.

    assert agent.full_name in tab.press(code=code)
    assert "The code is wrong" in other.press(code=code)


def test_an_office_behind_one_address_joins_and_a_limit_says_how_long_to_wait(agency, sms, lower):
    lower("CODES_PER_CLIENT", 1)
    lower("GUESSES_PER_CLIENT", 1)
    phones = [invited(agency, f"+799912345{n:02}").phone for n in range(11)]

    assert [ask(phone).status_code for phone in phones] == [202] * 10 + [429]
    assert [confirm(code_for(sms, phone), phone) for phone in phones[:10]] == [200] * 10
    assert ask("+79997654321").status_code == 202
    assert "Try again in 60 min." in Tab(Client(), "/join").press(phone="+79997654322")


@pytest.mark.parametrize(
    ("fate", "said"),
    [
        ("Accepted", "already accepted"),
        ("Declined", "You declined"),
        ("Revoked", "has withdrawn"),
        ("Pending", "has expired"),
        (None, "Check with your agency"),
    ],
)
def test_a_proven_number_learns_what_became_of_its_invitation(agency, fate, said):
    user = UserFactory()
    if fate:
        invited(agency, user.phone)
        Invitation.objects.update(status=fate, expires_at=db.now(), updated_by_user_id=user.id)

    assert said in at_home(user).get("/join").text
