"""What someone with no account, or only a fresh one, can cost."""

import re
from datetime import timedelta
from uuid import uuid4

import pytest
from django.contrib.auth.hashers import MD5PasswordHasher
from django.contrib.sessions.models import Session
from django.db.models.functions import Now
from django.test import Client
from django.urls import get_resolver
from drf_spectacular.generators import SchemaGenerator

from memberships.auth.permissions import ANYONE
from memberships.models import AuditEntry, FormOutcome, IdempotentResponse, Membership, RateWindow
from memberships.operations import accounts, erase
from memberships.portal.pages import url
from outbox import db
from tests.support.api import Api, ok, refused
from tests.support.factories import AgencyFactory, UserFactory
from tests.support.forms import Tab
from tests.support.routes import walk
from tests.support.sign_in import at_home, code_for, signed_in, with_password

PHONE, TOO_MANY = "+79991234567", (429, "TOO_MANY_REQUESTS")
REQUESTS, PASSWORDS = "REQUESTS_PER_CLIENT", "WRONG_PASSWORDS_PER_CLIENT"
CODES, GUESSES = "CODES_PER_CLIENT", "GUESSES_PER_CLIENT"
_ASKING, _GUESSING = {"step": "phone", "phone": PHONE}, {"sent_to": PHONE, "code": "1"}

# Each route that needs no account. All are under REQUESTS_PER_CLIENT. Those that cost more than a
# page have further limits, each with a body that reaches it.
OPEN = {
    "": {},
    "^api/": {},
    "api/asyncapi": {},
    "api/docs": {},
    "api/schema": {},
    "api/v1/auth/token": {PASSWORDS: {"phone": PHONE, "password": "x"}},
    "api/v1/auth/token/refresh": {},
    "api/v1/auth/sign-out": {},
    "api/v1/auth/code": {CODES: {"phone": PHONE}, "CODES_PER_PHONE": {"phone": PHONE}},
    "api/v1/auth/code/confirm": {GUESSES: {"phone": PHONE, "code": "1"}},
    "admin/login/": {PASSWORDS: {"username": PHONE, "password": "x"}},
    "admin/forgot-password/": {CODES: {"phone": PHONE}, "CODES_PER_PHONE": {"phone": PHONE}},
    "admin/set-password/<uidb64>/<token>/": {},
    "admin/logout/": {},
    "admin/language/": {},
    "me/": {CODES: _ASKING, GUESSES: _GUESSING},
    "me/language/": {},
    "me/confirm-email/<uuid:user_id>/<token>/": {},
    "join": {CODES: _ASKING, GUESSES: _GUESSING},
    "join/<slug:token>": {},  # With a link that works, it has the limits of `join`.
    "proof/<slug:token>": {},
    "oidc/sign-in": {"ISSUER_SIGN_INS_PER_CLIENT": {}},
    "oidc/callback": {},
    "oidc/second-factor": {},
}
FROM_A_PROXY = {".well-known/jwks.json", ".well-known/openid-configuration", "metrics"}
FROM_THE_ISSUER = {"oidc/backchannel-logout"}  # A logout that a limit refused would be lost.


def address_of(route):
    return "/" + re.sub("<.+?>", str(uuid4()), route.removeprefix("^"))


def test_every_route_that_needs_no_account_is_listed():
    routes = walk(get_resolver().url_patterns)
    found = {route for route, view in routes if getattr(view, "needs", ANYONE) == ANYONE}
    assert found == OPEN.keys() | FROM_A_PROXY | FROM_THE_ISSUER


def test_each_counts_against_its_address_and_says_how_long_to_wait(lower):
    lower(REQUESTS, 1)
    for route in OPEN:
        RateWindow.objects.all().delete()
        assert Client().post(address_of(route)).status_code != 429, route

        answer = Client().get(address_of(route), headers={"Accept": "text/html"})

        assert (answer.status_code, answer["Retry-After"]) == (429, "60"), route
        assert "Try again in 1 min." in answer.text
    assert Client(REMOTE_ADDR="192.0.2.1").get("/me/").status_code == 200


@pytest.mark.parametrize(("route", "name"), [(r, name) for r in OPEN for name in OPEN[r]])
def test_each_further_limit_holds(sms, lower, settings, route, name):
    settings.PIN_OIDC_ISSUER, settings.PIN_OIDC_CLIENT_ID = f"http://{sms.address}", "pin"
    lower(name, 0)
    kind = {"content_type": "application/json"} if route.startswith("api/") else {}
    answer = Client().post(address_of(route), OPEN[route][name], **kind)
    assert "Too many attempts. Try again in" in answer.text
    assert sms.requests == []


def test_what_a_proxy_asks_and_what_needs_an_account_have_no_limit_by_address(lower, agent):
    lower(REQUESTS, 0)
    asked = ["/healthz", "/readyz", "/.well-known/jwks.json", "me"]
    assert [Api(agent).get(path).status_code for path in asked] == [200] * 4
    assert Api(agent).get("access/check", {"permission": "catalog.view"}).status_code == 204
    assert Api().get("access/check", {"permission": "catalog.view"}).status_code == 401
    assert at_home(agent).get("/me/").status_code == 200


def test_only_wrong_passwords_count_and_then_nothing_is_hashed(lower, agent, monkeypatch):
    lower(PASSWORDS, 3)
    for number in range(3):
        ok(with_password(agent))
        ok(with_password(agent))
        assert (
            Api().post("auth/token", {"phone": f"+7999000000{number}", "password": "x"}).status_code
            == 401
        )
    monkeypatch.delattr(MD5PasswordHasher, "encode")

    answer = Api().post("auth/token", {"phone": PHONE, "password": "x"})

    assert refused(answer) == TOO_MANY
    assert answer["Retry-After"] == "900"


def test_the_schema_is_made_once_whatever_is_asked(monkeypatch):
    assert Client().get("/api/schema").text.startswith("openapi: 3")
    monkeypatch.delattr(SchemaGenerator, "parse")
    again = Client().get("/api/schema", {"format": "json", "lang": "ru", "version": "2"})
    assert "/api/v1/me" in again.json()["paths"]


def test_one_number_sixty_times_is_refused_and_its_sessions_last_an_hour(sms):
    answers = [Client().post("/me/", _ASKING) for _ in range(60)]

    assert [answer.status_code for answer in answers] == [302] * 21 + [200] * 39
    assert "Try again in 60 min." in answers[-1].text
    soon = Session.objects.filter(expire_date__lte=Now() + timedelta(hours=1))
    assert soon.count() == 21
    assert Session.objects.count() == 21
    assert len(sms.requests) == 1


def test_a_session_lasts_two_weeks_once_someone_has_signed_in(sms, head):
    tab = Tab(Client(), "/me/")
    tab.press(phone=head.phone)
    tab.press(code=code_for(sms, head.phone))
    signed_in(head)
    assert Session.objects.filter(expire_date__gt=db.now() + timedelta(days=13)).count() == 2


def test_changes_to_a_fresh_account_leave_only_so_many_entries():
    api = Api(user := UserFactory(user_type="Investor"))
    for number in range(30):
        ok(api.patch("me", {"fullName": f"Name {number}"}))
        ok(api.post("me/become-agent"))
        ok(api.post("me/become-investor"))

    assert refused(api.patch("me", {"fullName": "Once more"})) == TOO_MANY
    assert refused(api.post("me/become-agent")) == TOO_MANY
    assert at_home(user).post(url("language"), {"language": "ru"}).status_code == 429
    assert AuditEntry.objects.filter(actor=user).count() == 90


def test_open_enrolment_cannot_be_looped_and_leaving_is_never_refused(lower):
    lower("ENROLMENTS_PER_USER", 2)
    api, there = Api(UserFactory()), {"companyId": AgencyFactory(open_enrollment=True).id}
    for _ in range(2):
        ok(api.post("me/become-agent", there))
        ok(api.post("me/agency-membership/leave", there))

    assert api.post("me/become-agent", there).json()["detail"].endswith("Try again in 24 h.")
    assert Membership.objects.count() == 2


def test_stored_answers_and_outcomes_are_limited(lower):
    lower("OUTCOMES_PER_USER", 2)
    api, client = Api(user := UserFactory()), at_home(user)

    def both():
        keyed = api.post("me/become-agent", Idempotency_Key=str(uuid4()))
        return keyed.status_code, Tab(client, url("account")).send().status_code

    assert [both(), both()] == [(200, 302), (429, 429)]
    assert IdempotentResponse.objects.count() == 1
    assert FormOutcome.objects.count() == 1


def test_a_refresh_past_its_limit_does_not_spend_the_token(lower, agent):
    lower("REFRESHES_PER_USER", 1)
    pair = ok(Api().post("auth/token/refresh", {"refresh": ok(with_password(agent))["refresh"]}))
    assert refused(Api().post("auth/token/refresh", {"refresh": pair["refresh"]})) == TOO_MANY
    RateWindow.objects.update(expires_at=Now())
    ok(Api().post("auth/token/refresh", {"refresh": pair["refresh"]}))


def test_erasing_an_account_with_anothers_name_or_address_blanks_nothing_of_theirs(agency, agent):
    accounts.change_profile(actor=agent, email="agent@example.com")
    ok(Api(agent).post("me/become-agent", Idempotency_Key="k"))
    Tab(signed_in(agency.head), f"/admin/agency/{agency.id}/invite/").send(phone=PHONE)

    def theirs():
        return FormOutcome.objects.get().messages, IdempotentResponse.objects.get().body

    before, stranger = theirs(), UserFactory(full_name="e")
    accounts.change_profile(actor=stranger, email="agent@example.com")
    erase.erase_user(actor=stranger, user_id=stranger.id)

    assert theirs() == before
    assert before[0]
    assert "agent@example.com" in before[1]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("x=" + "a" * 3_000_000, "application/x-www-form-urlencoded"),
        ("x=1&" * 100_000, "application/x-www-form-urlencoded"),
        ("x=1", "application/x-www-form-urlencoded; charset=cp1251"),
        ("x=1", "multipart/form-data; boundary="),
    ],
    ids=["too large", "too many fields", "another encoding", "no boundary"],
)
def test_a_form_that_cannot_be_read_gets_400_or_its_missing_pages_404(body, kind):
    client = Client(enforce_csrf_checks=True, raise_request_exception=False)
    client.cookies["csrftoken"] = "a" * 32
    expected = {
        "/nothing": 404,
        "/me/nothing": 404,
        "/admin/nothing": 404,
        "/api/v1/nothing": 404,
        "/me/": 400,
        "/admin/login/": 400,
    }
    answers = {path: client.generic("POST", path, body, kind).status_code for path in expected}
    assert answers == expected
