"""On a phone, every page says what is going on, and offers a way on."""

import re
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest
from django.db.models.functions import Now

from memberships.models import ConfirmationCode, Invitation, User
from memberships.operations import accounts
from memberships.portal import successors
from memberships.portal.pages import url
from tests.support.factories import (
    AgencyFactory,
    UserFactory,
    bring_back,
    dismiss,
    hire,
    invited,
    open_deal,
    pause,
    write_card,
)
from tests.support.forms import Tab
from tests.support.sign_in import a_minute_passes, at_home, code_for


@pytest.mark.parametrize(("page", "codes"), [("phone", 2), ("erase", 1)])
def test_a_page_that_asks_for_a_code_says_that_it_was_sent_and_offers_another(sms, page, codes):
    tab = Tab(client := at_home(UserFactory()), url(page))
    said = tab.press(phone="+79991234567")
    assert len(re.findall("We have sent a code to|its code is on the way", said)) == codes
    assert 'data-wait="60"' in said

    a_minute_passes()
    again = re.search(rf'action="({url(page)})".*?name="phone" value="(.+?)"', said, re.S)
    assert client.post(again[1], {"phone": again[2]}).url == tab.address
    assert len(sms.requests) == 2 * codes

    ConfirmationCode.objects.update(expires_at=Now())
    assert "We have sent" not in (late := client.get(tab.address).text)
    assert "Ask for a new one below." in late


def test_leave_shows_the_work_first_and_tells_namesakes_apart(agency, agent):
    write_card(agency, hire(agency, full_name="Ким Анна", phone="+79991230001"), office="Центр")
    hire(agency, full_name="Ким Анна", phone="+79991230002")
    open_deal(agency, agent, "Студия")

    tab = Tab(at_home(agent), url("leave", agency.id))

    labels = {label for _id, label in tab.page.context["form"].fields["successors"].choices}
    assert labels == {"Ким Анна (Центр, …0001)", "Ким Анна (…0002)", agency.head.full_name}
    assert tab.text.index("Студия") < tab.text.index("Who takes over the live work")


def test_leave_says_when_a_colleague_has_gone_or_the_list_is_cut_or_empty(
    agency, agent, monkeypatch
):
    monkeypatch.setattr(successors, "_LISTED_PEOPLE", 1)
    going, deal = hire(agency), open_deal(agency, agent)
    tab = Tab(at_home(agent), url("leave", agency.id))
    assert "Only the first 1 are listed." in tab.text
    assert "Nobody has such a name." in tab.press(name="Зет", find="")

    dismiss(agency, going)
    said = tab.press(successors=going.id, **{f"to_{deal.id}": going.id})

    assert said.partition("<form")[2].count("can no longer take work here") == 2
    assert str(going.id) not in said


def test_declining_asks_first(agency):
    sent = invited(agency, (person := UserFactory()).phone)
    asked = at_home(person).post(url("answer"), {"invitation": sent.id, "answer": "decline"})
    tab = Tab(at_home(person), asked.url)
    assert f"{agency.name} will be told." in tab.text
    assert Invitation.objects.get().status == "Pending"

    assert "You have declined" in tab.press()
    assert Invitation.objects.get().status == "Declined"
    assert at_home(UserFactory()).get(asked.url).status_code == 404


def test_someone_with_no_agency_selected_is_told_why_to_select_it(agency, agent):
    assert "No agency is selected." not in at_home(agent).get("/me/").text
    dismiss(other := AgencyFactory(), hire(other, agent))
    User.objects.filter(id=agent.id).update(company=None)
    assert "so that your new leads" in at_home(agent).get("/me/").text


def test_a_terminations_sms_leads_to_a_page_that_tells_of_it(agency, agent, pipeline, sms):
    dismiss(agency, agent)
    pipeline.deliver()
    path, told = (
        urlsplit(sms.to(agent.phone)[-1].split()[-1]).path,
        f"{agency.name} terminated your",
    )

    assert told in at_home(agent).get(path).text
    bring_back(agency, agent)
    assert told not in at_home(agent).get(path).text


def test_a_moment_names_its_zone_and_notifications_share_one(agency, agent, pipeline):
    hire(far := AgencyFactory(time_zone="Asia/Vladivostok"), agent)
    dismiss(far, agent, effective_at=datetime(2099, 3, 1, 8, tzinfo=UTC))
    pipeline.drain()
    pause(agency, agent, until=datetime(2099, 3, 1, 8, tzinfo=UTC))
    pipeline.drain()
    client = at_home(agent)

    home = client.get("/me/").text
    assert "1 Mar 2099, 18:00 (Vladivostok, UTC+10)" in home
    assert "1 Mar 2099, 11:00 (Moscow, UTC+3)" in home
    stamps = re.findall(r"\d \((.+?)\)</small>", client.get(url("notifications")).text)
    assert len(stamps) > 2
    assert set(stamps) == {"Moscow, UTC+3"}


@pytest.mark.parametrize("signs_out", [True, False])
def test_a_half_done_change_of_phone_ends_with_the_sign_in(agent, sms, signs_out):
    browser, following = at_home(agent), UserFactory()
    assert "123-45-67" in Tab(browser, url("phone")).press(phone="+79991234567")
    if signs_out:
        browser.post(url("sign_out"))
    else:
        accounts.sign_out_everywhere(actor=agent)

    tab = Tab(browser, "/me/")
    tab.press(phone=following.phone)
    tab.press(code=code_for(sms, following.phone))

    text = browser.get(url("confirm_phone")).text
    assert "Give the new number first." in text
    assert "123-45-67" not in text
