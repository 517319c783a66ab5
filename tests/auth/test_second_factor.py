import re

from django.test import Client

from memberships.backoffice.base.components import url
from memberships.models import SecondFactor
from memberships.operations import companies
from tests.support.api import Api, ok, refused
from tests.support.factories import PASSWORD, AgencyFactory, hire, promote
from tests.support.forms import Tab
from tests.support.second_factor import app_code, enrolled, sign_in
from tests.support.sign_in import code_for, signed_in


def test_enrolling_on_the_page_ends_other_sign_ins_and_the_next_one_needs_it(head):
    earlier, tab = Api(head), Tab(signed_in(head), url("second_factor"))
    secret = re.search(r"<code>(\w{32})<", tab.text)[1]

    assert "code is wrong" in tab.press(otp="12345")
    recovery = re.search(r"<code>(.+?)<", tab.press(otp=app_code(secret)), re.S)[1].split()

    assert len(recovery) == 10
    assert earlier.get("me").status_code == 401
    assert secret not in str(SecondFactor.objects.values().get())
    client, typed = Client(), {"username": head.phone, "password": PASSWORD}
    assert 'name="otp"' in client.post(url("login"), typed).text
    assert client.post(url("login"), typed | {"otp": recovery[0].upper()}).status_code == 302
    assert refused(sign_in(head, otp=recovery[0]))[1] == "INVALID_CREDENTIALS"


def test_a_code_works_once_and_guesses_are_limited(head):
    app, recovery = enrolled(head)
    code = app()
    assert refused(sign_in(head)) == (401, "SECOND_FACTOR_REQUIRED")
    ok(sign_in(head, otp=code))
    assert [sign_in(head, otp=code).status_code for _ in range(5)] == [401] * 5
    assert sign_in(head, otp=recovery[0]).status_code == 429


def test_an_sms_code_does_not_get_round_it_and_is_not_used_up(head, sms):
    code, _ = enrolled(head)
    Api().post("auth/code", {"phone": head.phone})
    proof = {"phone": head.phone, "code": code_for(sms, head.phone)}

    assert refused(Api().post("auth/code/confirm", proof))[1] == "SECOND_FACTOR_REQUIRED"
    ok(Api().post("auth/code/confirm", proof | {"otp": code()}))


def test_the_portal_asks_for_it_too(agent, sms):
    code, _ = enrolled(agent)
    tab = Tab(Client(), "/me/")
    tab.press(phone=agent.phone)
    assert "authenticator" in tab.press(code=code_for(sms, agent.phone))
    assert "Your manager" in tab.press(otp=code())


def test_an_agency_that_requires_it_withholds_only_a_managers_rights_there(agency, head, pipeline):
    promote(agency, both := hire(agency, (other := AgencyFactory()).head), "agency_admin")
    pipeline.drain()
    assert "your own second factor" in Tab(signed_in(head), url("settings", agency.id)).press(
        requires_second_factor="on"
    )
    enrolled(head)
    companies.change_settings(actor=head, company_id=agency.id, requires_second_factor=True)

    def may():
        check = f"access/check?companyId={agency.id}&permission="
        paths = [f"companies/{agency.id}/agents", f"{check}identity.users.view"]
        paths += [f"{check}crm.processes.work", f"companies/{other.id}/agents"]
        return [Api(both).get(path).status_code for path in paths]

    assert may() == [403, 403, 204, 200]
    assert signed_in(both).get(url("team", agency.id)).url == url("second_factor", agency=agency.id)
    enrolled(both)
    assert may() == [200, 204, 204, 200]


def test_a_setting_requires_it_of_operators(operator, agency, settings):
    settings.PIN_OPERATOR_SECOND_FACTOR = True
    paths = ["companies", "/metrics", f"companies/{agency.id}/agents"]

    assert [Api(operator).get(path).status_code for path in paths] == [403] * 3
    assert signed_in(operator).get(url("events")).url == url("second_factor")
    enrolled(operator)
    assert [Api(operator).get(path).status_code for path in paths] == [200] * 3


def test_a_reset_is_audited_and_told(head, operator, pipeline, sms):
    enrolled(head)
    text = Tab(signed_in(operator), url("reset_factor", head.id)).press()
    pipeline.deliver()

    assert "removed the second factor" in text
    assert len(sms.to(head.phone)) == 1
    assert (
        Api(token=ok(sign_in(head))["access"]).results("me/notifications")[0]["kind"]
        == "second_factor_reset"
    )
