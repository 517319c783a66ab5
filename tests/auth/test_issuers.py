"""Issuers as the specifications allow them to be, which no one real issuer shows."""

import logging
import ssl
import subprocess
import time
from functools import cache

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed448, rsa
from django.core.management import CommandError, call_command
from django.test import Client
from django.urls import reverse

from memberships.models import ErasedIdentity, User
from memberships.operations import accounts, erase
from pin_identity import secret_key
from tests.support.api import Api, ok
from tests.support.factories import UserFactory
from tests.support.forms import Tab
from tests.support.issuer import Issuer
from tests.support.second_factor import enrolled
from tests.support.sign_in import at_home
from tests.support.stack import ONE_PROCESS, asker
from tests.support.waiting import until

PHONE = "+79991234567"
BY_PHONE = {"phone_number": PHONE, "phone_number_verified": True, "name": "Анна"}


def trust(issuer, settings):
    for name, value in (issuer.settings | {"PIN_OIDC_CLIENT_ID": "sites"}).items():
        setattr(settings, name, value)
    return issuer


@pytest.fixture
def issuer(settings):
    with Issuer() as running:
        yield trust(running, settings)


def me(token):
    return Api(token=token).get("me")


def soon():
    """A whole second that is after all that has happened so far, and within the leeway."""
    return int(time.time()) + 2


def press_the_button(issuer, client, user=None, **claims):
    return issuer.sign_in(client, client.get("/oidc/sign-in"), user, **claims)


def test_what_counts_as_a_second_factor(issuer, agent, settings):
    enrolled(agent)

    def counts(amr):
        return me(issuer.token(agent, amr=amr.split(), iat=soon())).status_code == 200

    offered = ["otp", "sms otp", "pwd", "pwd pin", "", "mfa", "pwd otp", "pin hwk", "pwd sms"]
    assert list(filter(counts, offered)) == ["mfa", "pwd otp", "pin hwk", "pwd sms"]
    settings.PIN_OIDC_MFA_VALUES = ["otp"]
    assert list(filter(counts, offered)) == ["otp", "sms otp", "pwd otp"]


@pytest.mark.parametrize(
    ("header", "claims", "usually", "on_dex"),
    [
        ({}, {}, 200, 200),
        ({"typ": "application/AT+JWT"}, {"nonce": "n"}, 200, 200),
        ({}, {"typ": "Bearer", "nonce": "n"}, 200, 200),
        *(({}, {name: "x"}, 401, 200) for name in ("nonce", "at_hash", "c_hash")),
        ({}, {"events": {}}, 401, 401),
        ({"typ": "logout+jwt"}, {}, 401, 401),
        ({}, {"typ": "ID"}, 401, 401),
        ({}, {"auth_time": "yesterday"}, 401, 401),
    ],
)
def test_only_an_access_token_is_taken(issuer, settings, header, claims, usually, on_dex):
    token = issuer.token(UserFactory(), header, **claims)
    assert me(token).status_code == usually
    settings.PIN_OIDC_ACCEPT_ID_TOKENS = True
    assert me(token).status_code == on_dex


@pytest.mark.parametrize("claim", ["auth_time", "sid"])
def test_a_refreshed_token_of_an_ended_session_is_told_to_sign_in_again(issuer, agent, claim):
    old, new = ({claim: v} for v in ((soon() - 60, soon()) if claim == "auth_time" else "ab"))
    ok(me(issuer.token(agent, **old)))
    assert "in every app" in at_home(agent).get("/me/account/sign-out-everywhere/").text

    accounts.sign_out_everywhere(actor=agent)

    refusal = me(issuer.token(agent, iat=soon(), **old))
    assert refusal.status_code == 401
    assert 'error="insufficient_user_authentication", max_age=' in refusal["WWW-Authenticate"]
    ok(me(issuer.token(agent, iat=soon(), **new)))


def test_the_front_ends_a_session_by_its_sid_too(issuer, processes, agency, agent):
    web = processes.serve(*ONE_PROCESS, **issuer.settings)

    def status(**claims):
        return asker(web, agency, agent, issuer.token(agent, **claims))().status

    assert [status(sid="a"), status(sid="a")] == [204, 204]
    accounts.sign_out_everywhere(actor=agent)
    assert [status(sid=sid, iat=soon()) for sid in "abb"] == [401, 204, 204]


def test_with_neither_claim_the_page_does_not_say_that_the_session_has_ended(issuer, agent):
    ok(me(issuer.token(agent)))
    tab = Tab(at_home(agent), "/me/account/sign-out-everywhere/")
    assert "in every app" not in tab.client.get(tab.address).text
    outcome = tab.press()
    assert "signed out everywhere" not in outcome
    assert "can stay signed in" in outcome


def test_the_button_asks_once_for_a_new_sign_in_and_signs_out_with_no_token(issuer, agent):
    accounts.sign_out_everywhere(actor=agent)
    client, stale = Client(), {"iat": soon(), "auth_time": soon() - 60}

    again = press_the_button(issuer, client, agent, **stale)
    assert "prompt=login" in again["Location"]
    assert issuer.sign_in(client, again, agent, **stale)["Location"].startswith("/me/?next=")

    again = press_the_button(issuer, client, agent, **stale)
    assert issuer.sign_in(client, again, agent, iat=soon(), auth_time=soon())["Location"] == "/me/"
    leaving = client.post(reverse("me:sign_out"))["Location"]
    assert leaving.startswith(f"{issuer.url}out?tenant=1&client_id=sites&post_logout")
    assert "eyJ" not in leaving


def test_the_button_refuses_a_withdrawn_key_and_another_sign_ins_token(
    issuer, agent, monkeypatch, caplog
):
    caplog.set_level(logging.INFO)
    assert press_the_button(issuer, Client(), agent)["Location"] == "/me/"
    client = Client()
    begun = client.get("/oidc/sign-in")
    begun["Location"] = begun["Location"].replace("nonce=", "nonce=x")
    assert issuer.sign_in(client, begun, agent)["Location"] != "/me/"
    assert f"'{agent.id}' is refused: Its nonce" in caplog.text

    issuer.documents["keys"]["keys"].clear()
    monkeypatch.setattr("memberships.auth.issuer._KEYS_LAST", 0)
    until(lambda: press_the_button(issuer, Client(), agent)["Location"] != "/me/")


def test_an_issuer_that_hangs_when_its_keys_are_due_holds_up_no_token(issuer, agent, monkeypatch):
    ok(me(issuer.token(agent)))
    monkeypatch.setattr("memberships.auth.issuer._KEYS_LAST", 0)
    monkeypatch.setattr("memberships.auth.issuer.SECONDS", 600)
    issuer.may_answer.clear(), issuer.was_asked.clear()

    ok(me(issuer.token(agent)))

    assert issuer.was_asked.wait(30)
    ok(me(issuer.token(agent)))


@pytest.mark.parametrize(
    ("listed", "asked"),
    [(None, "openid+profile+phone"), (["openid", "email", "groups", "profile"], "openid+profile")],
)
def test_only_the_scopes_that_the_issuer_lists_are_asked_for(issuer, listed, asked):
    issuer.documents["openid-configuration"]["scopes_supported"] = listed
    assert f"&scope={asked}&" in Client().get("/oidc/sign-in")["Location"]


def test_each_tab_returns_to_where_it_began(issuer, agent):
    client, pages = Client(), ["/me/record/", "/me/account/"]
    begun = [client.get("/oidc/sign-in", {"next": page}) for page in pages]
    assert [issuer.sign_in(client, each, agent)["Location"] for each in begun] == pages


def test_a_token_from_before_an_erasure_makes_nothing(issuer, operator, settings):
    first = ok(me(issuer.token(sid="a", **BY_PHONE)))["id"]
    erase.erase_user(actor=operator, user_id=User.objects.get(id=first).id)
    settings.SECRET_KEY_FALLBACKS, settings.SECRET_KEY = [settings.SECRET_KEY], "new-key" * 9
    secret_key.adopt()
    settings.SECRET_KEY_FALLBACKS = []

    for earlier in ({"iat": soon() - 9}, {"iat": soon(), "sid": "a"}):
        assert me(issuer.token(**earlier, **BY_PHONE)).status_code == 401
    assert not User.objects.filter(phone=PHONE).exists()
    assert "someone" not in str(ErasedIdentity.objects.values().get())
    assert ok(me(issuer.token(iat=soon(), sid="b", **BY_PHONE)))["id"] != first


def test_an_operators_change_of_phone_ends_a_link_that_the_phone_made(
    issuer, head, agent, operator
):
    old_holder = BY_PHONE | {"phone_number": head.phone}
    assert ok(me(issuer.token(**old_holder)))["id"] == str(head.id)
    ok(me(issuer.token(agent)))

    for user, phone in ((head, PHONE), (agent, "+79991234568")):
        accounts.change_phone(actor=operator, user_id=user.id, phone=phone)

    assert me(issuer.token(iat=soon() - 9, **old_holder)).status_code == 401
    assert ok(me(issuer.token(iat=soon(), **old_holder)))["id"] != str(head.id)
    assert User.objects.get(link__subject=agent.id) == agent


@pytest.mark.parametrize(("subject", "is_linked"), [("someone", True), ("another", False)])
@pytest.mark.parametrize("way", ["button", "api"])
def test_userinfo_gives_the_phone_that_a_token_lacks(issuer, way, subject, is_linked):
    user, issuer.documents["userinfo"] = UserFactory(phone=PHONE), BY_PHONE | {"sub": subject}
    press_the_button(issuer, Client()) if way == "button" else me(issuer.token())
    assert User.objects.filter(id=user.id, link__subject="someone").exists() == is_linked


def test_a_move_of_the_issuer_keeps_links_and_erasures(issuer, operator, settings):
    stays, goes = ok(me(issuer.token(**BY_PHONE)))["id"], BY_PHONE | {"sub": "gone"}
    goes["phone_number"] = "+79991234568"
    erased = User.objects.get(id=ok(me(issuer.token(**goes)))["id"])
    erase.erase_user(actor=operator, user_id=erased.id)
    with Issuer() as moved:
        trust(moved, settings)
        assert me(moved.token(**BY_PHONE)).status_code == 401
        with pytest.raises(CommandError, match=f"in use: {issuer.url}"):
            call_command("move_issuer", "https://mistyped.example")

        call_command("move_issuer", issuer.url)

        assert ok(me(moved.token()))["id"] == stays
        assert me(moved.token(auth_time=soon() - 60, **goes)).status_code == 401


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ({"aud": "other"}, "Audience doesn't match"),
        ({"exp": 1}, "expired"),
        ({"iss": "https://other.example"}, "https://other.example"),
        ({}, "no verified phone_number"),
    ],
)
def test_the_log_says_why_a_token_is_refused(issuer, caplog, claims, reason):
    caplog.set_level(logging.INFO)
    assert me(issuer.token(**claims)).status_code == 401
    [line] = [each for each in caplog.messages if "'someone' is refused" in each]
    assert reason in line


def test_a_discovery_document_that_names_another_issuer(issuer, agent, caplog):
    issuer.documents["openid-configuration"]["issuer"] = "https://other.example"
    assert "names another issuer" in ok(me(issuer.token(agent)), 503)["detail"]
    assert "names another issuer" in Client().get("/oidc/sign-in", follow=True).text
    assert "calls itself 'https://other.example'" in caplog.text


_rsa = cache(lambda: rsa.generate_private_key(65537, 2048))


@pytest.mark.parametrize(
    ("algorithm", "make", "header"),
    [
        ("PS384", _rsa, {"kid": "one"}),  # A key with no `alg`, which shares its id with another.
        ("RS512", _rsa, {}),
        ("ES512", lambda: ec.generate_private_key(ec.SECP521R1()), {"kid": "one"}),
        ("Ed448", ed448.Ed448PrivateKey.generate, {"kid": "one"}),
    ],
)
def test_any_algorithm_and_key_set(issuer, algorithm, make, header):
    key, claims = make(), issuer.claims(UserFactory(), aud=["other", "pin"])
    public = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
    issuer.documents["keys"]["keys"] += [{"kty": "AKP", "kid": "one"}, public | {"kid": "one"}]
    ok(me(jwt.encode(claims, key, algorithm, header)))
    for forged in (jwt.encode(claims, "k" * 32, "HS256", header), jwt.encode(claims, None, "none")):
        assert me(forged).status_code == 401


@pytest.mark.parametrize("is_trusted", [True, False])
def test_the_api_and_the_button_trust_the_systems_certificates(
    agent, settings, tmp_path, monkeypatch, is_trusted
):
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    names = "-subj /CN=issuer -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *f"{make} {names}".split()], cwd=tmp_path, check=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(
        tmp_path / "cert", tmp_path / "key"
    )
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    if is_trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    with Issuer(tls) as issuer:
        trust(issuer, settings)
        assert me(issuer.token(agent)).status_code == (200 if is_trusted else 503)
        if is_trusted:
            assert press_the_button(issuer, Client(), agent)["Location"] == "/me/"
        else:
            assert "does not answer" in Client().get("/oidc/sign-in", follow=True).text
