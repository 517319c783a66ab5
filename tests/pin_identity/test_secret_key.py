"""A changed `SECRET_KEY` either brings its secrets along, or stops the start."""

import secrets

import jwt
import pytest
from django.core.management import call_command
from django.test import Client

from consumers.webhooks.models import Endpoint
from memberships.backoffice.base.components import url
from memberships.lib import encryption
from outbox.models import Installation
from pin_identity import gate
from pin_identity.secret_key import WrongKeyError
from tests.support.api import Api, ok
from tests.support.second_factor import enrolled, sign_in
from tests.support.sign_in import signed_in
from tests.support.webhooks import hook


def change_key(settings, *, keep_old):
    old, settings.SECRET_KEY = settings.SECRET_KEY, secrets.token_hex(32)
    settings.SECRET_KEY_FALLBACKS = [old] if keep_old else []
    return old


@pytest.mark.parametrize("is_recorded", [True, False], ids=["recorded", "just upgraded"])
def test_with_a_fallback_all_is_sealed_anew_and_everyone_is_signed_out(
    agency,
    head,
    program,
    settings,
    is_recorded,
):
    secret, (code, _recovery) = hook(agency, program)[1], enrolled(head)
    browser, app = signed_in(head), Api(head)
    if not is_recorded:
        Installation.objects.update(secret_key="")

    change_key(settings, keep_old=True)

    assert browser.get(url("account")).url.startswith(url("login"))
    assert app.get("me").status_code == 401
    settings.SECRET_KEY_FALLBACKS = []
    token = ok(sign_in(head, otp=code()))["access"]
    assert jwt.get_unverified_header(token) != jwt.get_unverified_header(app.token)
    ok(Api(token=token).get("me"))
    assert encryption.decrypt(Endpoint.objects.get().sealed_secret) == secret


def test_a_process_that_is_left_with_the_old_key_stops(settings):
    old = change_key(settings, keep_old=True)
    gate.check()
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = old, [settings.SECRET_KEY]
    assert Client().get("/readyz").status_code == 503


@pytest.mark.parametrize("command", ["serve --bind 127.0.0.1:0", "run_timers", "check_integrity"])
def test_without_a_fallback_nothing_starts(processes, command):
    run = processes.run(*command.split(), SECRET_KEY=secrets.token_hex(32))
    [line] = run.stderr.splitlines()
    assert run.returncode == 1
    assert "replace_lost_key" in line


@pytest.mark.parametrize("is_recorded", [True, False], ids=["recorded", "just upgraded"])
def test_a_key_that_is_lost_for_good_is_replaced(
    agency,
    head,
    program,
    settings,
    capsys,
    pipeline,
    is_recorded,
):
    hook(agency, program), enrolled(head)
    if not is_recorded:
        Installation.objects.update(secret_key="")
    change_key(settings, keep_old=False)
    with pytest.raises(WrongKeyError):
        gate.check()

    call_command("replace_lost_key", "--no-input")

    assert capsys.readouterr().out.splitlines() == [
        "Second factors that were reset: 1.",
        f"The webhook of agency {agency.id} to 127.0.0.1 needs a new secret.",
    ]
    pipeline.drain()
    told = Api(token=ok(sign_in(head))["access"]).results("me/notifications")
    assert {notice["kind"] for notice in told} == {"second_factor_reset", "webhook_off"}
    assert not (endpoint := Endpoint.objects.get()).works
    head.refresh_from_db()
    assert "Its secret is lost" in signed_in(head).get(url("webhook", agency.id, endpoint.id)).text
