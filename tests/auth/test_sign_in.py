import re
from functools import partial

import pytest
from django.db.models.functions import Now

from memberships import retention
from memberships.auth import codes
from memberships.models import RateWindow, SignInCode
from memberships.operations import accounts
from tests.support.api import Api, ok, refused
from tests.support.factories import invited
from tests.support.races import race
from tests.support.sign_in import PHONE, WRONG, a_minute_passes, confirm, with_password


def code_for(sms, phone=PHONE):
    ok(Api().post("auth/code", {"phone": phone}), 202)
    return re.search(r"\d{6}", sms.to(phone)[-1])[0]


def test_a_new_number_goes_from_the_invitations_sms_to_an_active_membership(agency, pipeline, sms):
    invited(agency, PHONE, full_name="Новиков Илья")
    pipeline.deliver()
    assert sms.to(PHONE) == [
        f"Агентство «{agency.name}» приглашает вас стать его агентом: http://127.0.0.1/join"
    ]

    newcomer = Api(token=ok(confirm(code_for(sms), "8 999 123 45 67"))["access"])
    assert ok(newcomer.get("me"))["type"] == "Investor"
    [invitation] = newcomer.results("me/agent-invitations")
    me = ok(newcomer.post("me/become-agent", {"invitationId": invitation["id"]}))

    assert me["fullName"] == "Новиков Илья"
    assert me["language"] == "ru"
    assert me["membership"]["status"] == "Active"


def test_a_code_is_hashed_works_once_and_expires(sms):
    code = code_for(sms)
    assert code not in SignInCode.objects.get().digest
    assert sorted(r.status_code for r in race(*[partial(confirm, code)] * 4)) == [
        200,
        401,
        401,
        401,
    ]

    code = code_for(sms)
    SignInCode.objects.update(expires_at=Now())
    assert refused(confirm(code)) == WRONG
    retention.prune()
    assert not SignInCode.objects.exists()


def test_parallel_guesses_share_the_few_attempts(sms):
    code = code_for(sms)

    race(*[partial(confirm, "wrong")] * (codes.CODE_ATTEMPTS + 5))

    assert SignInCode.objects.get().attempts_left == 0
    assert refused(confirm(code)) == WRONG


def test_the_answer_does_not_tell_whether_a_number_is_known(sms, agent):
    known, unknown = (Api().post("auth/code", {"phone": phone}) for phone in (agent.phone, PHONE))
    assert (
        (known.status_code, known.content) == (unknown.status_code, unknown.content) == (202, b"")
    )
    known, unknown = confirm("wrong", agent.phone), confirm("wrong")
    assert refused(known) == refused(unknown) == WRONG
    assert known.content == unknown.content


def test_a_code_signs_in_no_operator(sms, operator):
    assert refused(confirm(code_for(sms, operator.phone), operator.phone)) == WRONG


def test_with_no_gateway_a_code_is_503():
    assert refused(Api().post("auth/code", {"phone": PHONE})) == (503, "SERVICE_UNAVAILABLE")


def test_codes_are_limited_per_number_across_connections(sms):
    for minute in range(1, 6):
        answers = race(*[partial(Api().post, "auth/code", {"phone": PHONE})] * 4)
        assert {answer.status_code for answer in answers} == {202}
        assert len(sms.to(PHONE)) == minute
        a_minute_passes()

    limited = Api().post("auth/code", {"phone": PHONE})
    assert limited.status_code == 429
    assert len(sms.to(PHONE)) == 5
    assert 0 < int(limited["Retry-After"]) <= 3600
    RateWindow.objects.update(expires_at=Now())
    ok(Api().post("auth/code", {"phone": PHONE}), 202)


@pytest.mark.parametrize(("proxies", "statuses"), [(0, [202, 202, 429]), (1, [202, 202, 202])])
def test_a_proxys_header_counts_only_if_the_settings_say_so(
    sms, settings, lower, proxies, statuses
):
    settings.PIN_TRUSTED_PROXIES = proxies
    lower("CODES_PER_CLIENT", 2)
    answers = [
        Api().post(
            "auth/code", {"phone": f"+7999123456{n}"}, X_Forwarded_For=f"192.0.2.9, 192.0.2.{n}"
        )
        for n in range(3)
    ]
    assert [answer.status_code for answer in answers] == statuses


def test_refresh_tokens_rotate_and_sign_out_revokes_them(agent):
    def refresh(pair):
        return Api().post("auth/token/refresh", {"refresh": pair["refresh"]})

    first = ok(with_password(agent))
    won, lost = sorted(race(*[partial(refresh, first)] * 2), key=lambda answer: answer.status_code)
    second = ok(won)
    assert refused(lost) == (401, "NOT_AUTHENTICATED")
    assert ok(Api(token=second["access"]).get("me"))["id"] == str(agent.id)

    ok(Api().post("auth/sign-out", {"refresh": second["refresh"]}), 204)
    assert refused(refresh(second))[0] == refused(Api(token=second["refresh"]).get("me"))[0] == 401


def test_wrong_passwords_lock_a_number_out_however_it_is_typed(agent, operator):
    for _ in range(4):
        assert (
            refused(Api().post("auth/token", {"phone": f"8{agent.phone[2:]}", "password": "no"}))
            == WRONG
        )
    with_password(agent, "no")

    assert refused(with_password(agent)) == (429, "TOO_MANY_REQUESTS")
    accounts.lift_lockout(actor=operator, user_id=agent.id)
    ok(with_password(agent))
