"""Two presses, two tabs, two devices, and a session that has ended."""

import html
import re
from copy import deepcopy
from urllib.parse import unquote

import pytest
from django.contrib.sessions.models import Session
from django.test import Client

from memberships.auth import second_factor
from memberships.backoffice.base import shown_once
from memberships.backoffice.base.components import url
from memberships.operations import accounts
from memberships.pages.addresses import if_page
from memberships.portal.pages import url as me
from tests.support.factories import PASSWORD, AgencyFactory, UserFactory, invited
from tests.support.forms import Tab, secret_on
from tests.support.pages import every_page, furnished
from tests.support.pipeline import MEMBERSHIPS
from tests.support.second_factor import app_code, enrolled
from tests.support.sign_in import at_home, code_for, signed_in


def double_click(tab, **typed):
    """The browser drops the first answer, with its cookies. Returns the page after the second."""
    cookies = deepcopy(tab.client.cookies)
    tab.client.post(tab.address, {**tab.values, **typed}, follow=True)
    tab.client.cookies = cookies
    return tab.press(**typed)


def links(text):
    return [html.unescape(each) for each in re.findall(r'(?:href|action)="([/?][^"]*)"', text)]


@pytest.mark.parametrize("page", ["new_key", "add_webhook", "second_factor"])
def test_a_secret_survives_a_double_click_and_stays_until_it_is_saved(office, agency, page):
    tab = Tab(office, url(page) if page == "second_factor" else url(page, agency.id))
    typed = {"name": "1C", "url": "https://example.com/", "wanted": MEMBERSHIPS}
    if page == "second_factor":
        typed["otp"] = app_code(*secret_on(tab.text))

    [secret] = secret_on(double_click(tab, **typed))

    assert secret_on(office.get(tab.address).text) == [secret]
    assert ("data:text/plain" in tab.text) == (page == "second_factor")
    assert (
        secret_on(signed_in(type(agency.head).objects.get(id=agency.head.id)).get(tab.address).text)
        == []
    )
    [saved] = [each for each in links(tab.text) if each.startswith(url("secret_saved"))]
    after = office.post(
        saved, {"id": re.search(r'name="id" value="(\w+)"', tab.text)[1]}, follow=True
    )
    assert secret_on(after.text) == []
    assert after.request["PATH_INFO"] == tab.page.request["PATH_INFO"]


def test_a_secret_goes_by_itself(office, agency, monkeypatch):
    monkeypatch.setattr(shown_once, "MINUTES", 0)
    assert secret_on(Tab(office, url("new_key", agency.id)).press(name="1C")) == []
    assert office.session["secrets"] == []


def test_a_double_click_that_changes_the_password_signs_nobody_out(office):
    typed = {
        "old_password": PASSWORD,
        "new_password1": "a new secret",
        "new_password2": "a new secret",
    }
    assert "The password is changed." in double_click(Tab(office, url("password_change")), **typed)


def test_a_double_click_with_a_recovery_code_signs_in_and_spends_one(head):
    _code, recovery = enrolled(head)
    tab = Tab(Client(), url("login"))
    asked = tab.press(username=head.phone, password=PASSWORD)
    assert "authenticator app." in asked
    assert "pin-message error" not in asked

    assert "People on the team" in double_click(tab, otp=recovery[0])
    assert second_factor.recovery_codes_left(head) == 9


def test_every_page_about_no_agency_keeps_its_tab_in_its_own(agency, head, office):
    other = AgencyFactory(head=head)
    start = office.get(url("home", agency.id)).text
    office.get(url("home", other.id))
    waiting, seen = [each for each in links(start) if "/account/" in each or "notif" in each], set()

    while waiting:
        seen.add((address := waiting.pop()).partition("?")[0])
        text = office.get(address).text
        menu = links(re.search(r"<nav.*</nav>", text, re.S)[0])
        assert {url(name, agency.id) for name in ("team", "exits", "settings")} <= set(menu)
        own = [each for each in links(text) if not re.match("/admin/(agency|log)|/static", each)]
        assert all(f"agency={agency.id}" in each for each in own), address
        waiting += [
            each for each in own if each.partition("?")[0] not in seen and "read" not in each
        ]

    assert len(seen) == 6
    saved = Tab(office, url("account", agency=agency.id)).send()
    assert saved.url == url("account", agency=agency.id)
    assert office.get(url("index", agency=agency.id)).url == url("home", agency.id)


def test_after_a_session_ends_every_button_leads_back_to_its_page(pipeline, sms):
    world = furnished("Marker")
    invited(AgencyFactory(), world.agent.phone)
    pipeline.drain()
    office, portal, buttons = signed_in(world.agency.head), at_home(world.agent), {}
    pages = [(office, each) for each in every_page(world).values()]
    for client, address in [
        *pages,
        *((portal, each) for each in ("/me/", "/join", me("account"), me("notifications"))),
    ]:
        for action in re.findall(
            r'method="post" action="([^"#]+)',
            client.get(address).getvalue().decode(errors="ignore"),
        ):
            if "language" not in action and "logout" not in action:
                buttons[html.unescape(action), address] = client
    Session.objects.all().delete()

    assert len(buttons) >= 5
    for (action, address), client in buttons.items():
        answer = client.post(action, headers={"Referer": f"http://testserver{address}"})
        target = unquote(answer.url.partition("?next=")[2])
        assert target == (if_page(action) or address), action  # A button's own page asks again.


def test_a_sign_in_never_leads_to_a_buttons_address(agency, head, sms):
    tab = Tab(Client(), url("login", next=url("read_notifications")))
    assert "People on the team" in tab.press(username=head.phone, password=PASSWORD)
    tab = Tab(Client(), f"/me/?next={me('answer')}")
    tab.press(phone=head.phone)
    assert "Open the back-office" in tab.press(code=code_for(sms, head.phone))


def test_the_language_link_on_a_buttons_refusal_leads_to_a_page(agent):
    refusal = at_home(agent).post(me("select", AgencyFactory().id))
    assert refusal.status_code == 404
    assert 'name="next" value="/me/"' in refusal.text


def test_a_tab_at_the_sign_in_page_goes_on_once_another_has_signed_in(office, agency):
    wanted = url("team", agency.id, status="Left")
    assert office.get(url("login", next=wanted)).url == wanted
    assert url("login", next=wanted) in links(
        Client().get(url("forgot_password", next=wanted)).text
    )


@pytest.mark.parametrize("site", ["back-office", "portal"])
def test_the_saved_language_follows_to_a_second_device(sms, site):
    def language_after_signing_in(user, client):
        if site == "portal":
            (tab := Tab(client, "/me/")).press(phone=user.phone)
            text = tab.press(code=code_for(sms, user.phone))
        else:
            text = Tab(client, url("login")).press(username=user.phone, password=PASSWORD)
        return re.search('<html lang="(..)"', text)[1]

    head = AgencyFactory(head=UserFactory(language=None)).head
    assert language_after_signing_in(head, Client(headers={"Accept-Language": "en"})) == "en"
    accounts.change_profile(actor=head, language="ru")
    assert language_after_signing_in(head, Client(headers={"Accept-Language": "en"})) == "ru"
    (picky := Client()).post(url("language"), {"language": "en"})
    assert language_after_signing_in(head, picky) == "en"
