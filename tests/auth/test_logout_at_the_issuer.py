"""Back-channel logout, with an issuer that signs whatever it is asked to."""

import time

import pytest
from django.test import Client

from memberships.models import AuditEntry
from tests.support.api import Api
from tests.support.forms import Tab
from tests.support.front import FrontInProcess
from tests.support.issuer import Issuer
from tests.support.second_factor import enrolled
from tests.support.waiting import until

LOGOUT = {"http://schemas.openid.net/event/backchannel-logout": {}}


@pytest.fixture
def issuer(settings):
    with Issuer() as running:
        for name, value in (running.settings | {"PIN_OIDC_CLIENT_ID": "sites"}).items():
            setattr(settings, name, value)
        yield running


def tell(token):
    return (
        Client(enforce_csrf_checks=True)
        .post("/oidc/backchannel-logout", {"logout_token": token})
        .status_code
    )


def browser(issuer, user, site, sid):
    client = Client()
    issuer.sign_in(client, client.get("/oidc/sign-in", {"site": site}), user, sid=sid)
    return client


def is_in(client, user, site):
    page = client.get("/admin/account/" if site == "admin" else "/me/account/", follow=True)
    return user.full_name in page.text


@pytest.mark.parametrize("site", ["admin", "me"])
def test_a_session_ends_on_both_sites_in_the_api_and_in_the_check(issuer, head, site):
    browsers = [browser(issuer, head, site, sid) for sid in "ab"]
    tokens, front = [issuer.token(head, sid=sid) for sid in "ab"], FrontInProcess()

    def who_is_in():
        return [
            [is_in(each, head, site) for each in browsers],
            [Api(token=each).get("me").status_code == 200 for each in tokens],
            [bool(front.ask(each, "permission=catalog.view")) for each in tokens],
        ]

    assert who_is_in() == [[True, True]] * 3
    assert [tell(issuer.token(head, aud="sites", sid="a", events=LOGOUT)) for _ in range(2)] == [
        200
    ] * 2
    assert who_is_in() == [[False, True]] * 3
    assert not is_in(browser(issuer, head, site, "a"), head, site)
    front.close()


def test_one_that_names_no_session_ends_them_all_and_only_once(issuer, agent):
    first, token = (
        browser(issuer, agent, "me", "a"),
        issuer.token(agent, aud="sites", events=LOGOUT),
    )
    assert (tell(token), is_in(first, agent, "me")) == (200, False)
    ended_at = time.time()
    until(lambda: int(time.time()) > ended_at)

    second = browser(issuer, agent, "me", "b")

    assert (tell(token), is_in(second, agent, "me")) == (200, True)
    assert AuditEntry.objects.filter(subject=agent, action__contains="signed_out").count() == 1


def test_a_sign_in_that_awaits_its_second_factor_ends_too(issuer, agent):
    code, _recovery = enrolled(agent)
    client = browser(issuer, agent, "me", "a")
    tab = Tab(client, "/oidc/second-factor")
    tell(issuer.token(agent, aud="sites", sid="a", events=LOGOUT))
    tab.press(otp=code())
    assert not is_in(client, agent, "me")


@pytest.mark.parametrize(
    "wrong",
    [
        {"events": {}},
        {"events": None},
        {"nonce": "1"},
        {"aud": "other"},
        {"exp": 1},
        {"iss": "x"},
        {"sub": "\0"},
        {"iat": -1e18},
    ],
)
def test_any_other_token_ends_nothing(issuer, agent, wrong):
    client = browser(issuer, agent, "me", "a")
    claims = {"aud": "sites", "sid": "a", "events": LOGOUT}
    with Issuer() as forger:
        tokens = [
            issuer.token(agent, **claims | wrong),
            forger.token(agent, iss=issuer.url, **claims),
            "",
        ]
    assert (list(map(tell, tokens)), is_in(client, agent, "me")) == ([400] * 3, True)
