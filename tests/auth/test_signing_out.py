"""Signing out ends one sign-in whole, and no secret of a form is kept."""

from datetime import timedelta
from importlib import import_module

import pytest
from axes.models import AccessAttempt
from django.apps import apps
from django.db.models.functions import Now
from django.test import Client
from rest_framework_simplejwt.token_blacklist.models import BlacklistedToken
from rest_framework_simplejwt.tokens import RefreshToken

from memberships.auth import signing, tokens
from memberships.backoffice.base.components import url
from memberships.models import Company
from tests.support.api import Api, ok
from tests.support.second_factor import enrolled, sign_in
from tests.support.sign_in import signed_in


def statuses(agency, pair):
    api, check = Api(token=pair["access"]), f"permission=crm.processes.work&companyId={agency.id}"
    key = {"name": "For good", "write": True}
    answers = [api.get(f"access/check?{check}"), api.post(f"companies/{agency.id}/keys", key)]
    return [answer.status_code for answer in answers]


@pytest.mark.parametrize("by_the_first", [False, True])
def test_every_token_of_that_sign_in_stops_and_other_sign_ins_go_on(agency, head, by_the_first):
    first, elsewhere = ok(sign_in(head)), ok(sign_in(head))
    renewed = ok(Api().post("auth/token/refresh", {"refresh": first["refresh"]}))
    assert statuses(agency, first) == [204, 201]

    ok(
        Api().post("auth/sign-out", {"refresh": (first if by_the_first else renewed)["refresh"]}),
        204,
    )

    assert statuses(agency, first) == statuses(agency, renewed) == [401, 401]
    assert Api().post("auth/token/refresh", {"refresh": renewed["refresh"]}).status_code == 401
    assert statuses(agency, elsewhere) == [204, 201]


def test_a_pair_from_the_last_release_is_signed_out_too(head, settings):
    refresh = RefreshToken.for_user(head)
    refresh["auth"] = head.get_session_auth_hash()
    claims = refresh.access_token.payload | {"aud": "pin", "iat": refresh["iat"]}
    api = Api(token=signing.sign(claims))
    ok(api.get("me"))
    tokens.revoke(str(refresh))
    assert api.get("me").status_code == 401


def test_an_agency_that_requires_a_second_factor_requires_it_of_an_operator(agency, operator):
    Company.objects.update(requires_second_factor=True)
    assert Api(operator).get(f"companies/{agency.id}/agents").status_code == 403
    assert signed_in(operator).get(url("team", agency.id)).url == url(
        "second_factor", agency=agency.id
    )
    enrolled(operator)
    ok(Api(operator).get(f"companies/{agency.id}/agents"))


def test_a_new_operator_is_led_to_enrol(operator, settings):
    settings.PIN_OPERATOR_SECOND_FACTOR = True
    assert "Scan this" in signed_in(operator).get(url("index"), follow=True).text


@pytest.mark.parametrize("road", ["page", "api"])
def test_nothing_that_came_with_a_wrong_password_is_kept(head, caplog, road):
    code = enrolled(head)[1][0]
    if road == "page":
        typed = {"username": head.phone, "password": "mistyped", "otp": code}
        Client().post(f"{url('login')}?otp={code}", typed)
    else:
        sign_in(head, password="mistyped", otp=code)

    kept = str(AccessAttempt.objects.values().get()) + caplog.text
    assert code not in kept
    assert "mistyped" not in kept


def test_a_code_that_the_last_release_kept_is_forgotten_and_is_good_no_more(head):
    exposed, other = enrolled(head)[1][:2]
    AccessAttempt.objects.create(failures_since_start=1, post_data=f"next=/\notp={exposed.upper()}")

    import_module("memberships.migrations.0017_forget_typed_secrets").forget(apps, None)

    assert AccessAttempt.objects.get().post_data == ""
    assert [sign_in(head, otp=code).status_code for code in (exposed, other)] == [401, 200]


@pytest.mark.parametrize(("seconds", "status"), [(5, 200), (15, 401)])
def test_a_spent_refresh_token_ends_its_sign_in_unless_it_has_only_just_been_spent(
    agent, seconds, status
):
    first, elsewhere = tokens.issue(agent), tokens.issue(agent)
    second = ok(Api().post("auth/token/refresh", {"refresh": first["refresh"]}))
    BlacklistedToken.objects.update(blacklisted_at=Now() - timedelta(seconds=seconds))

    assert Api().post("auth/token/refresh", {"refresh": first["refresh"]}).status_code == 401

    assert Api(token=second["access"]).get("me").status_code == status
    assert Api().post("auth/token/refresh", {"refresh": second["refresh"]}).status_code == status
    ok(Api(token=elsewhere["access"]).get("me"))
