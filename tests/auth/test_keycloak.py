"""An outside issuer, against a real Keycloak. One test for each start of it would be too slow."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from types import SimpleNamespace
from uuid import uuid4

import pytest
from django.core.management import call_command
from django_otp.oath import totp
from playwright.sync_api import expect
from standardwebhooks import Webhook

from consumers.rewards.models import Commission
from memberships.auth import issuer as published
from memberships.models import User
from memberships.operations import accounts
from pin_identity.local import programs
from pin_identity.local.keycloak import CLIENT_ID, person
from tests.support.api import Api, ok, refused
from tests.support.browser import chromium, follow, press
from tests.support.factories import PASSWORD, UserFactory, hire
from tests.support.gateway import Gateway
from tests.support.processes import ROOT
from tests.support.proxies import at_addresses, start_sample
from tests.support.second_factor import enrolled
from tests.support.waiting import until


@pytest.fixture
def realm(keycloak, settings):
    def add(*people):
        name, port = uuid4().hex, programs.free_port()
        trust = keycloak.add_realm(name, f"http://127.0.0.1:{port}", people)
        for setting, value in trust.items():
            setattr(settings, setting, value)

        def tokens(phone, **more):
            client = {"client_id": CLIENT_ID, "client_secret": keycloak.client_secret}
            return keycloak.token(
                name, **client, username=phone[1:], password=PASSWORD, scope="openid", **more
            )

        def api(phone, **more):
            return Api(token=tokens(phone, **more)["access_token"])

        return SimpleNamespace(name=name, port=port, trust=trust, tokens=tokens, api=api)

    return add


def test_whose_its_tokens_are(
    realm, keycloak, agency, head, agent, operator, settings, monkeypatch
):
    new, unproven = "+79991230001", hire(agency)
    twin = person(agent.phone, PASSWORD) | {"username": "twin"}
    with_otp = person(careful := "+79991230002", PASSWORD)
    kind = {"subType": "totp", "digits": 6, "period": 30, "algorithm": "HmacSHA1", "counter": 0}
    secret = {"secretData": json.dumps({"value": "k" * 20}), "credentialData": json.dumps(kind)}
    with_otp["credentials"].append({"type": "otp", **secret})
    issuer = realm(
        person("+79991230009", PASSWORD, verified=False, id=str(head.id)),
        *(person(phone, PASSWORD) for phone in (agent.phone, new)),
        person(unproven.phone, PASSWORD, verified=False),
        person(operator.phone, PASSWORD, id=str(operator.id)),
        twin,
        with_otp,
    )

    assert ok(issuer.api("+79991230009").get("me"))["id"] == str(head.id)
    assert ok((known := issuer.api(agent.phone)).get("me"))["id"] == str(agent.id)
    assert ok(issuer.api(new).get("me"))["type"] == "Investor"
    for stranger in (unproven.phone, operator.phone, "+twin"):
        assert issuer.api(stranger).get("me").status_code == 401
    assert Api(token=issuer.tokens(agent.phone)["id_token"]).get("me").status_code == 401
    call_command("link_account", operator.phone, str(operator.id))
    ok(issuer.api(operator.phone).get("companies"))

    audience, settings.PIN_OIDC_AUDIENCE = settings.PIN_OIDC_AUDIENCE, "another"
    assert known.get("me").status_code == 401
    settings.PIN_OIDC_AUDIENCE = audience

    monkeypatch.setattr(published, "_ASK_AT_MOST_EVERY", 0)
    monkeypatch.setattr(published, "_KEYS_LAST", 0)
    monkeypatch.setattr(published, "SECONDS", 1)
    key = {"providerId": "rsa-generated", "providerType": "org.keycloak.keys.KeyProvider"}
    keycloak.admin(
        "POST", f"/{issuer.name}/components", key | {"name": "new", "config": {"priority": ["500"]}}
    )
    rotated = issuer.api(agent.phone)
    os.killpg(keycloak.process.pid, signal.SIGSTOP)
    try:
        assert [api.get("me").status_code for api in (known, rotated)] == [200, 503]
    finally:
        os.killpg(keycloak.process.pid, signal.SIGCONT)
    until(lambda: rotated.get("me").status_code == 200)

    session = issuer.tokens(agent.phone)
    ok(Api(token=session["access_token"]).get("me"))
    accounts.sign_out_everywhere(actor=agent)
    enrolled(UserFactory(phone=careful))
    enrolled(User.objects.get(phone=new))
    until(lambda: refused(issuer.api(new).get("me"))[1] == "SECOND_FACTOR_REQUIRED")
    ok(issuer.api(careful, totp=f"{totp(b'k' * 20):06}").get("me"))
    renewed = issuer.tokens(
        agent.phone, grant_type="refresh_token", refresh_token=session["refresh_token"]
    )
    assert Api(token=renewed["access_token"]).get("me").status_code == 401
    ok(issuer.api(agent.phone).get("me"))


def test_signing_in_and_out_of_both_sites(realm, keycloak, processes, head, agent, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    code, _ = enrolled(agent)
    issuer = realm(*(person(each.phone, PASSWORD) for each in (head, agent)))

    def sign_in(page, user):
        follow(page, "Sign in with the platform's account")
        page.locator("#username").fill(user.phone[1:])
        page.locator("#password").fill(PASSWORD)
        press(page, "Sign In")

    with chromium(processes.serve(port=issuer.port, **issuer.trust).url) as browse:
        sign_in(page := browse("/admin/"), head)
        expect(page.get_by_text("People on the team")).to_be_visible(timeout=20_000)
        accounts.sign_out_everywhere(actor=head)
        page.reload()
        follow(page, "Sign in with the platform's account")
        until(lambda: time.time() > User.objects.get(id=head.id).signed_out_at.timestamp() + 1)
        page.locator("#password").fill(PASSWORD)
        press(page, "Sign In")
        press(page, "Sign out")
        press(page, "Logout")
        follow(page, "Sign in with the platform's account")
        expect(page.locator("#password")).to_be_visible()

        sign_in(page := browse("/me/"), agent)
        page.get_by_label("authenticator").fill(code())
        press(page, "Continue")
        expect(page.get_by_role("link", name="The agency's page")).to_be_visible()
        in_an_app = issuer.api(head.phone)
        ok(in_an_app.get("me"))
        sign_in(elsewhere := browse("/admin/"), head)
        expect(elsewhere.get_by_text("People on the team")).to_be_visible()
        [theirs] = keycloak.admin("GET", f"/{issuer.name}/users?username={head.phone[1:]}")
        keycloak.admin("POST", f"/{issuer.name}/users/{theirs['id']}/logout")
        until(lambda: in_an_app.get("me").status_code == 401)
        until(lambda: elsewhere.reload() and "/admin/login/" in elsewhere.url)
        follow(page, "Account")
        press(page, "Sign out")
        press(page, "Logout")
        follow(page, "Sign in with the platform's account")
        expect(page.locator("#password")).to_be_visible()


def test_the_page_for_engineers_works_from_an_empty_installation(
    realm, keycloak, processes, tmp_path
):
    page = (ROOT / "docs/integrating.md").read_text()
    issuer = realm(person("+79990000011", PASSWORD, id="1002"))
    own = dict(
        each.split("=", 1)
        for each in shlex.split(re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1])
        if each != "export"
    )
    environment = issuer.trust | own | {"PIN_PUBLIC_URL": "http://127.0.0.1"}
    web = processes.serve(**issuer.trust, **own)
    for worker in ("publish_outbox", "consume all", "run_timers"):
        processes.start(*worker.split(), **environment)
    with Gateway() as service:
        addresses = web.url[7:], service.address
        proxy = start_sample("nginx", processes, tmp_path, *addresses)
        script = f'pin-identity() {{ "{sys.executable}" manage.py "$@"; }}\n'
        script += "\n".join(re.findall(r"```bash\n(.*?)```", page, re.DOTALL))
        token = issuer.tokens("+79990000011")["access_token"]
        run = subprocess.run(
            [
                "bash",
                "-euo",
                "pipefail",
                "-c",
                f'{at_addresses(script, addresses[0], proxy, addresses[1])}\necho "$SECRET"',
            ],
            env=processes._environment() | environment | {"TOKEN": token},
            cwd=ROOT,
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout + run.stderr
        until(lambda: len(service.requests) == 2 and Commission.objects.filter(status="Accrued"))
    agent = User.objects.get(external_id="1002")

    (_, _, guarded), *heard = service.requests
    called = next(headers for _, body, headers in heard if body["data"]["Status"] == "Left")
    assert (guarded["X-User-External-Id"], guarded["X-Company-External-Id"]) == ("1002", "7")
    assert agent.full_name == "Антон Примеров"
    assert Commission.objects.get().amount == 120_000
    systems = json.loads(run.stdout.splitlines()[-2])["systems"]
    assert next(each for each in systems if each["name"] == "listings")["confirmedAt"]
    event = Webhook(run.stdout.split()[-1]).verify(called.raw, dict(called))
    assert event["data"]["Reason"] == "ExcludedByAgency"
